"""Bench time for a simulation. It advances by events, so that a slow computer changes no reading."""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable

from maskraster.simulators.server import Server

_SLICE_S = 0.005
_IDLE_AFTER_S = 0.25
_CATCH_UP_S = 0.1


class SimulatedClock:
    """Sleeps and link traffic move it, and sleeps are paced to `speed` bench seconds for each real one.

    When nobody has slept for a while, as in a pause or with another program as the client, it runs freely at that
    speed. At infinite speed it never does.
    """

    def __init__(self, server: Server, speed: float) -> None:
        self.time = 0.0
        """For emulators, which already hold the server's lock. Everyone else calls `now`."""
        self._server, self.speed = server, speed
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._wall_at_zero = self._last_tick = time.monotonic()
        self._last_sleep = -math.inf
        self._free = False

    def now(self) -> float:
        with self._server.lock:
            self._server.pump()
            return self.time

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        self._last_sleep = time.monotonic()
        end = self.now() + seconds
        while self.time < end and not (wake and wake.is_set()):
            until = min(end, self.time + _SLICE_S * self.speed)
            if math.isfinite(self.speed):
                self._pace(until)
            with self._server.lock:
                self._server.pump()
                self._advance(until)

    def at(self, time_s: float, callback: Callable[[], None]) -> None:
        """Call back, under the server's lock, when bench time gets there."""
        heapq.heappush(self._events, (time_s, next(self._order), callback))

    def spend(self, seconds: float) -> None:
        """Count time that a link takes."""
        if not self._free:
            self._advance(self.time + seconds)

    def tick(self) -> None:
        wall = time.monotonic()
        self._free = math.isfinite(self.speed) and wall - self._last_sleep > _IDLE_AFTER_S
        if self._free:
            self._advance(self.time + (wall - self._last_tick) * self.speed)
        self._last_tick = wall

    def _pace(self, until: float) -> None:
        wall = self._last_sleep = time.monotonic()
        lead_s = self._wall_at_zero + self.time / self.speed - wall
        if not -_CATCH_UP_S < lead_s < _CATCH_UP_S + 1 / self.speed:  # after a stall or a pause, do not race
            self._wall_at_zero -= lead_s
        time.sleep(min(max(0.0, self._wall_at_zero + until / self.speed - wall), 4 * _SLICE_S))

    def _advance(self, until: float) -> None:
        while self._events and self._events[0][0] <= until:
            due, _, callback = heapq.heappop(self._events)
            self.time = max(self.time, due)
            callback()
        self.time = max(self.time, until)
