"""PSNR of `learned` against readings, SNR, plate size, order and scene family.

Noise and scale are estimated from the readings, as in any scan.
"""

import argparse

import numpy as np
from common import PLATE, measure, psnr, scenes

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.learned.solver import weights_version
from maskraster.recon.learned.training.scenes import FAMILIES
from maskraster.recon.orders import full_scan_length, plan_positions
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.solvers import solver_named

TABLES = ("readings", "snr", "size", "order", "family", "growth")


def row(label: str, truths: list[Floats], positions: Ints | int, snr_db: float = 30, plate: Plate = PLATE) -> None:
    figures = []
    for seed, truth in enumerate(truths):
        problem = prepare(measure(truth, positions, snr_db, plate, seed)).problem
        estimates = [solver_named("learned").solve(problem, live=live) for live in (False, True)]
        estimates += [solver_named(method).solve(problem) for method in ("bayes", "direct")]
        figures.append([psnr(problem.in_own_units(estimate.image), truth) for estimate in estimates])
    print(f"| {label} | " + " | ".join(f"{figure:.1f}" for figure in np.mean(figures, axis=0)) + " |", flush=True)


def growth(count: int) -> None:
    """Each scan is cut short at counts an eighth apart, so that every image has all the readings of the one before."""
    full = full_scan_length(PLATE.shape)
    counts, figures = np.geomspace(18, full, 40).round().astype(int), []
    for seed, truth in enumerate(scenes(count)):
        whole = measure(truth, full, seed=seed)
        problems = (prepare(whole.take(np.arange(readings))).problem for readings in counts)
        figures.append([psnr(each.in_own_units(solver_named("learned").solve(each).image), truth) for each in problems])
    gains = np.diff(np.mean(figures, axis=0))
    print(f"\nThe least gain from one count to the next is {gains.min():+.2f} dB, after {counts[gains.argmin()]}.")


def table(name: str, count: int) -> None:
    print(f"\n| {name} | learned | live | bayes | direct |")
    print("|---" * 5 + "|")
    truths = scenes(count)
    if name == "readings":
        for readings in (18, 53, 88, 177, 265, 353, 588, 882, full_scan_length(PLATE.shape)):
            row(str(readings), truths, readings)
    elif name == "snr":
        for snr_db in (-10, 0, 15, 45, 60):
            row(f"{snr_db} dB", truths, 353, snr_db)
        for snr_db in (-10, 60):
            row(f"{snr_db} dB, full scan", truths, full_scan_length(PLATE.shape), snr_db)
    elif name == "size":
        for plate in map(make_plate, (17, 31, 59, 101)):
            label = " x ".join(map(str, plate.shape))
            row(
                label,
                scenes(-(-count // 3) if plate.pixels > 5000 else count, shape=plate.shape),
                plate.pixels // 5,
                plate=plate,
            )
    elif name == "order":
        for order in ("equal", "random", "raster"):
            row(order, truths, plan_positions(PLATE.shape, 353, order))
    else:
        for family in FAMILIES:
            row(family, scenes(count, family), 353)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["readings"])
    parser.add_argument("--scenes", type=int, default=6)
    options = parser.parse_args()
    print(f"Weights {weights_version()}. Mean PSNR in dB; 41 x 43, 20 % in the default order and 30 dB unless stated.")
    for name in options.tables:
        if name == "growth":
            growth(options.scenes)
        else:
            table(name, options.scenes)
