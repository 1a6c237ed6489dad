"""Stanford Research lock-in amplifiers."""

import math
import re
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from maskraster.simulators.detectors.instrument import BAD_COMMAND, BAD_VALUE, Instrument
from maskraster.simulators.faults import Fault

_COMMAND = re.compile(r"\s*(\*?[A-Z]+)\s*(\??)\s*(.*?)\s*", re.DOTALL)
_UNLOCKED = 0x08
_CLIPS_AT = 1.09


class LockInEmulator(Instrument):
    FAULTS = Instrument.FAULTS | {Fault.LOST_REFERENCE}
    RANGE = ("sensitivity_v", 1.0)
    PANEL: ClassVar[dict[str, tuple[int, int]]]
    """For each indexed setting, its value at power-on and how many values it has."""
    OUTPUTS: ClassVar[dict[str, str]]
    """The codes of OUTP? and SNAP?."""
    CURRENT_INPUT: ClassVar[tuple[str, int]]
    """The setting that chooses the input, and its first value that means a current."""
    FIRST_DECADE: ClassVar[int]
    """Its shortest time constant, as a power of ten in seconds."""
    INPUT_OVERLOAD: ClassVar[int]
    OUTPUT_OVERLOAD: ClassVar[int]

    @property
    @abstractmethod
    def sensitivity_v(self) -> float: ...

    @property
    def time_constant_s(self) -> float:
        decade, step = divmod(int(self.panel["OFLT"]), 2)
        return (1, 3)[step] * 10.0 ** (decade + self.FIRST_DECADE)

    @abstractmethod
    def answer(self, replies: list[str]) -> None:
        """Send the replies to one line."""

    @property
    def _units_per_volt(self) -> float:
        """On a current input it reads amperes, of a detector that gives a microampere in the place of each volt."""
        name, first = self.CURRENT_INPUT
        return 1e-6 if self.panel[name] >= first else 1.0

    def truth(self) -> np.ndarray:
        return super().truth() * self._units_per_volt

    def restore_defaults(self) -> None:
        self.panel: dict[str, float] = {name: value for name, (value, _) in self.PANEL.items()}
        self.panel |= {"PHAS": 0.0, "FREQ": 1000.0, "SLVL": 1.0}
        self._latched, self._clipping = 0, False

    def clear_status(self) -> None:
        super().clear_status()
        self._latched = 0

    def press_key(self, command: str, index: int) -> None:
        """Change a setting on the front panel."""
        self.panel[command] = index
        self.events |= 0x40

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        super().inject(fault, duration_s)
        self._latched |= self._condition()

    def unsolicited(self) -> None:
        """A stray reply that looks like a reading."""
        self.answer([f"{self._format(0.1 * self.sensitivity_v)},{self._format(0.0)}"])

    def handle(self, frame: bytes) -> None:
        replies = []
        for text in filter(str.strip, frame.decode("latin-1").upper().split(";")):
            try:
                command = _COMMAND.fullmatch(text)
                if not command:
                    raise KeyError(text)
                replies.append(self._execute(command[1], bool(command[2]), command[3].replace(" ", "")))
            except KeyError:
                self.events |= BAD_COMMAND
            except ValueError, OverflowError:
                self.events |= BAD_VALUE
        self.answer([reply for reply in replies if reply is not None])

    def _execute(self, name: str, asks: bool, argument: str) -> str | None:
        if name.startswith("*"):
            return self.common(name + "?" * asks)
        if asks:
            return self._query(name, argument)
        value = float(argument) if name in self.panel else self.panel[name]
        if name in self.PANEL:
            if value not in range(self.PANEL[name][1]):
                raise ValueError(argument)
            value = int(value)
        self.panel[name] = math.remainder(value, 360) if name == "PHAS" else value
        return None

    def _query(self, name: str, argument: str) -> str:
        if name in ("OUTP", "SNAP"):
            outputs = self._outputs()
            return ",".join(self._format(outputs[self.OUTPUTS[code]]) for code in argument.split(","))
        if name == "LIAS":
            # A condition that lasts sets its bit again at once.
            status, mask = self._latched | self._condition(), 1 << min(int(argument), 15) if argument else 0xFFFF
            self._latched = (self._latched & ~mask) | self._condition()
            return str(int(bool(status & mask)) if argument else status)
        return "0" if name == "ERRS" else f"{self.panel[name]:g}"

    def _condition(self) -> int:
        return self.INPUT_OVERLOAD * self.suffers(Fault.OVERLOAD) | _UNLOCKED * self.suffers(Fault.LOST_REFERENCE)

    def _outputs(self) -> dict[str, float]:
        signal, quadrature = self.receiver.filtered(self.time_constant_s, int(self.panel["OFSL"]) + 1)
        phase = math.radians(self.panel["PHAS"])
        if self.suffers(Fault.LOST_REFERENCE):
            phase = self._rng.uniform(0, math.tau)
        if self.suffers(Fault.OVERLOAD):
            signal *= 0.8  # a saturated input gives a plausible number
        x = signal * math.cos(phase) + quadrature * math.sin(phase)
        y = quadrature * math.cos(phase) - signal * math.sin(phase)
        self._clipping = max(abs(x), abs(y)) > self.sensitivity_v
        self._latched |= self.OUTPUT_OVERLOAD * self._clipping
        most = _CLIPS_AT * self.sensitivity_v
        x, y = (math.copysign(min(abs(part), most), part) * self._units_per_volt for part in (x, y))
        return {"X": x, "Y": y, "R": math.hypot(x, y), "θ": math.degrees(math.atan2(y, x)), "F": self.panel["FREQ"]}

    @abstractmethod
    def _format(self, value: float) -> str: ...


