"""What drift, steps and spikes cost the default method at 20 %. Usage: drift.py [SCENES]"""

import sys
from dataclasses import replace

import numpy as np
from common import measure, psnr, scenes

from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct

FAULTS = ("warm-up and swing", "step after a pause", "1 % spikes", "random walk")


def spoilt(measurements: Measurements, fault: str, seed: int) -> Measurements:
    """Sizes are in units of the readings' spread."""
    rng, count = np.random.default_rng(seed), len(measurements)
    time, added, segments = np.linspace(0, 1, count), np.zeros(count), None
    if fault == "warm-up and swing":
        added = 3 * np.exp(-time / rng.uniform(0.1, 0.5)) + np.sin(rng.uniform(4, 14) * time + rng.uniform(0, 7))
    elif fault == "step after a pause":
        segments = (time > rng.uniform(0.2, 0.8)).astype(int)
        added = 2.0 * segments
    elif fault == "random walk":
        added = np.cumsum(rng.standard_normal(count))
        added *= 0.3 / added.std()
    added -= added.mean()
    if fault == "1 % spikes":
        added[rng.choice(count, 4, replace=False)] = rng.choice([-1, 1], 4) * rng.uniform(4, 30, 4)
    return replace(measurements, values=measurements.values + measurements.values.std() * added, segments=segments)


def main(count: int = 8) -> None:
    losses = []
    for n, scene in enumerate(scenes(count, seed=3)):
        steady = measure(scene, 353, seed=n)
        spoilt_psnrs = [psnr(reconstruct(spoilt(steady, fault, n)).image, scene) for fault in FAULTS]
        losses.append(psnr(reconstruct(steady).image, scene) - np.array(spoilt_psnrs))
    for fault, loss in zip(FAULTS, np.mean(losses, axis=0), strict=True):
        print(f"{fault:20} costs {loss:.2f} dB, the mean over {count} scenes")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
