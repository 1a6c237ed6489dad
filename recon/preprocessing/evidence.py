"""Variances chosen by marginal likelihood, for readings that are a sum of independent Gaussian parts.

cov(y) = Σ exp(θⱼ) Kⱼ, with parts for the image's spectrum, the noise and the drift. θ is found by Newton steps on the
average information of restricted maximum likelihood, under a Gaussian prior.
"""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.linalg import inverse_cholesky
from maskraster.recon.threads import in_parallel

FLAT = 1e-9
"""The precision of an amount about which nothing is known beforehand."""
_IGNORED = 1e7
"""The noise variance that takes a reading out of the fit."""
_LEAST_NOISE = 1e-9


@dataclass(frozen=True)
class Block:
    """Readings whose correlation through the image is modelled. Between blocks it is neglected, to keep work linear."""

    readings: Ints
    kernels: Floats
    """(parts, size, size)"""


@dataclass(frozen=True)
class Model:
    """θ lists the image's parts, then the noise's, then the drift's."""

    blocks: list[Block]
    noise_shapes: Floats
    """(parts, count)"""
    constants: Floats
    """(count, K): what an unknown level or offset adds to the readings."""
    drifts: list[Floats]
    prior_mean: Floats
    prior_precision: Floats
    least_noise: float = 0.0
    """A variance that is known to be there, on top of the noise's parts."""


class Fit:
    """The model at one θ. P is the inverse covariance of the readings, with constants and drift integrated out."""

    def __init__(self, model: Model, theta: Floats, values: Floats, rejected: Bools) -> None:
        self.model, self.theta, self.values, self.rejected = model, theta, values, rejected
        parts = np.cumsum([len(model.blocks[0].kernels), len(model.noise_shapes)])
        self.powers, self._noises, drifts = np.split(np.exp(theta), parts)
        self.noise = self._noises @ model.noise_shapes + model.least_noise + _LEAST_NOISE
        self._inverses, logs = zip(*in_parallel(self._inverted, model.blocks), strict=True)
        log_determinant = float(sum(logs))

        self.curves = np.hstack([model.constants, *model.drifts])
        widths = [model.constants.shape[1], *(curves.shape[1] for curves in model.drifts)]
        self.kinds = np.repeat(np.arange(len(widths)), widths)
        """Of each curve: 0 for the constants, then 1, 2 and so on for the drifts."""
        self._precision = np.append(FLAT, 1 / drifts)[self.kinds]
        weighted = self._blockwise(self.curves)
        information = self.curves.T @ weighted + np.diag(self._precision)
        self.spread = inverse_cholesky(information + 1e-12 * np.diag(np.diagonal(information))).T
        """The amounts of the curves have covariance spread · spreadᵀ."""
        self._explained = weighted @ self.spread
        self.amounts = self.spread @ (values @ self._explained)
        left = values - self.curves @ self.amounts
        self.weights = self._blockwise(left)
        """P y"""
        self.diagonal = -np.sum(self._explained**2, axis=1)
        for block, inverse in zip(model.blocks, self._inverses, strict=True):
            self.diagonal[block.readings] += np.diagonal(inverse)

        log_determinant -= float(2 * np.log(np.diagonal(self.spread)).sum() + np.log(self._precision).sum())
        self._off_prior = model.prior_precision @ (theta - model.prior_mean)
        misfit = left @ self.weights + self._precision @ self.amounts**2
        self.log_posterior = -0.5 * float(log_determinant + misfit + self._off_prior @ (theta - model.prior_mean))

    def whiten(self, columns: Floats) -> Floats:
        """P · columns"""
        return self._blockwise(columns) - self._explained @ (self._explained.T @ columns)

    def precision_within(self, number: int) -> Floats:
        """P among the readings of one block."""
        explained = self._explained[self.model.blocks[number].readings]
        return self._inverses[number] - explained @ explained.T

    def best(self, most_steps: int = 16) -> Fit:
        """The fit at the most probable θ."""
        fit = self
        for _ in range(most_steps):
            step, gain = fit._newton_step()
            if gain < 0.1:
                break
            trials = (Fit(fit.model, fit.theta + share * step, fit.values, fit.rejected) for share in (1, 0.3, 0.05))
            if (better := next((trial for trial in trials if trial.log_posterior > fit.log_posterior), None)) is None:
                break
            fit = better
        return fit

    def gain_from(self, curves: Floats) -> tuple[float, float]:
        """How much these curves would raise the log likelihood as one more kind of drift, and at what log variance."""
        strengths, directions = np.linalg.eigh(curves.T @ self.whiten(curves))
        log_variances = np.arange(-14.0, 7)
        variances = np.exp(log_variances)[:, None]
        growth = 1 + variances * np.maximum(strengths, 0)
        gains = 0.5 * np.sum(variances * (self.weights @ curves @ directions) ** 2 / growth - np.log(growth), axis=1)
        return float(gains.max()), float(log_variances[gains.argmax()])

    def _inverted(self, block: Block) -> tuple[Floats, float]:
        """The inverse of a block's covariance, and the log of that covariance's determinant."""
        covariance = np.tensordot(self.powers, block.kernels, 1)
        covariance[np.diag_indices_from(covariance)] *= 1 + 1e-11
        covariance[np.diag_indices_from(covariance)] += (self.noise + _IGNORED * self.rejected)[block.readings]
        root = inverse_cholesky(covariance)
        return root.T @ root, -2 * float(np.log(np.diagonal(root)).sum())

    def _blockwise(self, columns: Floats) -> Floats:
        result = np.empty_like(columns)
        for block, inverse in zip(self.model.blocks, self._inverses, strict=True):
            result[block.readings] = inverse @ columns[block.readings]
        return result

    def _newton_step(self) -> tuple[Floats, float]:
        """The step, and the rise in log posterior that it promises."""
        model = self.model
        image_parts = np.empty((len(self.powers), len(self.values)))

        def traces_within(number: int) -> Floats:
            block = model.blocks[number]
            image_parts[:, block.readings] = self.powers[:, None] * (block.kernels @ self.weights[block.readings])
            return self.powers * np.tensordot(block.kernels, self.precision_within(number))

        image_traces = np.sum(in_parallel(traces_within, range(len(model.blocks))), axis=0)
        noise = self._noises[:, None] * model.noise_shapes
        of_kind = self.kinds == np.arange(1, len(model.drifts) + 1)[:, None]
        determined = 1 - self._precision * np.sum(self.spread**2, axis=1)
        parts = np.vstack([image_parts, noise * self.weights, (of_kind * self.amounts) @ self.curves.T])
        traces = np.concatenate([image_traces, noise @ self.diagonal, of_kind @ determined])

        gradient = 0.5 * (parts @ self.weights - traces) - self._off_prior
        curvature = 0.5 * parts @ self.whiten(parts.T) + model.prior_precision
        step = np.linalg.solve(curvature, gradient)
        return step / max(1, np.abs(step).max() / 3), 0.5 * float(step @ gradient)
