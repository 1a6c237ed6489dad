"""What the time-domain spectrometers do alike. Both average without pause, so a trace may hold an earlier mask."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Protocol
from urllib.parse import urlsplit

import numpy as np

from maskraster.config.clock import Clock
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import ReplyError

_FLAT_TOP = 3
"""Neither instrument reports overload. A pulse never has this many equal samples at its peak unless it is clipped."""


class ProgramLink(Protocol):
    def open(self) -> None: ...

    def close(self) -> None: ...


def url_of(scheme: str) -> Callable[[str], str]:
    """A check for a setting that names a host and a port."""

    def checked(address: str) -> str:
        parts = urlsplit(address := address.strip())
        if parts.scheme != scheme or not parts.hostname or not parts.port:
            raise ValueError(f"it should have the form {scheme}://host:port")
        return address

    return checked


class BaseSpectrometer(ABC):
    NAME: ClassVar[str]
    SPARE_SWEEPS: ClassVar[float]
    """How many sweeps a reading takes beyond those that it averages."""
    _link: ProgramLink

    def __init__(self, settings: Any, clock: Clock, unit: str) -> None:
        self._settings, self._clock, self._unit = settings, clock, unit
        self._wanted: dict[str, Any] = settings.model_dump(
            include={"averages", "begin_ps", "range_ps"}, exclude_none=True
        )
        """What the rig leaves out is added as it is first found, so that a later change can be undone."""
        self._sweep_s = 0.0
        self._ready_at: float | None = None
        self._delays_ps: np.ndarray | None = None

    def connect(self) -> DetectorInfo:
        self._link.open()
        try:
            self._ready_at = None
            self._restore()
        except BaseException:
            self._link.close()
            raise
        reading_s = self._average_s + self.SPARE_SWEEPS * self._sweep_s
        return DetectorInfo(self.NAME, self._unit, reading_s=reading_s, gives_traces=True, settings=dict(self._wanted))

    def close(self) -> None:
        self._link.close()

    def arm(self) -> None:
        """The sweep under way began before the mask was in place, so it must end before the average restarts."""
        self._ready_at = None
        self._clock.sleep(self._sweep_s)
        self._restart_average()
        self._ready_at = self._clock.now() + self._average_s

    def read(self) -> Sample:
        """The instrument is not asked before an average can be whole, so no stray message can end one early."""
        if self._ready_at is None:
            self.arm()
        assert self._ready_at is not None
        ready_at, self._ready_at = self._ready_at, None
        self._clock.sleep(ready_at - self._clock.now())
        return self._fetch()

    def resynchronise(self) -> None:
        """On a new connection, which has no old messages or subscriptions."""
        self.connect()

    @abstractmethod
    def _restore(self) -> None:
        """Apply `_wanted`, read it back, start the delay line and set `_sweep_s`."""

    @abstractmethod
    def _restart_average(self) -> None: ...

    @abstractmethod
    def _fetch(self) -> Sample:
        """Once the instrument itself says that the average is whole."""

    @property
    def _average_s(self) -> float:
        return self._wanted["averages"] * self._sweep_s

    def _await(self, finished: Callable[[], bool]) -> None:
        deadline = self._clock.now() + self._average_s + self._settings.reply_timeout_s
        while True:
            overdue = self._clock.now() > deadline
            if finished():
                return
            if overdue:
                raise ReplyError(f"{self.NAME} gave no finished average. Check that its measurement is running.")
            self._clock.sleep(self._sweep_s)

    def _sample(self, delays_ps: np.ndarray, trace: np.ndarray, unlocked: bool = False) -> Sample:
        """Refuses a trace whose time axis is not that of the first."""
        if not is_sound(delays_ps, trace):
            raise ReplyError(f"{self.NAME} sent a damaged trace.")
        first = self._delays_ps = delays_ps if self._delays_ps is None else self._delays_ps
        if first.shape != delays_ps.shape or np.abs(first - delays_ps).max() > 0.1 * (first[1] - first[0]):
            raise ReplyError(f"The time window has changed from {first[0]:g} to {first[-1]:g} ps. Set it back.")
        sizes = np.abs(trace)
        flat = np.convolve(sizes == sizes.max(), np.ones(_FLAT_TOP), "valid").max() == _FLAT_TOP
        return Sample(trace, bool(flat and sizes.any()), unlocked or not sizes.any(), first)


def is_sound(delays_ps: np.ndarray, trace: np.ndarray) -> bool:
    """Whether these are numbers of a believable size, on an axis that rises in even steps."""
    if trace.shape != delays_ps.shape or len(trace) <= _FLAT_TOP or not (np.abs([delays_ps, trace]) < 1e30).all():
        return False
    return bool(np.ptp(steps := np.diff(delays_ps)) < 0.1 * steps.mean())
