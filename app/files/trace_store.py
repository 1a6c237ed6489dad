"""A scan's traces. The newest are in memory, and any others are read from its file when they are wanted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from maskraster.recon.stored_traces import HELD_BYTES

Loader = Callable[[list[int]], dict[int, np.ndarray]]


class TraceStore:
    """By the reading's number in its scan. One thread may add traces while others read."""

    def __init__(self, load: Loader | None = None) -> None:
        self._load, self._bytes = load, 0
        self._held: dict[int, np.ndarray] = {}
        self._oldest = 0

    def add(self, number: int, trace: np.ndarray) -> None:
        self._held[number] = trace
        self._bytes = max(self._bytes, trace.nbytes)

    def let_go(self, saved: int, load: Loader) -> None:
        """Forget the oldest of the first so many, which `load` can bring back, until the rest is small enough."""
        while len(self._held) * self._bytes > HELD_BYTES and self._oldest < saved:
            self._load = load
            self._held.pop(self._oldest, None)
            self._oldest += 1

    def __bool__(self) -> bool:
        return bool(self._held or self._load)

    def of(self, numbers: Sequence[int]) -> list[Any]:
        """None for a reading without a trace."""
        traces = [self._held.get(number) for number in numbers]
        missing = [number for number, trace in zip(numbers, traces, strict=True) if trace is None]
        loaded = self._load(missing) if self._load and missing else {}
        return [loaded.get(number, trace) for number, trace in zip(numbers, traces, strict=True)]
