"""Bench time, injected so that a simulation can run faster than the wall clock."""

import threading
import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since an arbitrary start. It never runs backwards."""

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        """Let bench time pass, ending early once `wake` is set."""


class WallClock:
    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        if seconds > 0:
            (wake.wait if wake else time.sleep)(seconds)
