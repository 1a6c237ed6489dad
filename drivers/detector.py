"""What the engine needs of a detector."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np


class OutputFilter(NamedTuple):
    """One setting of a lock-in's filter, with the fields of `DetectorInfo` that it changes."""

    time_constant_s: float
    poles: int
    settling_s: float


@dataclass(frozen=True)
class DetectorInfo:
    """What a detector says of itself and of its readings, once, on connecting."""

    identity: str
    unit: str = "V"
    settling_s: float = 0.0
    """The wait after a step of the input until the output has followed it."""
    reading_s: float = 0.0
    """How long `arm` and `read` take together, the link's latency included."""
    time_constant_s: float = 0.0
    poles: int = 0
    """The output filter as equal RC stages, 6 dB per octave each. 0 if it has no memory."""
    full_scale: float | None = None
    gives_traces: bool = False
    """Whether each sample holds a whole trace, on an axis of delays."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its state as read back, as keys of the driver's own settings: resuming connects with them to restore it."""
    is_complex: bool = False
    """Whether each sample is X + iY."""
    free_filters: tuple[OutputFilter, ...] = ()
    """Those that the program may choose from. A detector that offers any has `set_filter(time_constant_s, poles)`,
    which returns its new description, and puts the filter back on `close`."""


@dataclass(frozen=True)
class Sample:
    value: float | complex | np.ndarray
    """As `DetectorInfo` describes it: a real number, X + iY, or a trace."""
    overloaded: bool = False
    unlocked: bool = False
    """The reference was lost."""
    axis: np.ndarray | None = None
    """A trace's delays in ps. Spectrometers tell them only together with a trace."""

    @property
    def level(self) -> float:
        """One number for a meter: X, or a trace's peak to peak."""
        return float(np.ptp(self.value) if np.ndim(self.value) else self.value.real)


class Detector(Protocol):
    """One thread calls these. Faults are `DeviceError`s."""

    def connect(self) -> DetectorInfo:
        """Open, drain, identify, apply the settings and read them back. It may be called again after `close`."""

    def close(self) -> None: ...

    def arm(self) -> None:
        """Forget what came before: clear latched flags, restart an average. Called once the mask is in place."""

    def read(self) -> Sample:
        """A fresh reading, flagged for whatever went wrong since `arm` or the last `read`."""

    def resynchronise(self) -> None:
        """After a fault: drop stale replies, so that none can answer the next query, and restore the settings."""
