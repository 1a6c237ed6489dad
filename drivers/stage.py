"""What the engine needs of an XY stage."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from maskraster.config.geometry import Point


@dataclass(frozen=True)
class StageInfo:
    identity: str
    lowest: Point
    highest: Point
    """The corners of the travel."""
    speed_mm_s: float
    acceleration_mm_s2: float
    """Of each axis."""
    can_home: bool = True
    tolerance_mm: float = 0.01
    """How far from its target a finished move may read back."""
    report_interval_s: float | None = None
    """How often `status` may be asked during a move. None if it gives no usable position on the move."""
    settings: dict[str, Any] = field(default_factory=dict)
    """A snapshot of the controller, stored with each scan."""
    status_s: float = 0.0
    """How long `status` takes, the link's latency included. A sweep leaves this much time between two readings."""


@dataclass(frozen=True)
class StageStatus:
    position: Point
    moving: bool
    referenced: bool = True
    """Whether it has been homed and has not lost its position since."""
    ages_s: tuple[float, float] | None = None
    """How long before `status` returned X and Y were read. None stands for the middle of the call."""


class Stage(Protocol):
    """One thread calls these; `halt` alone may come from any thread. Faults are `DeviceError`s."""

    def connect(self) -> StageInfo:
        """Open, drain and identify. Nothing moves. It may be called again after `close`."""

    def close(self) -> None: ...

    def home(self) -> None:
        """Find the reference and return once at rest."""

    def start_move(self, target: Point, speed_mm_s: float | None = None) -> None:
        """Return once the controller has accepted the move. The speed caps each axis; None is the full speed."""

    def status(self) -> StageStatus:
        """Raises for a fault that the controller reports, and `HaltedError` after `halt`."""

    def halt(self) -> None:
        """Stop at once, ahead of any queue, and refuse moves until `resynchronise`. It never raises."""

    def resynchronise(self) -> None:
        """After a halt or fault: come to rest, drop stale replies and clear errors. It starts no move."""
