"""What the time-domain spectrometers have in common."""

from collections.abc import Callable
from urllib.parse import urlsplit

import numpy as np

from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import ReplyError

_FLAT_TOP = 3
"""Neither instrument reports overload. A pulse never has this many equal samples at its peak unless it is clipped."""


def url_of(scheme: str) -> Callable[[str], str]:
    """A check for a setting that names a host and a port."""

    def checked(address: str) -> str:
        parts = urlsplit(address := address.strip())
        if parts.scheme != scheme or not parts.hostname or not parts.port:
            raise ValueError(f"it should have the form {scheme}://host:port")
        return address

    return checked


class TraceChecker:
    """Turns traces into samples, and refuses one whose time axis is not that of the first."""

    def __init__(self, instrument: str) -> None:
        self._instrument = instrument
        self._delays_ps: np.ndarray | None = None

    def sample(self, delays_ps: np.ndarray, trace: np.ndarray, unlocked: bool = False) -> Sample:
        whole = trace.shape == delays_ps.shape and len(trace) > _FLAT_TOP and np.isfinite([delays_ps, trace]).all()
        if not whole or np.ptp(steps := np.diff(delays_ps)) >= 0.1 * steps.mean():
            raise ReplyError(f"{self._instrument} sent a damaged trace.")
        if self._delays_ps is None:
            self._delays_ps = delays_ps
        first = self._delays_ps
        if first.shape != delays_ps.shape or np.abs(first - delays_ps).max() > 0.1 * steps.mean():
            raise ReplyError(
                f"{self._instrument}'s time window has changed from {first[0]:g} to {first[-1]:g} ps. Set it back."
            )
        sizes = np.abs(trace)
        flat = np.convolve(sizes == sizes.max(), np.ones(_FLAT_TOP), "valid").max() == _FLAT_TOP
        return Sample(float(np.ptp(trace)), bool(flat and sizes.any()), unlocked or not sizes.any(), trace, first)
