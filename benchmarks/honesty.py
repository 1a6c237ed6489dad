"""How far the error figure and the uncertainty map can be trusted. Usage: honesty.py [SCENES]"""

import sys

import numpy as np
from common import measure, scenes

from maskraster.recon.arrays import Floats
from maskraster.recon.pipeline import Memory, reconstruct
from maskraster.recon.reconstruction import Reconstruction

SCANS = ((353, 30), (177, 30), (353, 10), (177, 20), (600, 25), (353, 40))
"""Readings and SNR in dB, taken in turn."""
NINETY_PERCENT = 1.645


def miss_db(result: Reconstruction, scene: Floats) -> float:
    return float(abs(10 * np.log10(result.error_rms**2 / np.mean((result.image - scene) ** 2))))


def coverage(result: Reconstruction, scene: Floats) -> tuple[float, float]:
    """On the edges, which are the fifth of the pixels with the steepest true slope, and on the rest."""
    slope = np.hypot(*np.gradient(scene))
    edges, covered = slope > np.quantile(slope, 0.8), np.abs(result.image - scene) <= NINETY_PERCENT * result.std
    return covered[edges].mean(), covered[~edges].mean()


def live_misses(scene: Floats, snr_db: float, seed: int) -> list[float]:
    """Of previews every 12 readings, from the 40th to the 353rd."""
    measurements, memory = measure(scene, 353, snr_db, seed=seed), Memory()
    previews = [reconstruct(measurements.take(np.arange(n)), live=True, memory=memory) for n in range(17, 354, 12)]
    return [miss_db(preview, scene) for preview in previews[2:]]


def main(count: int = 18) -> None:
    chosen = scenes(count, seed=2)
    misses = [live_misses(scene, SCANS[n % len(SCANS)][1], n) for n, scene in enumerate(chosen[: count // 2])]
    print(f"live, {len(misses)} scans: the error figure's median miss is {np.median(misses):.2f} dB", flush=True)
    for method in ("auto", "bayes"):
        rows = []
        for n, scene in enumerate(chosen):
            result = reconstruct(measure(scene, *SCANS[n % len(SCANS)], seed=n), method)
            rows.append((miss_db(result, scene), *coverage(result, scene)))
        final, edges, background = np.transpose(rows)
        print(
            f"{method}, {count} scans: median miss {np.median(final):.2f} dB; 90 % intervals cover "
            f"{edges.mean():.1%} on edges and {background.mean():.1%} on background",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
