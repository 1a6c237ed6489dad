"""Integrating instruments that speak SCPI: three voltmeters, and one that is whatever the rig file describes."""

import re
from functools import partial
from typing import ClassVar

from maskraster.simulators.detectors.instrument import BAD_COMMAND, BAD_VALUE, Instrument
from maskraster.simulators.faults import Fault

_OVERLOAD = 9.9e37
_RANGES_V = (0.1, 1.0, 10.0, 100.0, 1000.0)
_ERRORS = {
    -113: "Undefined header",
    -213: "Init ignored",
    -222: "Data out of range",
    -410: "Query INTERRUPTED",
    550: "Command not allowed in local",
}


def _short_form(word: str) -> str:
    """SCPI's rule: the first four letters, or three if the fourth is a vowel."""
    return word if len(word) <= 4 else word[: 3 if word[3] in "AEIOU" else 4]


class VoltmeterEmulator(Instrument):
    FRAME = re.compile(rb"\x03|[^\r\n]*(?:\r\n?|\n)")
    RANGE = ("range_v", 10.0)
    BAUD = 9600
    CYCLES: ClassVar[tuple[float, ...]] = (0.02, 0.2, 1.0, 10.0, 100.0)

    def power_on(self) -> None:
        super().power_on()
        self._errors: list[int] = []
        self._remote = self._measuring = False

    def restore_defaults(self) -> None:
        self.panel: dict[str, float] = {"VOLT:RANG": 10.0, "VOLT:NPLC": 10.0, "SAMP:COUN": 1, "VOLT:RANG:AUTO": 1}
        self._words = {"TRIG:SOUR": "IMM", "FORM:DATA": "ASC", "FORM:ELEM": "ALL", "INIT:CONT": "ON"}

    def clear_status(self) -> None:
        super().clear_status()
        self._errors = []

    def unsolicited(self) -> None:
        self.send(f"{0.1 * self.panel['VOLT:RANG']:+.8E}{self.reply_ending}")

    def handle(self, frame: bytes) -> None:
        if self._measuring:
            self.cancel_pending()
            self._measuring = False
            if frame != b"\x03":
                self._fail(-410)
        replies, path = [], ""
        for text in filter(str.strip, frame.decode("latin-1").upper().strip("\x03").split(";")):
            header, _, argument = text.strip().partition(" ")
            try:
                if header.startswith("*"):
                    replies.append(self.common(header))
                    continue
                header = header[1:] if header.startswith(":") else path + header
                path = header[: header.rfind(":") + 1]
                words = [_short_form(word) for word in header.removesuffix("?").split(":")]
                name = ":".join(word for word in words if word not in ("SENS", "DC"))
                replies.append(
                    self._query(name, argument) if header.endswith("?") else self._set(name, argument.strip())
                )
            except KeyError:
                self._fail(-113)
            except ValueError:
                self._fail(-222)
        if answers := [reply for reply in replies if reply is not None]:
            self.send(";".join(answers) + self.reply_ending)

    def _query(self, name: str, argument: str) -> str | None:
        if name == "SYST:ERR":
            code = self._errors.pop(0) if self._errors else 0
            return f'{code:+},"{_ERRORS.get(code, "No error")}"'
        if name in ("READ", "MEAS:VOLT"):
            if name != "READ":
                self._set("CONF:VOLT", argument)
            self._measure()
            return None
        if name in ("FUNC", "CONF"):
            return '"VOLT"'
        return self._words[name] if name in self._words else f"{self.panel[name]:+.8E}"

    def _set(self, name: str, argument: str) -> str | None:
        if name == "CONF:VOLT":
            self.panel |= {"VOLT:NPLC": 10.0, "SAMP:COUN": 1}
            self._words["INIT:CONT"] = "OFF"
            if argument:
                self._set("VOLT:RANG", argument.partition(",")[0])
        elif name == "VOLT:RANG":
            self.panel[name] = min(volts for volts in _RANGES_V if volts >= float(argument))
        elif name == "VOLT:NPLC":
            self.panel[name] = self._cycles(float(argument))
        elif name == "SAMP:COUN":
            if not 1 <= float(argument) <= 512:
                raise ValueError(argument)
            self.panel[name] = int(float(argument))
        elif name == "VOLT:RANG:AUTO":
            self.panel[name] = argument in ("1", "ON")
        elif name in ("SYST:REM", "SYST:LOC"):
            self._remote = name == "SYST:REM"
        elif name in self._words:
            self._words[name] = argument
        elif name != "FUNC":
            raise KeyError(name)
        return None

    def _cycles(self, wanted: float) -> float:
        return min(cycles for cycles in self.CYCLES if cycles >= wanted)

    def _measure(self) -> None:
        if refusal := self._refusal():
            self._fail(refusal)
            return
        self._measuring = True
        values: list[str] = []
        aperture_s, count = self.panel["VOLT:NPLC"] / self.settings.get("mains_hz", 50), int(self.panel["SAMP:COUN"])
        for index in range(count):  # each conversion follows one of the zero
            self.when(self.clock.time + 2 * aperture_s * (index + 1), partial(self._convert, aperture_s, values, count))

    def _convert(self, aperture_s: float, values: list[str], count: int) -> None:
        volts = self.receiver.averaged(aperture_s)
        if self.suffers(Fault.OVERLOAD) or abs(volts) > 1.2 * self.panel["VOLT:RANG"]:
            volts = _OVERLOAD if volts > 0 else -_OVERLOAD
            self.events |= 0x08
        values.append(self._format(volts))
        if len(values) == count:
            self._measuring = False
            self.send(",".join(values) + self.reply_ending)

    def _format(self, volts: float) -> str:
        return f"{volts:+.8E}"

    def _refusal(self) -> int:
        return 0

    def _fail(self, code: int) -> None:
        self._errors = [*self._errors, code][:20]
        self.events |= {-113: BAD_COMMAND, -410: 0x04}.get(code, BAD_VALUE)


