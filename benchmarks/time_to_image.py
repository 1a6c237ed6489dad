"""Simulated bench seconds to reach the image that the method of Spinoulas et al. gives at 20 %.

That baseline is equal spacing on a short tour, a stop and full settling at each position, and `bayes`. It is run at
several time constants, and the one that leaves us the smallest gain counts. Our times include the closing check of the
alignment; the baseline's do not.

Usage: time_to_image.py [PRESET ...]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import psnr, scenes
from PIL import Image

import maskraster.app as mr
from maskraster.app.files.rigs import with_simulation
from maskraster.app.files.scan import Scan
from maskraster.config.model import changed
from maskraster.config.rig import Rig

TIME_CONSTANTS_S = {"simulated": (0.03, 0.1, 0.3, 1.0), "simulated-bright": (0.003, 0.03)}
SWEEP_TIME_CONSTANT_S = {"simulated": 0.03, "simulated-bright": 0.003}
"""The preset's own, or else the longest at which its stage still sweeps at top speed."""
SWEPT_PERCENT = (15, 19, 23, 29, 40, 60, 100)
STEPPED_READINGS = (177, 265, 353)
BUILT_IN_SCENES = ("scissors", "car", "barred-hole")
DRAWN_SCENES = 3
LEAD_OVER_FLAT_DB = 6


def run(folder: Path, rig: Rig, scene: str, time_constant_s: float, **recipe: Any) -> Scan:
    rig = with_simulation(changed(rig, detector=changed(rig.detector, time_constant_s=time_constant_s)), speed="max")
    return mr.scan(folder / "run.scan", rig, scene=scene, overwrite=True, **recipe)


def score(scan: Scan, method: str) -> float:
    """The mean is set aside: a detector's offset cannot be told from it."""
    image, truth = mr.reconstruct(scan, method).reconstruction.image, scan.arrays["truth"]
    return psnr(image - image.mean() + truth.mean(), truth)


def seconds_to_reach(target_db: float, times_s: np.ndarray, psnrs_db: np.ndarray) -> float:
    """Between the runs made, never beyond them: the first run's time if it suffices, infinity if none does."""
    return float(np.exp(np.interp(target_db, np.maximum.accumulate(psnrs_db), np.log(times_s), right=np.inf)))


def compare(folder: Path, preset: str, pictures: list[str]) -> None:
    rig, baselines, chosen = mr.load_rig(preset), [], []
    for scene in pictures:
        scans = [run(folder, rig, scene, t, order="equal", settling="full") for t in TIME_CONSTANTS_S[preset]]
        points = [(scan.usable_readings()[-1].time_s, score(scan, "bayes")) for scan in scans]
        truth = scans[0].arrays["truth"]
        if max(db for _, db in points) >= psnr(np.full_like(truth, truth.mean()), truth) + LEAD_OVER_FLAT_DB:
            baselines.append(points)
            chosen.append(scene)
    swept = []
    for scene in chosen:
        scans = [
            run(folder, rig, scene, SWEEP_TIME_CONSTANT_S[preset], motion="continuous", readings=f"{share}%")
            for share in SWEPT_PERCENT
        ]
        swept.append([(scan.readings[-1].time_s, score(scan, "bayes"), score(scan, "auto")) for scan in scans])
    times_s, by_bayes, by_auto = np.mean(swept, axis=0).T
    print(f"{preset}: {len(chosen)} of {len(pictures)} scenes")
    for point in zip(SWEPT_PERCENT, times_s, by_bayes, by_auto, strict=True):
        print("  {} % swept: {:.0f} s, bayes {:.1f} dB, auto {:.1f} dB".format(*point))
    gains = []
    baseline = np.mean(baselines, axis=0)
    for time_constant_s, (baseline_s, target_db) in zip(TIME_CONSTANTS_S[preset], baseline, strict=True):
        motion, both = (baseline_s / seconds_to_reach(target_db, times_s, db) for db in (by_bayes, by_auto))
        gains.append(both)
        print(
            f"  baseline at {time_constant_s} s: {target_db:.1f} dB in {baseline_s:.0f} s; "
            f"sweeping is {both:.2f} times quicker "
            f"({motion:.2f} from motion, {both / motion if motion else np.nan:.2f} from the solver)"
        )
    best = int(np.argmin(gains))
    print(f"  against the best baseline: {gains[best]:.2f} times")
    stepped = []
    for scene in chosen:
        scan = run(folder, rig, scene, TIME_CONSTANTS_S[preset][best])
        stopped = [replace(scan, readings=scan.usable_readings()[:count]) for count in STEPPED_READINGS]
        stepped.append([(part.readings[-1].time_s, score(part, "auto")) for part in stopped])
    stepping_s = seconds_to_reach(baseline[best, 1], *np.mean(stepped, axis=0).T)
    print(f"  stepping in the default order instead: {baseline[best, 0] / stepping_s:.2f} times", flush=True)


def main(presets: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, pictures = Path(name), list(BUILT_IN_SCENES)
        for number, scene in enumerate(scenes(DRAWN_SCENES, seed=1)):
            pictures.append(str(folder / f"{number}.png"))
            Image.fromarray(np.round(scene * 65535).astype(np.uint16)).save(pictures[-1])
        for preset in presets:
            compare(folder, preset, pictures)


if __name__ == "__main__":
    main(sys.argv[1:] or list(TIME_CONSTANTS_S))
