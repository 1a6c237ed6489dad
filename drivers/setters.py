"""What carries out a rig's further setting: a SCPI command, one more axis of a stage, or a Python function."""

import math
import threading
from collections.abc import Callable
from typing import Any, Protocol, Self

from pydantic import PositiveInt, model_validator

from maskraster.config.clock import Clock
from maskraster.config.geometry import Point
from maskraster.drivers.axis_stage import AxisStage
from maskraster.drivers.base_detector import ENDINGS, POWERED_ON, DetectorSettings, Ending, link_to
from maskraster.drivers.errors import DeviceError, PositionLostError
from maskraster.drivers.link import NUMBER
from maskraster.drivers.motion import move
from maskraster.drivers.scpi import Command

_REFUSED = 0x3C
"""The bits of *ESR? for a bad command, value or query, and for a fault of the instrument."""


class Setter(Protocol):
    """One thread calls these. Faults are `DeviceError`s."""

    def connect(self) -> str:
        """Open and identify, changing nothing. It may be called again, to get back in step after a fault."""

    def close(self) -> None: ...

    def apply(self, value: float) -> None: ...

    def read(self) -> float | None:
        """None if there is no read-back, and NaN if the instrument was restarted since `apply`."""


class ScpiSetter:
    class Settings(DetectorSettings):
        command: Command
        """It must hold {value}, as in FREQ {value}, and get no reply."""
        read_back: Command | None = None
        """A query that gives the actual value, such as FREQ? or KRDG? A."""
        field: PositiveInt = 1
        """Which of the reply's comma-separated numbers that is."""
        scale: float = 1.0
        """The instrument's number for 1 in the setting's unit, such as 1e9 for GHz where it counts in Hz."""
        identity: str = ""
        """Text that its answer to *IDN? must hold."""
        ieee488: bool = True
        """Whether it knows *IDN? and *ESR?. Without them, a refused command and a restart go unnoticed."""
        command_ending: Ending = "LF"
        reply_ending: Ending = "LF"

        @model_validator(mode="after")
        def _takes_a_value(self) -> Self:
            if "{value}" not in self.command or not self.scale:
                raise ValueError("its command should hold {value}, and its scale cannot be 0")
            return self

    def __init__(self, name: str, settings: Settings) -> None:
        self._settings = settings
        self._restarted: bool | None = None
        """Since the last `apply`. None before the first."""
        self._link = link_to(f"instrument for {name}", settings, ENDINGS[settings.reply_ending])

    def connect(self) -> str:
        self._link.open()
        self._link.discard()
        if not self._settings.ieee488:
            return f"An instrument that takes {self._settings.command}"
        self._link.write(self._line("*IDN?"))
        identity = self._link.skip_to(r"[A-Za-z]{2}.*", "*IDN?")
        if self._settings.identity not in identity:
            raise DeviceError(f"The {self._link.name} is {identity}, not {self._settings.identity}. Check the address.")
        return identity

    def close(self) -> None:
        self._link.close()

    def apply(self, value: float) -> None:
        command = self._settings.command.replace("{value}", f"{value * self._settings.scale:.12g}")
        self._events()  # those from before say nothing about this command
        self._link.write(self._line(command))
        if (events := self._events()) & _REFUSED:
            raise DeviceError(f"The {self._link.name} refused {command!r}. Check the rig's command and limits.")
        self._restarted = bool(events & POWERED_ON)

    def read(self) -> float | None:
        settings, value = self._settings, None
        if settings.read_back:
            fields = self._ask(settings.read_back, rf"{NUMBER}(?: *, *{NUMBER}){{{settings.field - 1},}}").split(",")
            value = float(fields[settings.field - 1]) / settings.scale
        # The reply is a whole number, so it also shows that the read-back was no stray line.
        if self._events() & POWERED_ON and self._restarted is not None:
            self._restarted = True
        return math.nan if self._restarted else value

    def _events(self) -> int:
        return int(self._ask("*ESR?", r"\+?\d{1,3}")) if self._settings.ieee488 else 0

    def _ask(self, question: str, form: str) -> str:
        self._link.require_quiet()
        return self._link.ask(self._line(question), form)

    def _line(self, command: str) -> bytes:
        return command.encode() + ENDINGS[self._settings.command_ending]


class AxisSetter:
    """Its value is the axis's position in millimetres."""

    def __init__(self, axis: AxisStage, clock: Clock) -> None:
        self.axis, self._clock = axis, clock
        self.halted = threading.Event()
        self.lost = False
        """Whether a move ended elsewhere than it should, which its controller may not have noticed."""

    def connect(self) -> str:
        self.halted.clear()
        self._info = self.axis.connect()
        return self._info.identity

    def close(self) -> None:
        self.axis.close()

    def halt(self) -> None:
        """Any thread may call it. It holds until `connect`."""
        self.halted.set()
        self.axis.halt()

    @property
    def travel_mm(self) -> tuple[float, float]:
        return self._info.lowest.x_mm, self._info.highest.x_mm

    @property
    def needs_homing(self) -> bool:
        return self.lost or not self.axis.status().referenced

    def home(self) -> None:
        self.axis.home()
        self.lost = False

    def apply(self, value: float) -> None:
        try:
            move(self.axis, self._info, Point(value, value), self._clock, self.halted)
        except PositionLostError:
            self.lost = True
            raise

    def read(self) -> float:
        status = self.axis.status()
        return status.position.x_mm if status.referenced else math.nan


class FunctionSetter:
    def __init__(self, name: str, apply: Callable[[float], object], read: Callable[[], Any] | None = None) -> None:
        self._name, self._apply, self._read = name, apply, read

    def connect(self) -> str:
        return f"The Python function {getattr(self._apply, '__name__', '')}".strip()

    def close(self) -> None:
        pass

    def apply(self, value: float) -> None:
        self._called(lambda: self._apply(value))

    def read(self) -> float | None:
        if not (read := self._read):
            return None
        if not math.isfinite(value := self._called(lambda: float(read()))):
            raise DeviceError(f"The function that reads {self._name} gave {value}. Check its instrument.")
        return value

    def _called[T](self, function: Callable[[], T]) -> T:
        try:
            return function()
        except DeviceError:
            raise
        except Exception as error:  # a lab's own code may fail in any way
            raise DeviceError(f"The function for {self._name} failed: {type(error).__name__}: {error}") from error
