"""The plate's path between readings, and from it the footprint of each reading."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.limits import is_large
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.footprints import cubic_footprints
from maskraster.recon.sensing.motion_profile import MotionProfile

_SHARES_OF_A_MOVE = np.sin(np.linspace(0, np.pi / 2, 13)) ** 2
"""Crowded towards both ends, where the speed changes."""
_NEGLIGIBLE_SHARE = 0.002
READINGS_AT_ONCE = 4000
_SLICES_OF_A_LARGE_RASTER = 8
"""Of what a reading remembers. They hold nine tenths of its spread, for a quarter of the work."""


@dataclass(frozen=True)
class Trajectory:
    """Where the plate was at each reading, and how long it had rested there: 0 if moving, inf if settled."""

    times_s: Floats
    positions: Floats
    rests_s: Floats
    profile: MotionProfile

    def at(self, times_s: Floats) -> Floats:
        """(..., 2) rows and columns."""
        known_s, known = self._knots
        return np.stack([np.interp(times_s, known_s, axis) for axis in known.T], axis=-1)

    def footprints(
        self, readings: Ints, shape: Shape, memory: DetectorResponse, delay_s: float = 0.0
    ) -> sparse.csr_array:
        """Each of these readings as the mix of positions that the detector's filter makes of the path."""
        ages_s = memory.ages_s() + delay_s
        ages_s = ages_s.reshape(_SLICES_OF_A_LARGE_RASTER, -1).mean(axis=1) if is_large(shape) else ages_s
        parts = np.array_split(readings, -(-len(readings) // READINGS_AT_ONCE))
        return sparse.vstack([self._mixes(part, ages_s, shape) for part in parts], format="csr")

    def _during(self, times_s: Floats) -> Trajectory:
        """The part that these times need, so that the work does not grow with the scan."""
        first, last = np.searchsorted(self.times_s, (times_s.min(), times_s.max())).tolist()
        part = slice(max(first - 2, 0), last + 2)
        return Trajectory(self.times_s[part], self.positions[part], self.rests_s[part], self.profile)

    def _mixes(self, readings: Ints, ages_s: Floats, shape: Shape) -> sparse.csr_array:
        times_s = self.times_s[readings]
        passed = self._during(moments_s := times_s[:, None] - ages_s).at(moments_s)
        rests_s = self.rests_s[readings, None]
        # A plate at rest stays there until its reading is over.
        at_rest = (rests_s > 0) & (ages_s <= rests_s)
        passed = np.where(at_rest[..., None], self.positions[readings, None], passed)
        # A read-back may lie a hair past the last cell.
        slices = cubic_footprints(np.clip(passed, 0, np.subtract(shape, 1)), shape).tocoo()
        size = (len(times_s), slices.shape[1])
        mixes = sparse.csr_array((slices.data, (slices.row // len(ages_s), slices.col)), size)
        mixes.data[np.abs(mixes.data) < _NEGLIGIBLE_SHARE * len(ages_s)] = 0
        mixes.eliminate_zeros()
        mixes.data /= np.repeat(mixes.sum(axis=1), np.diff(mixes.indptr))
        return mixes

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        stops = np.flatnonzero((self.rests_s[1:] > 0) & np.isfinite(self.rests_s[1:])) + 1
        start, move = self.positions[stops - 1], self.positions[stops] - self.positions[stops - 1]
        length = np.abs(move).max(axis=1, keepdims=True)
        to_go_s = self.profile.time_at(length, length) - self.profile.time_at(length * _SHARES_OF_A_MOVE, length)
        moving_s = (self.times_s - self.rests_s)[stops, None] - to_go_s
        moving = start[:, None] + _SHARES_OF_A_MOVE[:, None] * move[:, None]
        later = moving_s > self.times_s[stops - 1, None]
        times_s = np.r_[self.times_s, moving_s[later]]
        order = np.argsort(times_s, kind="stable")
        return times_s[order], np.vstack([self.positions, moving[later]])[order]
