"""What every detector that speaks lines of text does alike: its link, strict parsing, and getting back in step."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal

from maskraster.config.clock import Clock
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.link import Address, Link, LinkSettings

ENDINGS = {"LF": b"\n", "CR": b"\r", "CRLF": b"\r\n"}
Ending = Literal["LF", "CR", "CRLF"]
_NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})? *", re.ASCII)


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
    """A pattern found in its answer to *IDN?."""
    _info: DetectorInfo

    def __init__(self, settings: Any, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._link = _link_to(self.NAME, settings, self._reply_ending())
        self._command_ending = b"\n"

    def connect(self) -> DetectorInfo:
        self._link.open()
        try:
            self.resynchronise()
            began = self._clock.now()  # a trial reading shows what this link really takes
            self.arm()
            self.read()
            self._info = replace(self._info, reading_s=self._clock.now() - began)
        except BaseException:
            self._link.close()
            raise
        return self._info

    def close(self) -> None:
        self._link.close()

    def arm(self) -> None:  # noqa: B027 - only some instruments latch anything
        pass

    @abstractmethod
    def read(self) -> Sample: ...

    def resynchronise(self) -> None:
        self._link.discard()
        self._wake()
        self._info = self._configure(self._identify())
        # What was left to the front panel is now fixed, so that a restart or a turned knob can be undone.
        self._settings = self._settings.model_copy(update=self._info.settings)

    def _reply_ending(self) -> bytes:
        return b"\n"

    def _wake(self) -> None:  # noqa: B027 - most instruments answer without it
        """Whatever must be sent before the instrument answers on this link."""

    @abstractmethod
    def _configure(self, identity: str) -> DetectorInfo:
        """Apply the settings and read them back."""

    def _identify(self) -> str:
        """Replies come in order, so all before the identity is stale. A stale identity is caught by the second query."""
        self._send("*IDN?")
        identity = self._skip_to(self.IDENTITY, "*IDN?")
        self._send("*ESE?")
        self._skip_to(r"^ *\+?\d+ *$", "*ESE?")
        return identity.strip()

    def _skip_to(self, pattern: str, question: str) -> str:
        deadline, line = self._link.deadline(), ""
        try:
            while not (re.search(pattern, line) and line.isascii()):
                line = self._link.read_line(deadline)
        except ReplyError:
            if line.count(",") >= 3 and line.isascii() and line[0].isalpha() and question == "*IDN?":
                raise DeviceError(
                    f"The instrument taken for the {self._link.name} says it is {line!r}. "
                    "Correct the address or the driver."
                ) from None
            raise
        return line

    def _send(self, command: str) -> None:
        self._link.write(command.encode() + self._command_ending)

    def _ask(self, question: str) -> str:
        self._send(question)
        return self._link.read_line()

    def _numbers(self, reply: str, count: int, question: str, separator: str = ",") -> list[float]:
        fields = reply.split(separator)
        if len(fields) != count or not all(map(_NUMBER.fullmatch, fields)):
            raise self._link.garbled(reply, question)
        return [float(field) for field in fields]

    def _integer(self, reply: str, question: str, below: int = 65536) -> int:
        if not re.fullmatch(r" *\+?\d{1,5} *", reply, re.ASCII) or int(reply) >= below:
            raise self._link.garbled(reply, question)
        return int(reply)

    def _changed(self) -> ReplyError:
        return ReplyError(f"The {self._link.name} was restarted or its settings were changed. Leave its panel alone.")


def _link_to(name: str, settings: DetectorSettings, reply_ending: bytes) -> Link:
    if "::" in settings.address:
        from maskraster.drivers.visa_link import VisaLink

        return VisaLink(name, settings.address, settings, reply_ending, settings.visa_library)
    from maskraster.drivers.serial_link import serial_link

    return serial_link(name, settings.address, settings, reply_ending)
