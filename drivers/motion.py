"""A whole move on any stage: start it, wait with a deadline, and believe it only if the read-back agrees."""

import threading
from typing import Any

import numpy as np

from maskraster.config.clock import Clock
from maskraster.config.geometry import Point
from maskraster.drivers.errors import PositionLostError
from maskraster.drivers.stage import Stage, StageInfo

_LONGEST_SLEEP_S = 2.0
_FIRST_POLL_S, _SLOWEST_POLL_S = 0.01, 0.2
_GRACE_S = 5.0


def travel_time_s(info: StageInfo, distance_mm: Any, speed_mm_s: float | None = None) -> Any:
    """From rest to rest over this distance of the axis that goes furthest. An array gives an array."""
    speed = min(speed_mm_s or info.speed_mm_s, info.speed_mm_s)
    ramps_mm = np.minimum(distance_mm, speed**2 / info.acceleration_mm_s2)
    return 2 * np.sqrt(ramps_mm / info.acceleration_mm_s2) + (distance_mm - ramps_mm) / speed


def apart_mm(one: Point, other: Point) -> float:
    """The distance on the axis where it is larger."""
    return max(abs(one.x_mm - other.x_mm), abs(one.y_mm - other.y_mm))


def move(stage: Stage, info: StageInfo, target: Point, clock: Clock, wake: threading.Event | None = None) -> Point:
    """Go to the target and return the position read back. Setting `wake` makes it notice a halt at once."""
    distance_mm = apart_mm(stage.status().position, target)
    stage.start_move(target)
    return finish_move(stage, info, target, float(travel_time_s(info, distance_mm)), clock, wake)


def finish_move(
    stage: Stage, info: StageInfo, target: Point, expected_s: float, clock: Clock, wake: threading.Event | None = None
) -> Point:
    """Wait for a started move that should need `expected_s` more, and return the position read back."""
    now = clock.now()
    due, deadline = now + expected_s, now + 2 * expected_s + _GRACE_S
    poll_s, doubted = _FIRST_POLL_S, False
    clock.sleep(min(expected_s, _LONGEST_SLEEP_S), wake)
    while True:
        status = stage.status()
        if not status.referenced:
            raise PositionLostError("The stage has lost its position. Home it before going on.")
        if not status.moving:
            if apart_mm(status.position, target) <= info.tolerance_mm:
                return status.position
            if doubted:
                raise PositionLostError(
                    f"The stage stopped at {describe(status.position)} instead of {describe(target)}. "
                    "Look for an obstacle, then home it."
                )
            doubted = True  # one odd report may be a damaged digit, or a controller slow to start
        now = clock.now()
        if now > deadline:
            stage.halt()
            raise PositionLostError(
                f"The stage was still short of {describe(target)} {now - due:.0f} s after it was due, and was "
                "stopped. Look for an obstacle, then home it."
            )
        if now >= due:
            poll_s = min(2 * poll_s, _SLOWEST_POLL_S)
        if wake and wake.is_set():
            clock.sleep(poll_s)
        else:
            clock.sleep(min(max(due - now, poll_s), _LONGEST_SLEEP_S), wake)


def describe(point: Point) -> str:
    return f"X {point.x_mm:.3f} mm, Y {point.y_mm:.3f} mm"
