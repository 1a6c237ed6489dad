"""What the engine needs of a detector."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np


@dataclass(frozen=True)
class DetectorInfo:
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
    """Whether each sample holds a whole trace."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Its state as read back, as keys of the driver's own settings: resuming connects with them to restore it."""


@dataclass(frozen=True)
class Sample:
    value: float
    """For a trace, its peak to peak: fit for a meter, not for reconstruction."""
    overloaded: bool = False
    unlocked: bool = False
    """The reference was lost."""
    trace: np.ndarray | None = None
    delays_ps: np.ndarray | None = None
    """The trace's time axis."""
    quadrature: float | None = None
    """A lock-in's Y, as a check on its phase."""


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
