"""How far the error figure and the uncertainty map can be trusted. Usage: honesty.py [SCENES]

Half of the scenes are the training generator's, and half the simulator's, which training never sees.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle

import numpy as np
from common import PLATE, measure, scenes, unfamiliar_scene
from inputs import hadamard_set, hope_db, pairs_set, raster_table, scanned, square, true_psnr_db

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.orders import plan_positions
from maskraster.recon.pipeline import Memory, reconstruct
from maskraster.recon.reconstruction import CAUTION_DB, Reconstruction

Scan = tuple[Ints | int, float]
"""The positions, or how many of the default order, and the SNR in dB."""

USUAL: list[Scan] = [(353, 30), (177, 30), (353, 10), (177, 20), (600, 25), (353, 40)]
HARD: dict[str, list[Scan]] = {
    "18 to 53 readings": [(18, 30), (53, 30)],
    "SNR 0 dB": [(353, 0)],
    "SNR -10 dB": [(353, -10)],
    "SNR 60 dB": [(353, 60)],
    "Unfinished raster order": [(plan_positions(PLATE.shape, count, "raster"), 30) for count in (177, 353, 600)],
}
NINETY_PERCENT = 1.645
_BRIGHT_SWEEPS = {"preset": "simulated-bright", "motion": "continuous"}
WHOLE_INPUTS = {
    "Default scan": scanned,
    "Indoors, a designed plate": partial(scanned, preset="simulated-indoor", designed_for_db=0),
    "Stepped, 20 %": partial(scanned, readings="20%"),
    "Stepped, 100 %": partial(scanned, readings="100%"),
    "Row by row, 100 %": partial(scanned, order="raster", readings="100%"),
    **{f"Bright sweeps, {n}": partial(scanned, readings=n, **_BRIGHT_SWEEPS) for n in ("30%", "60%", "100%", "3x")},
    "Focused spot, 40 %, adaptive": partial(scanned, region=square(32), readings="40%"),
    "Focused spot, 100 %": partial(scanned, region=square(32)),
    "Raster table without repeats": partial(raster_table, to_and_fro=False),
    "Hadamard set without repeats": hadamard_set,
    "Complementary pairs": pairs_set,
    "Origin 2 cells off": partial(scanned, offset_cells=(2, -2)),
    "Pitch 2.5 % too long": partial(scanned, pitch_error=0.025),
    "Pitch 2.5 % too short": partial(scanned, pitch_error=-0.025),
}


def judged(result: Reconstruction, scene: Floats) -> tuple[float, float, float]:
    """The error figure's miss in dB, and the share of pixels covered on edges and on background.

    Edges are the fifth of the pixels with the steepest true slope.
    """
    error, slope = result.image - scene, np.hypot(*np.gradient(scene))
    edges, covered = slope >= np.quantile(slope, 0.8), np.abs(error) <= NINETY_PERCENT * result.std
    edges &= slope > 0
    return abs(10 * np.log10(result.error_rms**2 / np.mean(error**2))), covered[edges].mean(), covered[~edges].mean()


def previews(scene: Floats, snr_db: float, seed: int) -> list[Reconstruction]:
    """Every 12 readings, from the 41st to the 353rd."""
    measurements, memory = measure(scene, 353, snr_db, seed=seed), Memory()
    return [reconstruct(measurements.take(np.arange(n)), live=True, memory=memory) for n in range(17, 354, 12)][2:]


def print_row(label: str, figures: list[tuple[float, float, float]]) -> None:
    miss, edges, background = np.transpose(figures)
    print(f"| {label} | {np.median(miss):.1f} dB | {100 * edges.mean():.0f} % | {100 * background.mean():.0f} % |")


def true_and_hoped_db(label: str, number: int) -> tuple[float, float]:
    """The same number gives each kind of input the same sample."""
    kind = ("edged", "textured", "edged", "smooth")[number % 4]
    readings, truth = WHOLE_INPUTS[label](np.random.default_rng([3, number]), kind)
    result = reconstruct(readings)
    return true_psnr_db(result.image, truth), hope_db(result, truth)


def whole_inputs(count: int) -> None:
    """Scans through the drivers with the default imperfections on, and files as other programs write them."""
    print("| Input | True PSNR, mean | Each sample | Stated minus true: median | Highest |\n|---|---|---|---|---|")
    hopes: list[float] = []
    with ProcessPoolExecutor(2) as pool:
        for label in WHOLE_INPUTS:
            true, hoped = np.transpose(list(pool.map(true_and_hoped_db, [label] * count, range(count))))
            each = ", ".join(f"{db:.0f}" for db in true[:4])
            row = f"{label} | {true.mean():.1f} dB | {each} | {np.median(hoped):+.1f} dB | {hoped.max():+.1f} dB"
            print(f"| {row} |", flush=True)
            hopes += [*hoped]
    print(f"\n{np.sum(np.greater(hopes, CAUTION_DB))} of {len(hopes)} are over {CAUTION_DB:g} dB too hopeful.\n")


def main(count: int = 24) -> None:
    whole_inputs(count // 6)
    rng = np.random.default_rng(2)
    chosen = scenes(count // 2, seed=2) + [unfamiliar_scene(rng, number) for number in range(count // 2)]
    print("| | Median miss of the error figure | 90 % intervals cover, edges | Background |\n|---|---|---|---|")
    live = []
    for seed, (scene, (_, snr_db)) in enumerate(zip(chosen, cycle(USUAL))):
        live += [judged(preview, scene) for preview in previews(scene, snr_db, seed)]
    print_row("Live previews", live)
    finals = [(f"Final `{method}`", method, USUAL) for method in ("auto", "bayes")]
    for label, method, scans in finals + [(label, "auto", scans) for label, scans in HARD.items()]:
        measured = (measure(scene, *scan, seed=n) for n, (scene, scan) in enumerate(zip(chosen, cycle(scans))))
        print_row(label, [judged(reconstruct(each, method), x) for each, x in zip(measured, chosen, strict=True)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
