"""What every stage driver does alike: the halt latch, the range check, and knowing whether the position holds."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, PositiveFloat

from maskraster.config.clock import Clock
from maskraster.config.geometry import Point
from maskraster.drivers.errors import DeviceError, HaltedError, PositionLostError, ReplyError
from maskraster.drivers.link import Address, Link, LinkSettings
from maskraster.drivers.motion import describe
from maskraster.drivers.serial_link import serial_link
from maskraster.drivers.stage import StageInfo, StageStatus

_POLL_S = 0.2
_BRAKING_TIMEOUT_S = 20.0


def _not_visa(address: str) -> str:
    if "::" in address and not address.startswith("socket://"):
        raise ValueError("a stage needs a serial port (COM3, /dev/ttyUSB0) or socket://host:port, not a VISA name")
    return address


StageAddress = Annotated[Address, AfterValidator(_not_visa)]


class StageSettings(LinkSettings):
    address: StageAddress
    """A serial port (COM3, /dev/ttyUSB0) or a network port (socket://host:port)."""
    speed_mm_s: PositiveFloat | None = None
    """The top speed of each axis. Left out, the controller's own."""
    home_switches: bool = True
    """Whether the stage can find its own reference. Without switches, the origin is set by hand."""
    lowest_mm: Point | None = None
    """The lowest X and Y allowed, where that is less travel than the controller's own limits give."""
    highest_mm: Point | None = None
    """The highest X and Y allowed."""
    tolerance_mm: PositiveFloat = 0.01
    """How far from its target a finished move may read back."""
    report_interval_s: PositiveFloat = 0.05
    """How often the position may be asked during a sweep."""
    homing_timeout_s: PositiveFloat = 180.0
    """How long homing may take."""


class Report(NamedTuple):
    position: Point
    moving: bool
    asked_s: tuple[float, float]
    """When X and Y were asked for. A query arrives at once: it is the reply that waits in a USB adapter."""


class BaseStage(ABC):
    """A `Stage` made of a controller's own commands, which a subclass gives from `_identify` to `_recover`."""

    NAME: ClassVar[str]
    Settings: ClassVar[type[StageSettings]]
    _info: StageInfo

    def __init__(self, settings: Any, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        addresses = [settings.address, *filter(None, [getattr(settings, "y_address", None)])]
        self._links = [serial_link(self.NAME, address, settings) for address in addresses]
        self._borrows_its_link = False
        self._halted = threading.Event()
        self._starting = threading.RLock()
        self._homing = False
        self._referenced: bool | None = None
        """None until the first connection has shown whether the controller is homed."""
        self._position: Point | None = None
        self._target: Point | None = None
        self._unconfirmed_since: dict[str, float] = {}

    def connect(self) -> StageInfo:
        self._halted.clear()
        self._target = None
        try:
            for link in () if self._borrows_its_link else self._links:
                link.open()
            self._info = self._narrowed(self._identify())
            if self._referenced is None:
                self._referenced = not self._info.can_home or self._is_homed()
        except BaseException:
            self.close()
            raise
        return self._info

    def close(self) -> None:
        for link in () if self._borrows_its_link else self._links:
            link.close()

    def adjust(self, settings: Any) -> StageInfo:
        """Take other values of `STAGE_ADJUSTMENTS`. The links stay open, so the stage stays homed."""
        self._settings = settings
        self._info = self._narrowed(self._identify())
        return self._info

    def home(self) -> None:
        """Without home switches nothing moves, and the present position is accepted."""
        self._refuse_if_halted()
        self._referenced, self._unconfirmed_since = False, {}
        if self._info.can_home:
            self._homing = True
            try:
                self._home()
            except BaseException:
                self._send_stop()
                raise
            finally:
                self._homing = False
        else:
            self._accept_position()
        self._referenced, self._position = True, None

    def start_move(self, target: Point, speed_mm_s: float | None = None) -> None:
        self._refuse_if_halted()
        if not self._referenced:
            raise PositionLostError(f"The {self.NAME} does not know its position. Home it first.")
        for axis, value, lowest, highest in zip("XY", target, self._info.lowest, self._info.highest, strict=True):
            if not lowest <= value <= highest:
                raise DeviceError(
                    f"The move to {describe(target)} is refused: {axis} travels from {lowest:g} to {highest:g} mm. "
                    "Check the rig's origin and the sense of its axes."
                )
        self._target, self._unconfirmed_since = target, {}
        try:
            self._start_move(target, min(speed_mm_s or self._info.speed_mm_s, self._info.speed_mm_s))
        except ReplyError:
            self._refuse_if_halted()  # a stop that overtakes the command can leave it unanswered
            raise

    def status(self) -> StageStatus:
        self._refuse_if_halted()
        position, moving, (x_asked_s, y_asked_s) = self._status()
        self._refuse_if_halted()
        before, self._position = self._position, position
        zeroed = before and any(map(_was_zeroed, before, position, self._target or before, strict=True))
        if self._referenced and zeroed and not moving:
            raise self._lost("suddenly counts from zero, as after a restart")
        now = self._clock.now()
        return StageStatus(position, moving, bool(self._referenced), (now - x_asked_s, now - y_asked_s))

    def halt(self) -> None:
        with self._starting:
            self._halted.set()
            self._send_stop()

    def resynchronise(self) -> None:
        self._halted.clear()
        self._recover()

    @abstractmethod
    def _identify(self) -> StageInfo:
        """Bring a newly opened controller to rest and to a known state, and describe it."""

    def _is_homed(self) -> bool:
        """Whether a controller that this driver has never homed vouches for its own position."""
        return False

    def _accept_position(self) -> None:  # noqa: B027 - a controller that has no notion of a reference needs nothing
        """Make the controller take moves from where it stands."""

    @abstractmethod
    def _home(self) -> None: ...

    @abstractmethod
    def _start_move(self, target: Point, speed_mm_s: float) -> None: ...

    @abstractmethod
    def _status(self) -> Report: ...

    @abstractmethod
    def _stop_bytes(self, link: Link) -> bytes:
        """What stops every axis on this link without needing a reply."""

    @abstractmethod
    def _recover(self) -> None:
        """Stop, drop stale replies, clear errors, and note whether the position was lost meanwhile."""

    def _send_stop(self) -> None:
        for link in self._links:
            with suppress(DeviceError):
                link.write(self._stop_bytes(link))

    def _send_motion(self, link: Link, data: bytes) -> None:
        """Write a command that starts motion, so that a halt always either forestalls or follows it."""
        with self._starting:
            self._refuse_if_halted()
            link.write(data)
            if self._halted.is_set():  # by a signal handler on this very thread
                self._send_stop()

    def _await_homing(self, done: Callable[[], bool]) -> None:
        deadline = self._clock.now() + self._settings.homing_timeout_s
        while True:
            self._clock.sleep(_POLL_S, self._halted)
            self._refuse_if_halted()
            if done():
                return
            if self._clock.now() > deadline:
                raise self._lost(f"did not finish homing in {self._settings.homing_timeout_s:g} s")

    def _await_rest(self, moving: Callable[[], bool]) -> None:
        deadline = self._clock.now() + _BRAKING_TIMEOUT_S
        while moving():
            if self._clock.now() > deadline:
                raise DeviceError(f"The {self.NAME} does not come to rest. Switch it off and look for the cause.")
            self._clock.sleep(_POLL_S)

    def _await_confirmation(self, what: str, at_rest_unconfirmed: bool) -> None:
        """Call with each report. A stage that has rested for a second will never send its end-of-move message."""
        if not at_rest_unconfirmed:
            self._unconfirmed_since.pop(what, None)
        elif (now := self._clock.now()) - self._unconfirmed_since.setdefault(what, now) > 1.0:
            raise ReplyError(f"The {self.NAME} never confirmed the end of a move. Check the cable.")

    def _distrust(self) -> None:
        """What happened before the first connection is no loss: there was no position to keep."""
        if self._referenced:
            self._referenced = False

    def _lost(self, what: str) -> PositionLostError:
        self._distrust()
        return PositionLostError(f"The {self.NAME} {what}. Check that the stage is free to move, then home it.")

    def _refuse_if_halted(self) -> None:
        if self._halted.is_set():
            raise HaltedError("The stage was halted.")

    def _narrowed(self, info: StageInfo) -> StageInfo:
        """The controller's own figures, within what the rig's settings allow."""
        settings = self._settings
        return replace(
            info,
            lowest=Point(*map(max, info.lowest, settings.lowest_mm or info.lowest, strict=True)),
            highest=Point(*map(min, info.highest, settings.highest_mm or info.highest, strict=True)),
            speed_mm_s=min(info.speed_mm_s, settings.speed_mm_s or info.speed_mm_s),
            can_home=info.can_home and settings.home_switches,
            tolerance_mm=max(info.tolerance_mm, settings.tolerance_mm),
            report_interval_s=settings.report_interval_s,
        )


def _was_zeroed(before_mm: float, now_mm: float, target_mm: float) -> bool:
    """Where a controller has no flag for it, this is the only sign of a restart."""
    return now_mm == 0 and min(abs(before_mm), abs(target_mm)) > 0.05