class SR830Emulator(LockInEmulator):
    identity = "Stanford_Research_Systems,SR830,s/n00000,ver1.07"
    BAUD = 9600
    PANEL: ClassVar = {
        **{"OUTX": (1, 2), "FMOD": (1, 2), "RSLP": (0, 3), "HARM": (1, 20000), "ISRC": (0, 4), "IGND": (0, 2)},
        **{"ICPL": (0, 2), "ILIN": (0, 4), "RMOD": (2, 3), "SENS": (26, 27), "OFLT": (8, 20), "OFSL": (1, 4)},
        **{"SYNC": (0, 2), "SRAT": (4, 15), "SEND": (1, 2), "LOCL": (0, 3)},
    }
    OUTPUTS: ClassVar = {"1": "X", "2": "Y", "3": "R", "4": "θ", "9": "F", "10": "X", "11": "Y"}
    CURRENT_INPUT = ("ISRC", 2)
    FIRST_DECADE = -5
    INPUT_OVERLOAD, OUTPUT_OVERLOAD = 0x01, 0x04

    @property
    def sensitivity_v(self) -> float:
        decade, step = divmod(int(self.panel["SENS"]), 3)
        return (2, 5, 10)[step] * 10.0 ** (decade - 9)

    def answer(self, replies: list[str]) -> None:
        """One line for each query, and only on the port that OUTX names."""
        if self.panel["OUTX"] == (0 if self.rs232 else 1):
            self.send("".join(reply + ("\r" if self.rs232 else "\n") for reply in replies))

    def _execute(self, name: str, asks: bool, argument: str) -> str | None:
        reply = super()._execute(name, asks, argument)
        if self.panel["FREQ"] > 200:
            self.panel["OFLT"] = min(self.panel["OFLT"], 13)  # 30 s
        return reply

    def _is_serial_address(self, address: str) -> bool:
        return "GPIB" not in address

    def _format(self, value: float) -> str:
        return re.sub(r"e([-+])(\d\d)$", r"e\g<1>0\2", f"{value:.6g}")


class SR860Emulator(LockInEmulator):
    identity = "Stanford_Research_Systems,SR860,000000,v1.51"
    PANEL: ClassVar = {
        **{"RSRC": (0, 4), "RTRG": (0, 3), "REFZ": (0, 2), "IVMD": (0, 2), "ISRC": (0, 2), "IGND": (0, 2)},
        **{"ICPL": (0, 2), "IRNG": (0, 5), "SCAL": (0, 28), "OFLT": (10, 22), "OFSL": (0, 4), "SYNC": (0, 2)},
        **{"ADVFILT": (1, 2), "HARM": (1, 100)},
    }
    OUTPUTS: ClassVar = {"0": "X", "1": "Y", "2": "R", "3": "θ", "X": "X", "Y": "Y", "R": "R", "TH": "θ", "THETA": "θ"}
    CURRENT_INPUT = ("IVMD", 1)
    FIRST_DECADE = -6
    INPUT_OVERLOAD, OUTPUT_OVERLOAD = 0x10, 0x01

    @property
    def sensitivity_v(self) -> float:
        decade, step = divmod(int(self.panel["SCAL"]), 3)
        return (1, 0.5, 0.2)[step] / 10.0**decade

    def connected(self) -> None:
        super().connected()
        if "::23::" in self.settings["address"]:
            self.send("SR860 Telnet server\r\n")

    def answer(self, replies: list[str]) -> None:
        if replies:
            self.send(";".join(replies) + self.reply_ending)

    def _query(self, name: str, argument: str) -> str:
        if name == "CUROVLDSTAT":
            return str(self._condition() | self.OUTPUT_OVERLOAD * self._clipping)
        return super()._query(name, argument)

    def _format(self, value: float) -> str:
        return f"{value:.7e}"
