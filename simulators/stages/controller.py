"""What emulated stage controllers share: their axes, their travel, and mishaps in mid-move."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from maskraster.simulators.axis import Axis
from maskraster.simulators.bench import Bench
from maskraster.simulators.emulator import Emulator
from maskraster.simulators.faults import LINK_FAULTS, MOTION_FAULTS, Fault

_OVERTRAVEL_MM = 1.0


class Controller(Emulator):
    FAULTS = LINK_FAULTS | MOTION_FAULTS
    unnoticed = frozenset({Fault.LOST_STEPS})
    """The faults that this controller cannot see."""

    def __init__(self, settings: Mapping[str, Any], bench: Bench, carries: Sequence[int] = (0, 1)) -> None:
        """`carries` says which of X (0) and Y (1) this controller drives."""
        super().__init__(settings, bench)
        self.carries, self.mechanics = carries, bench.simulation.mechanics
        self.axes = [bench.axes[index] for index in carries]
        self.limits_mm = [self._limits(axis) for axis in self.axes]
        for axis, (lowest, highest) in zip(self.axes, self.limits_mm, strict=True):
            axis.ends_mm = (lowest - _OVERTRAVEL_MM, highest + _OVERTRAVEL_MM)
        self._mishaps: deque[Fault] = deque()

    @abstractmethod
    def trip(self, axis: Axis, fault: Fault) -> None:
        """React as the real controller does to a stall or a limit switch on this moving axis."""

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        if fault in MOTION_FAULTS:
            self._mishaps.append(fault)
            self.started()
        else:
            super().inject(fault, duration_s)

    def started(self) -> None:
        """Call after starting a move, so that a waiting mishap can strike halfway."""
        if self._mishaps and self.moving:
            self.when((self.clock.time + self.rests_at_s) / 2, self._strike)

    @property
    def moving(self) -> bool:
        return self.clock.time < self.rests_at_s

    @property
    def rests_at_s(self) -> float:
        return max(axis.rests_at_s for axis in self.axes) if self.axes else 0.0

    def _strike(self) -> None:
        if not (self._mishaps and self.moving):
            return
        fault, axis = self._mishaps.popleft(), max(self.axes, key=lambda axis: abs(axis.speed_mm_s))
        if fault in self.unnoticed:
            axis.slip(-math.copysign(self._rng.uniform(0.7, 1.5) * self.bench.pitch_mm, axis.speed_mm_s))
        else:
            self.trip(axis, fault)

    def _limits(self, axis: Axis) -> tuple[float, float]:
        """From zero upwards, or about zero if the scan needs that."""
        travel = self._travel_mm(axis)
        if not self.bench.has_switches:
            return axis.count_mm - travel, axis.count_mm + travel
        if axis.needed_mm[0] >= 0:
            return 0.0, travel
        return (-travel / 2, travel / 2) if self.mechanics.travel_mm else (-travel, travel)

    def _travel_mm(self, axis: Axis) -> float:
        return self.mechanics.travel_mm or max(200.0, 50 * math.ceil(max(map(abs, axis.needed_mm)) / 50 + 0.1))
