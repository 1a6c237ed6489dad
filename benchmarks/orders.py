"""The error that each order leaves in a stationary random scene, which can be worked out exactly."""

import numpy as np
from common import PLATE
from scipy import fft

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.orders import plan_positions

COUNTS = (88, 177, 265, 353, 588, 882)
NOISE = 1e-3
_FREQUENCY_SQUARED = fft.fftfreq(PLATE.shape[0])[:, None] ** 2 + fft.fftfreq(PLATE.shape[1]) ** 2
SPECTRUM = (_FREQUENCY_SQUARED + 0.03**2) ** -1.25 * np.exp(-10 * _FREQUENCY_SQUARED)
SPECTRUM /= SPECTRUM.mean()


def covariance(spectrum: Floats, first: Ints, second: Ints) -> Floats:
    shifts = first[:, None] - second
    return fft.ifft2(spectrum).real[shifts[..., 0], shifts[..., 1]]


def gain_db(positions: Ints) -> float:
    """How far the best linear image's error lies below a flat image's."""
    among = covariance(SPECTRUM, positions, positions) + NOISE * np.eye(len(positions))
    explained = np.trace(np.linalg.solve(among, covariance(SPECTRUM**2, positions, positions))) / PLATE.pixels
    return float(-10 * np.log10(1 - explained))


def greedy_maximum_variance(count: int) -> Ints:
    everywhere = np.indices(PLATE.shape).reshape(2, -1).T
    variance, factor, chosen = np.ones(PLATE.pixels), np.zeros((count, PLATE.pixels)), []
    for step in range(count):
        chosen.append(best := int(variance.argmax()))
        unexplained = covariance(SPECTRUM, everywhere[[best]], everywhere)[0] - factor[:step, best] @ factor[:step]
        factor[step] = unexplained / np.sqrt(variance[best] + NOISE)
        variance -= factor[step] ** 2
    return everywhere[chosen]


def main() -> None:
    greedy = greedy_maximum_variance(max(COUNTS))
    print(f"{'dB at readings':24}", *(f"{count:6}" for count in COUNTS))
    print(f"{'greedy maximum variance':24}", *(f"{gain_db(greedy[:count]):6.1f}" for count in COUNTS))
    for order in ("progressive", "equal", "random"):
        print(f"{order:24}", *(f"{gain_db(plan_positions(PLATE.shape, count, order)):6.1f}" for count in COUNTS))


if __name__ == "__main__":
    main()
