"""What every detector that speaks lines of text does alike: its link, strict parsing, and getting back in step."""

import math
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Literal

from maskraster.config.clock import Clock
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.link import NUMBER, Address, Link, LinkSettings

ENDINGS = {"LF": b"\n", "CR": b"\r", "CRLF": b"\r\n"}
Ending = Literal["LF", "CR", "CRLF"]
OVERLOAD = 9e37
"""SCPI instruments report an overload, or no value at all, as a number at least this large."""
POWERED_ON, KEY_PRESSED = 0x80, 0x40
_NUMBER = re.compile(f" *{NUMBER} *", re.ASCII)


class DetectorSettings(LinkSettings):
    address: Address
    """A VISA resource (GPIB0::8::INSTR, TCPIP::host::5025::SOCKET) or a serial port (COM3, /dev/ttyUSB0)."""
    rs232: bool | None = None
    """Whether the instrument's RS-232 port is the one in use. Needed only behind a network bridge."""
    visa_library: str = ""
    """Empty for the installed VISA library if there is one, or "@py" for the built-in pyvisa-py."""

    @property
    def on_rs232(self) -> bool:
        is_serial = "::" not in self.address or self.address.upper().startswith("ASRL")
        return is_serial if self.rs232 is None else self.rs232


class BaseDetector(ABC):
    NAME: ClassVar[str]
    Settings: ClassVar[type[DetectorSettings]]
    IDENTITY: ClassVar[str]
    """The form of its answer to *IDN?."""
    _info: DetectorInfo

    def __init__(self, settings: Any, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._link = link_to(self.NAME, settings, self._reply_ending())
        self._command_ending = ENDINGS[getattr(settings, "command_ending", "LF")]
        self._settled_at = -math.inf
        """When the output will have got over a change of settings. Connecting does not wait for it."""

    def connect(self) -> DetectorInfo:
        self._link.open()
        try:
            self._restore()
            # The quickest counts, so that one hiccup of the computer slows no scan. A meter's readings take long.
            reading_s = min(self._trial_reading_s() for _ in range(3 if self._info.poles else 1))
        except BaseException:
            self._link.close()
            raise
        self._info = replace(self._info, reading_s=reading_s)
        return self._info

    def close(self) -> None:
        with suppress(DeviceError):
            self._release()
        self._link.close()

    def arm(self) -> None:
        self._await_filter()
        self._clear_latches()

    @abstractmethod
    def read(self) -> Sample: ...

    def resynchronise(self) -> None:
        self._restore()
        self._await_filter()

    def _trial_reading_s(self) -> float:
        """What a reading really takes over this link."""
        self._clock.sleep(0)  # a simulated clock runs freely until someone waits
        began = self._clock.now()
        self._clear_latches()
        self.read()
        return self._clock.now() - began

    def _clear_latches(self) -> None:  # noqa: B027 - only some instruments latch anything
        pass

    def _await_filter(self) -> None:
        if (wait_s := self._settled_at - self._clock.now()) > 0:
            self._clock.sleep(wait_s)

    def _restore(self) -> None:
        self._link.discard()
        self._wake()
        self._info = self._configure(self._identify())
        # What was left to the front panel is now fixed, so that a restart or a turned knob can be undone.
        self._settings = self._settings.model_copy(update=self._info.settings)

    def _reply_ending(self) -> bytes:
        return ENDINGS[getattr(self._settings, "reply_ending", "LF")]

    def _wake(self) -> None:  # noqa: B027 - most instruments answer without it
        """Whatever must be sent before the instrument answers on this link."""

    @abstractmethod
    def _configure(self, identity: str) -> DetectorInfo:
        """Apply the settings and read them back."""

    def _release(self) -> None:  # noqa: B027 - most instruments never lock their panel
        """Hand the front panel back."""

    def _identify(self) -> str:
        self._send("*IDN?")
        identity = self._link.skip_to(self.IDENTITY, "*IDN?")
        self._send("*ESE?")  # in case that identity was itself a late reply
        self._link.skip_to(r"^ *\+?\d+ *$", "*ESE?")
        return identity

    def _require_undisturbed(self) -> None:
        """It also proves that the reading before it was no stray line: its reply is a whole number."""
        if self._integer(self._ask("*ESR?"), "*ESR?", 256) & (POWERED_ON | KEY_PRESSED):
            raise self._changed()

    def _send(self, command: str) -> None:
        self._link.write(command.encode() + self._command_ending)

    def _ask(self, question: str) -> str:
        self._send(question)
        return self._link.read_line()

    def _numbers(self, reply: str, count: int, question: str) -> list[float]:
        fields = reply.split(",")
        if len(fields) != count or not all(map(_NUMBER.fullmatch, fields)):
            raise self._link.garbled(reply, question)
        return [float(field) for field in fields]

    def _integer(self, reply: str, question: str, below: int = 65536) -> int:
        if not re.fullmatch(r" *\+?\d{1,5} *", reply, re.ASCII) or int(reply) >= below:
            raise self._link.garbled(reply, question)
        return int(reply)

    def _changed(self) -> ReplyError:
        return ReplyError(f"The {self._link.name} was restarted or its settings were changed. Leave its panel alone.")


def link_to(name: str, settings: DetectorSettings, reply_ending: bytes) -> Link:
    if "::" in settings.address:
        from maskraster.drivers.visa_link import VisaLink

        return VisaLink(name, settings.address, settings, reply_ending, settings.visa_library)
    from maskraster.drivers.serial_link import serial_link

    return serial_link(name, settings.address, settings, reply_ending)
