"""The Gaussian-process step that takes an image back onto the readings.

correction = C Aᵀ G⁻¹ (y - A x), with G = A C Aᵀ + Σ. C is a fixed, stationary guess at the covariance of the image's
error, and Σ holds the noise and the drift that may remain. All products take a stack of images or of readings.
"""

from abc import ABC, abstractmethod

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import conjugate_gradients, inverse_cholesky
from maskraster.recon.problem import Problem
from maskraster.recon.spectrum import from_cosines, to_cosines

ERROR_VARIANCE = 0.2
CORNER, SLOPE = 0.35, 0.6
"""C's spectrum falls as (CORNER² + ω²)^-SLOPE, with ω in radians per pixel. The weights are trained for these."""
NOISE_FLOOR = 1e-3
"""No reading is trusted beyond 60 dB."""
FACTORISED_WORK = 1.0e9
"""Readings² × pixels up to which factorising G is quicker than iterating."""


class DataStep(ABC):
    def __init__(self, problem: Problem) -> None:
        sensing = problem.sensing
        self.shape = sensing.shape
        down, across = (2 * np.sin(np.pi * np.arange(side) / (2 * side)) for side in self.shape)
        spectrum = (CORNER**2 + down[:, None] ** 2 + across**2) ** -SLOPE
        self._spectrum = ERROR_VARIANCE * spectrum / spectrum.mean()
        self._noise_variance = np.maximum(problem.noise_variance, NOISE_FLOOR**2 * sensing.gains)
        precision = np.sum(sensing.gains / self._noise_variance) / min(sensing.count, sensing.pixels)
        self.noise = float(np.clip(precision, 1e-2, NOISE_FLOOR**-2) ** -0.5)
        """The noise that a full scan of such readings would leave in each pixel."""
        # A common factor on the noise shortens the step a little, keeps the readings' weights and bounds G's condition.
        damping = max(1, 0.03 * ERROR_VARIANCE / self.noise**2) if _is_iterated(problem) else 1
        self._damped = damping * self._noise_variance
        self.coverage = np.clip(sensing.coverage, 1e-3, 1)
        """How much of each pixel is read: M/N for a plate, 0 or 1 for a focused spot."""

    @abstractmethod
    def forward(self, images: Floats) -> Floats:
        """A x"""

    @abstractmethod
    def weighted(self, values: Floats) -> Floats:
        """G⁻¹ y"""

    @abstractmethod
    def back_project(self, values: Floats) -> Floats:
        """Aᵀ G⁻¹ y"""

    def smooth(self, images: Floats) -> Floats:
        """C x"""
        return from_cosines(self._spectrum * to_cosines(images))

    def correction(self, values: Floats, images: Floats) -> Floats:
        return self.smooth(self.back_project(values - self.forward(images)))

    def fitted(self, values: Floats, images: Floats) -> Floats:
        """The images taken all the way onto the readings."""
        for _ in range(3):
            images = images + self.correction(values, images)
        return images

    def error_once_fitted(self, std: Floats) -> float:
        """The rms that fitting leaves of independent errors of this size, with the noise that it adds."""
        draw = np.random.default_rng(0).standard_normal
        noise = np.sqrt(self._noise_variance) * draw(len(self._noise_variance))
        return float(np.sqrt(np.mean(self.fitted(noise, std * draw((1, *self.shape))) ** 2)))

    def beyond_noise(self, correction: Floats) -> Floats:
        """What is left of one correction after James-Stein shrinkage, allowing for twice the stated noise variance.

        A plate magnifies the mean so much that a trace of it would outweigh all else, so it is kept and has no say.
        """
        mean = correction.mean(axis=(-2, -1), keepdims=True)
        seen = self.forward(correction - mean)
        strength = np.sum(seen**2 / self._noise_variance) / min(seen.size, correction.size)
        return mean + (correction - mean) * (1 - 2 / max(strength, 2))


class FactorisedStep(DataStep):
    """Exact. Training uses it for every size."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._matrix = problem.sensing.matrix().astype(np.float32)
        covariance = problem.sensing.gram(self._spectrum) + problem.nuisance @ problem.nuisance.T
        covariance[np.diag_indices_from(covariance)] += self._damped + 1e-9 * np.diagonal(covariance)
        self._root = inverse_cholesky(covariance)

    def forward(self, images: Floats) -> Floats:
        return images.reshape(len(images), -1).astype(np.float32) @ self._matrix.T

    def weighted(self, values: Floats) -> Floats:
        return values @ self._root.T @ self._root

    def back_project(self, values: Floats) -> Floats:
        return (self.weighted(values).astype(np.float32) @ self._matrix).reshape(-1, *self.shape)


class _Iterated(DataStep):
    """A few conjugate-gradient steps. They need not be exact, since the next correction mends what is left."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._sensing, self._nuisance = problem.sensing, problem.nuisance
        self._weights = 1 / (ERROR_VARIANCE * self._sensing.gains + self._damped)
        uniform = self._sensing.uniform * np.sqrt(self._spectrum[0, 0] / self._sensing.pixels)
        strong = np.column_stack([uniform, self._nuisance])
        weighted = strong.T * self._weights
        self._strong = inverse_cholesky(weighted @ strong + np.eye(len(weighted))) @ weighted

    def forward(self, images: Floats) -> Floats:
        return self._sensing.forward(images)

    def back_project(self, values: Floats) -> Floats:
        return self._sensing.adjoint(self.weighted(values))

    def weighted(self, values: Floats) -> Floats:
        right = values[:, None]
        # With more readings than pixels, most of the solution is what no image explains, and the rest needs more care.
        tolerance = 0.1 if self._sensing.count <= self._sensing.pixels else 0.004
        return conjugate_gradients(self._covariance, right, self._rough_inverse, 0 * right, 40, tolerance)[:, 0]

    def _covariance(self, values: Floats) -> Floats:
        seen = self.forward(self.smooth(self._sensing.adjoint(values.astype(np.float32))).astype(np.float32))
        return seen + self._damped * values + values @ self._nuisance @ self._nuisance.T

    def _rough_inverse(self, values: Floats) -> Floats:
        """Of G's diagonal with its few strong directions: the image's mean and the drift."""
        return self._weights * values - values @ self._strong.T @ self._strong


def data_step(problem: Problem) -> DataStep:
    return _Iterated(problem) if _is_iterated(problem) else FactorisedStep(problem)


def _is_iterated(problem: Problem) -> bool:
    count, pixels = problem.sensing.count, problem.sensing.pixels
    return count**2 * max(count, pixels) > FACTORISED_WORK
