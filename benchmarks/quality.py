"""How many times more readings tuned total variation needs for the default method's mean PSNR, at 30 dB SNR.

Usage: quality.py [FOLDER]     the folder's PNG pictures, or else generated scenes
"""

import sys
from pathlib import Path

import numpy as np
from common import PLATE, PeerTV, measure, psnr, scenes
from PIL import Image

from maskraster.recon.arrays import Floats
from maskraster.recon.orders import plan_positions
from maskraster.recon.pipeline import reconstruct

OUR_COUNTS = (177, 353)
PEER_COUNTS = (177, 353, 588, 882)


def pictures(folder: Path) -> list[Floats]:
    images = (Image.open(file).convert("F") for file in sorted(folder.glob("*.png")))
    resized = (np.asarray(image.resize(PLATE.shape[::-1], Image.Resampling.LANCZOS), float) for image in images)
    return [(scene - scene.min()) / np.ptp(scene) for scene in resized]


def peer_psnr(chosen: list[Floats], count: int) -> float:
    """With equal spacing along rows or along columns, whichever is better."""
    along_rows = plan_positions(PLATE.shape, count, "equal")
    along_columns = plan_positions(PLATE.shape[::-1], count, "equal")[:, ::-1]
    return max(
        float(np.mean([PeerTV(measure(scene, positions)).best_psnr(scene) for scene in chosen]))
        for positions in (along_rows, along_columns)
    )


def main(folder: str | None = None) -> None:
    chosen = pictures(Path(folder)) if folder else scenes(12)
    peer = [peer_psnr(chosen, count) for count in PEER_COUNTS]
    for count in OUR_COUNTS:
        ours = np.mean([psnr(reconstruct(measure(scene, count)).image, scene) for scene in chosen])
        factor = np.exp(np.interp(ours, peer, np.log(PEER_COUNTS))) / count
        bound = "over " if ours > peer[-1] else "under " if ours < peer[0] else ""
        print(
            f"{count} readings: {ours:.1f} dB, TV {peer[PEER_COUNTS.index(count)]:.1f} dB; needs {bound}{factor:.2f}x"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
