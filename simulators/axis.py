"""One axis of the stage, with its past, so that an earlier moment can be looked up."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from maskraster.simulators.clock import SimulatedClock

_MOST_PIECES = 100_000
"""Four make a move. Beyond this the older half is forgotten."""


class _Piece(NamedTuple):
    """Motion one way at constant acceleration, until the next piece starts."""

    start_s: float
    count_mm: float
    speed: float
    acceleration: float
    slip_mm: float
    """Where the motor really is, minus where the controller counts it."""
    carriage_mm: float


class Axis:
    """Positions are in the frame of a freshly homed controller; `count_mm` is what the controller believes."""

    def __init__(self, clock: SimulatedClock, start_mm: float, needed_mm: tuple[float, float], play_mm: float) -> None:
        self.needed_mm = needed_mm
        """The range that the scan uses."""
        self.ends_mm = (-math.inf, math.inf)
        """The hard stops."""
        self._clock, self._play_mm = clock, play_mm
        self._pieces = [_Piece(-1e9, start_mm, 0.0, 0.0, 0.0, start_mm)]
        self._starts = [self._pieces[0].start_s]

    @property
    def rests_at_s(self) -> float:
        return self._starts[-1]

    @property
    def moving(self) -> bool:
        return self._clock.time < self.rests_at_s

    @property
    def goal_mm(self) -> float:
        return self._pieces[-1].count_mm

    @property
    def slip_mm(self) -> float:
        return self._pieces[-1].slip_mm

    @property
    def count_mm(self) -> float:
        return self._state(self._clock.time).count_mm

    @property
    def speed_mm_s(self) -> float:
        return self._state(self._clock.time).speed

    def carriage_mm(self, time_s: float) -> float:
        return self._state(time_s).carriage_mm

    def changes(self, after_s: float, before_s: float) -> list[float]:
        """The moments between these two at which the acceleration changed."""
        return self._starts[bisect_right(self._starts, after_s) : bisect_left(self._starts, before_s)]

    def move(self, target_mm: float, speed: float, acceleration: float, start_s: float = 0.0) -> None:
        """From rest to rest, once the motion already under way has ended."""
        start_s = max(start_s, self._clock.time, self.rests_at_s)
        distance = abs(target_mm - self.goal_mm)
        if not distance:
            return
        sign = math.copysign(1, target_mm - self.goal_mm)
        speed = min(speed, math.sqrt(distance * acceleration))
        ramp_s = speed / acceleration
        braking_s = start_s + max(ramp_s, distance / speed)
        self._add(start_s, speed=0.0, acceleration=sign * acceleration)
        self._add(start_s + ramp_s, acceleration=0.0)
        self._add(braking_s, acceleration=-sign * acceleration)
        self._add(braking_s + ramp_s, count_mm=target_mm, speed=0.0, acceleration=0.0)

    def stop(self, deceleration: float = math.inf) -> None:
        if self.moving:
            now, speed = self._clock.time, self.speed_mm_s
            self._forget_future()
            if ramp_s := abs(speed) / deceleration:
                self._add(now, acceleration=-speed / ramp_s)
            self._add(now + ramp_s, speed=0.0, acceleration=0.0)

    def recount(self, count_mm: float) -> None:
        """Stop dead, and call this place `count_mm` from now on."""
        self.stop()
        self._add(self._clock.time, count_mm=count_mm, slip_mm=self.slip_mm + self.goal_mm - count_mm)

    def find_reference(self) -> None:
        """Count rightly again."""
        self.recount(self.count_mm + self.slip_mm)

    def slip(self, distance_mm: float) -> None:
        """Shift the motor while the controller's count and the planned motion stay as they are."""
        now = self._clock.time
        future = self._pieces[bisect_right(self._starts, now) :]
        self._forget_future()
        self._add(now, slip_mm=self.slip_mm + distance_mm)
        for piece in future:
            self._add(piece.start_s, count_mm=piece.count_mm, speed=piece.speed, acceleration=piece.acceleration)

    def _forget_future(self) -> None:
        keep = bisect_right(self._starts, self._clock.time)
        del self._pieces[keep:], self._starts[keep:]

    def _add(self, start_s: float, **changes: float) -> None:
        self._pieces.append(self._state(start_s)._replace(**changes))
        self._starts.append(start_s)
        if len(self._pieces) > _MOST_PIECES:
            del self._pieces[1 : _MOST_PIECES // 2], self._starts[1 : _MOST_PIECES // 2]

    def _state(self, time_s: float) -> _Piece:
        start_s, count, speed, acceleration, slip, carriage = self._pieces[bisect_right(self._starts, time_s) - 1]
        elapsed = time_s - start_s
        count += (speed + acceleration * elapsed / 2) * elapsed
        motor = min(max(count + slip, self.ends_mm[0]), self.ends_mm[1])
        carriage = min(max(carriage, motor - self._play_mm / 2), motor + self._play_mm / 2)
        return _Piece(time_s, count, speed + acceleration * elapsed, acceleration, slip, carriage)
