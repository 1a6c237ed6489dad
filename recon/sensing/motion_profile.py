"""How far a stage has come during one move."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from maskraster.recon.arrays import Floats


@dataclass(frozen=True)
class MotionProfile:
    """Constant acceleration up to a top speed, and the same in reverse. Lengths are cells, times seconds."""

    speed: float
    acceleration: float

    @property
    def ramp(self) -> float:
        """The distance to reach the top speed."""
        return self.speed**2 / (2 * self.acceleration)

    def time_at(self, covered: ArrayLike, length: ArrayLike) -> Floats:
        """When a move of this length has covered so much of it."""
        covered, length = np.asarray(covered, float), np.asarray(length, float)
        from_nearer_end = self._run_up(np.minimum(covered, length - covered))
        return np.where(2 * covered <= length, from_nearer_end, 2 * self._run_up(length / 2) - from_nearer_end)

    def _run_up(self, distance: Floats) -> Floats:
        ramped = np.clip(distance, 0, self.ramp)
        return np.sqrt(2 * ramped / self.acceleration) + np.maximum(distance - ramped, 0) / self.speed
