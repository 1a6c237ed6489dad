"""The best linear image: a stationary Gaussian prior with the spectrum fitted to the readings."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers.posterior import Posterior
from maskraster.recon.spectrum import USUAL_POWERS, from_cosines, to_cosines, unit_spectrum


class StationaryPrior:
    """Independent cosines with the given variances."""

    def __init__(self, spectrum: Floats) -> None:
        self._spectrum = np.maximum(spectrum, 1e-7)

    def colour(self, white: Floats) -> Floats:
        return from_cosines(white * np.sqrt(self._spectrum))

    def colour_adjoint(self, images: Floats) -> Floats:
        return to_cosines(images) * np.sqrt(self._spectrum)

    def precision(self, images: Floats) -> Floats:
        return from_cosines(to_cosines(images) / self._spectrum)

    def shifted_inverse(self, shift: Floats) -> Callable[[Floats], Floats]:
        return lambda images: from_cosines(to_cosines(images) / (1 / self._spectrum + np.median(shift)))


class Linear(NamedTuple):
    """The `wiener` image, and what is needed to judge its error."""

    image: Floats
    errors: Floats
    """Samples of its whole error."""
    drift_variance: float
    """What the drift that may remain leaves in a pixel."""


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """The std is the same for every pixel: the root of the mean squared error that this prior expects."""
    linear = posterior(problem)
    return Estimate(linear.image, np.full(linear.image.shape, np.sqrt(np.mean(linear.errors**2))))


def posterior(problem: Problem) -> Linear:
    """The image with samples of its error, from one solve."""
    drift = problem.nuisance @ np.random.default_rng(1).choice([-1, 1], problem.nuisance.shape[1])
    samples = min(ceil(10_000 / problem.sensing.pixels), 16)
    mean, errors = Posterior(problem, samples, probes=drift[None]).under(_prior(problem))
    return Linear(mean, errors[:samples], float(np.mean(errors[samples] ** 2)))


def image(problem: Problem) -> Floats:
    return Posterior(problem, 0).under(_prior(problem))[0]


def _prior(problem: Problem) -> StationaryPrior:
    fitted = problem.spectrum
    return StationaryPrior(unit_spectrum(USUAL_POWERS, problem.sensing.shape)[0] if fitted is None else fitted)
