"""`gamp-vb`: Fu, Wang, Koike-Akino, Orlik and Chi, "Terahertz imaging of binary reflectance with variational
Bayesian inference". Equation numbers are theirs; docs/explanation/papers.md lists each departure from their
Algorithm 1.
"""

import numpy as np
from scipy import special

from maskraster.recon.arrays import Floats
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.two_level.gamp import Gamp

_A, _FIRST_B, _LAST_B, _COOLING = 2.0, 0.3, 1e-3, 0.985
"""The Gamma hyperprior on the precisions, for an image of unit variance. b cools, so that no label freezes early."""
_NEAREST_FLOOR = 2.0
"""Standard deviations below the mean. Nearer than that, zero may be no bound on these readings at all."""


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    gamp = Gamp(problem)
    spread, sign = gamp.spread or 1.0, -1 if problem.level < 0 else 1
    # The mixture sees a reflectance: positive, with unit variance, and zero where the image in its own units is.
    mean = max(abs(problem.level) / (problem.scale * spread), _NEAREST_FLOOR)
    mixture = _TruncatedMixture(mean, problem.sensing.pixels)

    def denoise(r: Floats, tau: float) -> tuple[Floats, float]:
        x = mixture.update(mean + sign * r.ravel() / spread, tau / spread**2)
        return (sign * spread * (x - mean)).reshape(r.shape), spread**2 * float(mixture.variance.mean())

    image = gamp.run(denoise, 60 if live else 250)
    high = mixture.labels[np.argmax(sign * mixture.means)]
    return Estimate(image, probability=high.reshape(image.shape))


class _TruncatedMixture:
    """q(x) q(α₁) q(α₂) q(c) and the two means. The first axis is the component."""

    def __init__(self, mean: float, pixels: int) -> None:
        self.means = mean + np.array([[-1.0], [1.0]])
        self.labels = np.full((2, pixels), 0.5)
        self.variance = np.ones(pixels)
        self._precisions = np.ones((2, pixels))
        self._b = _FIRST_B

    def update(self, r: Floats, tau: float) -> Floats:
        """One round of variational updates; returns ⟨x⟩."""
        weights = self.labels * self._precisions
        width = (weights.sum(axis=0) + 1 / tau) ** -0.5  # (14)
        centre = (np.sum(weights * self.means, axis=0) + r / tau) * width**2  # (15)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(np.maximum(-centre / width / np.sqrt(2), -25))
        x = centre + width * hazard
        self.variance = width**2 * np.maximum(1 - hazard * (hazard + centre / width), 0)

        squares = self.variance + (x - self.means) ** 2
        shape, rate = _A + self.labels / 2, self._b + self.labels * squares / 2  # (16), (17)
        self._precisions = shape / rate
        log_eta = special.log_ndtr(self.means * np.sqrt(self._precisions))
        fits = (special.digamma(shape) - np.log(rate) - self._precisions * squares) / 2 - log_eta
        self.labels = special.expit(fits - fits[::-1])  # (18), with π = 1/2

        weights = self.labels * self._precisions + 1e-12
        self.means = (weights @ x / weights.sum(axis=1))[:, None]  # (22), (23)
        self._b = max(_COOLING * self._b, _LAST_B)
        return x
