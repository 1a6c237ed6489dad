"""A lock-in's output filter: equal RC stages, whose impulse response is a gamma density."""

from dataclasses import dataclass
from math import comb, exp, factorial

import numpy as np
from scipy.special import gammainc, gammaincinv

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing.motion_profile import MotionProfile

_SLICES = 32
_TYPICAL_MOVE_CELLS = 3.0
_LARGEST_LAG_CELLS = 0.12


@dataclass(frozen=True)
class DetectorResponse:
    time_constant_s: float
    poles: int
    window_s: float = 0.0
    """For a meter with no such filter: how long it integrates, centred on the reading's time."""

    @property
    def averaging_s(self) -> float:
        """1 / (2 · noise bandwidth): readings closer than this share their noise."""
        if not self.poles:
            return 0.0
        return 2 * self.time_constant_s * 4 ** (self.poles - 1) / comb(2 * self.poles - 2, self.poles - 1)

    def correlation(self, apart_s: float) -> float:
        """Of the noise in two readings so far apart."""
        x, last = abs(apart_s) / (self.time_constant_s or 1), self.poles - 1
        terms = (
            comb(2 * last - k, last) / comb(2 * last, last) * (2 * x) ** k / factorial(k) for k in range(self.poles)
        )
        return exp(-x) * sum(terms)

    def ages_s(self) -> Floats:
        """The mean age of each of some equal slices of what a reading remembers."""
        if not self.poles:
            return self.window_s * ((np.arange(_SLICES) + 0.5) / _SLICES - 0.5)
        edges = gammaincinv(self.poles, np.linspace(0, 1, _SLICES + 1))
        return self.time_constant_s * self.poles * _SLICES * np.diff(gammainc(self.poles + 1, edges))

    def shortest_rest_s(self, profile: MotionProfile, full_s: float) -> float:
        """The least wait after a move that leaves the noise independent and the reading close to its position.

        What the reading still holds of the move is modelled. Keeping that small keeps the image safe from an
        imperfect model, and the exported readings usable by other software.
        """
        move_s = float(profile.time_at(_TYPICAL_MOVE_CELLS, _TYPICAL_MOVE_CELLS))
        behind = np.linspace(0, _TYPICAL_MOVE_CELLS, 65)
        rests_s = np.linspace(0, full_s, 51)
        lags = np.interp(self.ages_s() - rests_s[:, None], profile.time_at(behind, _TYPICAL_MOVE_CELLS), behind)
        enough = (lags.mean(axis=1) <= _LARGEST_LAG_CELLS) & (move_s + rests_s >= self.averaging_s)
        return float(rests_s[enough][0]) if enough.any() else full_s
