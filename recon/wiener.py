"""The best linear image: a stationary Gaussian prior with the spectrum fitted to the readings."""

from collections.abc import Callable
from math import ceil

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.posterior import Posterior
from maskraster.recon.problem import Estimate, Problem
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


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """The std is the same for every pixel: the root of the mean squared error that this prior expects."""
    mean, errors = posterior(problem)
    return Estimate(mean, np.full(mean.shape, np.sqrt(np.mean(errors**2))))


def posterior(problem: Problem) -> tuple[Floats, Floats]:
    """The image, and samples of its error."""
    return Posterior(problem, min(ceil(10_000 / problem.sensing.pixels), 16)).under(_prior(problem))


def image(problem: Problem) -> Floats:
    return Posterior(problem, 0).under(_prior(problem))[0]


def _prior(problem: Problem) -> StationaryPrior:
    fitted = problem.spectrum
    return StationaryPrior(unit_spectrum(USUAL_POWERS, problem.sensing.shape)[0] if fitted is None else fitted)
