"""How probable the readings are under one gap, for a Gaussian sample.

The sample is level + exp(iθ) · (u + i √spread · v), where u and v are real, independent and stationary. A gap turns
each of their cosines by its own phase, so X and Y are related in a way that only the right gap foresees.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing import Operator
from maskraster.recon.spectrum import to_cosines
from maskraster.recon.waves.parts import Parts


@dataclass(frozen=True)
class Account:
    """The most probable phase of the contrast, for one sense of Y."""

    log_likelihood: float
    sense: int
    """-1 if the readings must be conjugated."""
    axis: complex
    """exp(iθ)"""


class Evidence:
    """Of these readings behind these optics. Real vectors hold every X and then every Y."""

    def __init__(self, parts: Parts, patterns: Floats, optics: Operator) -> None:
        self.optics, seen = optics, optics.adjoint(patterns)
        cosines = to_cosines(np.concatenate([seen.real, -seen.imag]))
        self._unit = float(np.sqrt(parts.spectrum.sum() * np.mean(parts.scan.gains) / parts.scan.pixels))
        rows = (cosines * (np.sqrt(parts.spectrum) / self._unit)).astype(np.float32).reshape(len(cosines), -1)
        self._along = rows @ rows.T
        (xx, xy), (yx, yy) = (np.hsplit(half, 2) for half in np.vsplit(self._along, 2))
        self._across = np.block([[yy, -yx], [-xy, xx]])
        self._parts, self._uniform = parts, parts.scan.forward(optics.forward(np.ones(parts.scan.shape)))
        # Drift is allowed in every direction, so that turning the readings leaves its covariance as it is.
        self._drift = np.kron(np.eye(2), (parts.drifts @ parts.drifts.conj().T).real / self._unit**2)

    def accounts(self, spread: float, misfit: float, with_offset: bool = False) -> tuple[Account, Account]:
        """For each sense of Y.

        Parameters
        ----------
        spread
            The sample's variance across its main phase against that along it: 0 for a sample of one phase.
        misfit
            The variance of what the model leaves out, such as a standing wave, against that of the readings.
        with_offset
            Whether a constant may be added to the readings. The fringes of the rim then count only as far as they fit.
        """
        parts = self._parts
        covariance = (self._along + spread * self._across) / (1 + spread) + self._drift
        covariance[np.diag_indices_from(covariance)] += np.tile(parts.noise_variance / self._unit**2 + misfit / 2, 2)
        lower = np.linalg.cholesky(covariance)
        values, constants = parts.values / self._unit, [self._uniform, *[np.ones(parts.scan.count)] * with_offset]
        columns = np.column_stack([values, values.conj(), *constants]).repeat(2, axis=1)
        columns[:, 1::2] *= 1j
        white = solve_triangular(lower, np.vstack([columns.real, columns.imag]), lower=True, check_finite=False)
        left = white[:, :4] - white[:, 4:] @ np.linalg.lstsq(white[:, 4:], white[:, :4], rcond=1e-7)[0]

        def account(sense: int, pair: slice) -> Account:
            # The misfit of the turned readings is a quadratic form in the cosine and the sine of the turn.
            squares, turns = np.linalg.eigh(left[:, pair].T @ left[:, pair])
            log_likelihood = -len(values) * np.log(max(squares[0], 1e-300)) - np.log(lower.diagonal()).sum()
            return Account(float(log_likelihood), sense, complex(*turns[:, 0]).conjugate())

        return account(1, np.s_[:2]), account(-1, np.s_[2:])
