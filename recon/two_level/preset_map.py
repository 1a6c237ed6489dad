"""The baselines of Fu et al.: the most probable image under a Gaussian mixture whose means and variance are preset."""

from functools import partial

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.two_level.binary import fit_pixels
from maskraster.recon.two_level.gamp import Gamp

Levels = tuple[float, float]
SMALL, LARGE, WRONG = 0.02, 0.4, 0.2
"""Two standard deviations and an error in each mean, as shares of the gap between the levels."""


def solve(
    problem: Problem, *, live: bool = False, levels: Levels | None = None, std: float = SMALL, error: float = 0.0
) -> Estimate:
    """`levels` are in the image's own units; without them, those that `binary` finds stand in for the true ones.

    Messages pass with the labels summed out, since hard labels stick. The last step is the maximum.
    """
    low, high = _found(problem, live) if levels is None else (np.sort(levels) - problem.level) / problem.scale
    middle, half, variance = (high + low) / 2, (high - low) * (0.5 + error), ((high - low) * std) ** 2
    mode, spins = np.full(problem.sensing.shape, middle), np.zeros(problem.sensing.shape)

    def denoise(r: Floats, tau: float) -> tuple[Floats, float]:
        kept = variance / (variance + tau)
        spins[:] = np.tanh(half * (r - middle) / (variance + tau))
        mode[:] = kept * r + (1 - kept) * (middle + half * np.sign(spins))
        doubt = ((1 - kept) * half) ** 2 * (1 - float(np.mean(spins**2)))
        return kept * r + (1 - kept) * (middle + half * spins), kept * tau + doubt

    Gamp(problem).run(denoise, 40 if live else 150)
    return Estimate(mode, probability=(1 + spins) / 2)


solve_map1 = partial(solve, std=SMALL)
solve_map2 = partial(solve, std=SMALL, error=WRONG)
solve_map3 = partial(solve, std=LARGE)


def _found(problem: Problem, live: bool) -> Levels:
    estimate = fit_pixels(problem, live=live).estimate
    assert estimate.probability is not None
    chances = estimate.probability.ravel()
    low, high = np.linalg.lstsq(np.c_[1 - chances, chances], estimate.image.ravel())[0]
    return low, high
