"""The posterior of an image under a Gaussian prior: its mean, and samples of its error."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import conjugate_gradients, inverse_cholesky
from maskraster.recon.problem import Problem

DENSE_WORK = 1.5e9
"""Readings² × pixels up to which the readings' covariance is factorised. Past it, conjugate gradients are quicker."""


class GaussianPrior(Protocol):
    """x = R u with u ~ N(0, I), so that the precision is Q = (R Rᵀ)⁻¹. All products take stacks of images."""

    def colour(self, white: Floats) -> Floats:
        """R u"""

    def colour_adjoint(self, images: Floats) -> Floats:
        """Rᵀ x"""

    def precision(self, images: Floats) -> Floats:
        """Q x"""

    def shifted_inverse(self, shift: Floats) -> Callable[[Floats], Floats]:
        """About (Q + diag(shift))⁻¹"""


class Posterior:
    """Solves one problem under one prior after another, each time starting from the last solution.

    An error sample is an image drawn from the prior, less what its own noisy readings recover of it. `probes` are
    further sets of readings; the images that they give follow the samples.
    """

    def __init__(self, problem: Problem, samples: int, steps: int = 200, probes: Floats | None = None) -> None:
        sensing, self._problem, self._steps = problem.sensing, problem, steps
        draw = np.random.default_rng(0).standard_normal
        self._white = draw((samples, *sensing.shape))
        self._noise = draw((samples, sensing.count)) * np.sqrt(problem.noise_variance)
        self._noise += draw((samples, problem.nuisance.shape[1])) @ problem.nuisance.T
        if probes is not None:
            self._white = np.vstack([self._white, np.zeros((len(probes), *sensing.shape))])
            self._noise = np.vstack([self._noise, probes])
        self._last: Floats = np.zeros((len(self._white) + 1, *sensing.shape))
        self._patterns = None
        if sensing.count**2 * sensing.pixels <= DENSE_WORK and not sensing.is_spot:
            self._patterns = sensing.patterns()

    def under(self, prior: GaussianPrior) -> tuple[Floats, Floats]:
        """The mean, and (samples, rows, cols) errors."""
        if self._patterns is None:
            self._last = self._iterated(prior)
        else:
            self._last = self._factorised(prior, self._patterns)
        return self._last[0], self._last[1:]

    def _factorised(self, prior: GaussianPrior, patterns: Floats) -> Floats:
        """x = R (u + Bᵀ (B Bᵀ + Σ)⁻¹ (y - B u)), with B = A R and Σ the covariance of noise and drift."""
        problem = self._problem
        whitened = prior.colour_adjoint(patterns).reshape(len(patterns), -1)
        covariance = whitened @ whitened.T + problem.nuisance @ problem.nuisance.T
        covariance[np.diag_indices_from(covariance)] += problem.noise_variance + 1e-11 * np.diagonal(covariance)
        root = inverse_cholesky(covariance)
        white = np.vstack([np.zeros(whitened.shape[1]), self._white.reshape(-1, whitened.shape[1])])
        misfit = np.vstack([problem.values, self._noise]) - white @ whitened.T
        return prior.colour((white + misfit @ root.T @ root @ whitened).reshape(self._last.shape))

    def _iterated(self, prior: GaussianPrior) -> Floats:
        """(Aᵀ Σ⁻¹ A + Q) x = Aᵀ Σ⁻¹ y + Q R u"""
        problem, sensing = self._problem, self._problem.sensing
        unread = 0 if sensing.is_spot else max(1 - sensing.count / sensing.pixels, 0)
        # Beside the error from the unread part, so little noise changes nothing but the number of steps.
        weights = 1 / np.maximum(problem.noise_variance, 1e-3 * unread**4 * np.var(problem.values))
        weighted = problem.nuisance.T * weights
        drift = inverse_cholesky(weighted @ problem.nuisance + np.eye(len(weighted))) @ weighted
        precondition = prior.shifted_inverse(sensing.information(weights))

        def solved(drift: Floats, start: Floats) -> Floats:
            def back_project(values: Floats) -> Floats:
                return sensing.adjoint((values * weights - values @ drift.T @ drift).astype(np.float32)).astype(float)

            def product(images: Floats) -> Floats:
                return back_project(sensing.forward(images.astype(np.float32))) + prior.precision(images)

            right = back_project(np.vstack([problem.values, self._noise]))
            if len(self._white):
                right[1:] += prior.precision(prior.colour(self._white))
            return conjugate_gradients(product, right, precondition, start, self._steps, 1e-3)

        if (start := self._last).any():
            return solved(drift, start)
        if sensing.is_spot and sensing.count < sensing.pixels and len(self._white):
            # Between quiet readings an error sample hardly grows from zero, and would end far too small.
            start = np.vstack([start[:1], prior.colour(self._white)])
        # Where drift outweighs the noise, what looks like it converges last. So that part starts as if none were left.
        return solved(drift, solved(drift[:0], start) if len(drift) else start)