class HP34401AEmulator(VoltmeterEmulator):
    identity = "HEWLETT-PACKARD,34401A,0,11-5-2"
    holds_off_until_s = 0.0
    """Until this bench time its input buffer is full, and what is sent to it is lost."""

    @property
    def dtr(self) -> bool:
        """Its handshake line, which a null-modem cable leads to the computer's DSR."""
        return self.clock.time >= self.holds_off_until_s

    def handle(self, frame: bytes) -> None:
        if self.dtr:
            super().handle(frame)

    @property
    def reply_ending(self) -> str:
        return "\r\n" if self.rs232 else "\n"

    def _refusal(self) -> int:
        return 550 if self.rs232 and not self._remote else 0


class TruevoltEmulator(VoltmeterEmulator):
    identity = "Keysight Technologies,34465A,MY00000000,A.03.01"
    CYCLES = (0.02, 0.06, 0.2, 1.0, 10.0, 100.0)


class Keithley2000Emulator(VoltmeterEmulator):
    identity = "KEITHLEY INSTRUMENTS INC.,MODEL 2000,0000000,A20  /A02"
    BAUD = 4800

    def _cycles(self, wanted: float) -> float:
        if not 0.01 <= wanted <= 10:
            raise ValueError(wanted)
        return wanted

    def _refusal(self) -> int:
        return -213 if self._words["INIT:CONT"] in ("ON", "1") else 0

    def _format(self, volts: float) -> str:
        return super()._format(volts) + ("" if self._words["FORM:ELEM"] == "READ" else "VDC")


class ScpiEmulator(Instrument):
    """It answers the rig's query. Until it has had the rig's setup commands, it is on a range ten times as coarse."""

    RANGE = ("full_scale", 1.0)

    @property
    def identity(self) -> str:  # type: ignore[override]
        return f"Emulated,{self.settings.get('identity') or 'SCPI instrument'},0,1.0"

    @property
    def unnoticed(self) -> frozenset[Fault]:
        return frozenset() if self.settings.get("ieee488", True) else frozenset({Fault.RESET})

    def restore_defaults(self) -> None:
        self._missing = {command.strip() for command in self.settings.get("setup", ())}

    def unsolicited(self) -> None:
        self._send_reading(0.1)

    def handle(self, frame: bytes) -> None:
        command = frame.decode("latin-1").strip()
        if command == self.settings["query"].strip():
            measuring_s = self.settings.get("measuring_s", 0.0)
            if measuring_s:
                self.when(self.clock.time + measuring_s, partial(self._measured, measuring_s))
            else:
                self._measured(max(self.settings.get("settling_s", 0.1), 0.001))
        elif command in map(str.strip, self.settings.get("setup", ())):
            self._missing.discard(command)
        elif command and self.settings.get("ieee488", True):
            try:
                if reply := self.common(command.upper()):
                    self.send(reply + self.reply_ending)
            except KeyError:
                self.events |= BAD_COMMAND

    def _measured(self, duration_s: float) -> None:
        measure = self.receiver.averaged_pair if self.settings.get("quadrature_field") else self.receiver.averaged
        value = measure(duration_s) / (10 if self._missing else 1)
        self._send_reading(_OVERLOAD if self.suffers(Fault.OVERLOAD) else value)

    def _send_reading(self, value: complex) -> None:
        fields = {self.settings.get("quadrature_field") or 0: value.imag, self.settings.get("field", 1): value.real}
        numbers = (f"{fields[place]:+.8E}" if place in fields else "0" for place in range(1, max(fields) + 1))
        self.send(",".join(numbers) + self.reply_ending)
