"""What emulated detectors share: the receiver behind them, their VISA address and the IEEE 488.2 commands."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.coherent import CoherentReceiver
from maskraster.simulators.emulator import Emulator
from maskraster.simulators.faults import LINK_FAULTS, Fault
from maskraster.simulators.receiver import Receiver
from maskraster.simulators.server import HOST

POWERED_ON, BAD_COMMAND, BAD_VALUE = 0x80, 0x20, 0x10


class Instrument(Emulator):
    FAULTS = LINK_FAULTS | {Fault.OVERLOAD}
    RANGE: ClassVar[tuple[str, float]]
    """The driver's setting for full scale, and the value without it."""
    identity: str

    def __init__(self, settings: Mapping[str, Any], bench: Bench) -> None:
        super().__init__(settings, bench)
        receiver = CoherentReceiver if bench.wavelength_mm else Receiver
        self.receiver = receiver(bench, settings.get(self.RANGE[0]) or self.RANGE[1])
        self.rs232 = self._is_serial()

    @property
    def reply_ending(self) -> str:
        return {"LF": "\n", "CR": "\r", "CRLF": "\r\n"}[self.settings.get("reply_ending", "LF")]

    @abstractmethod
    def restore_defaults(self) -> None: ...

    def power_on(self) -> None:
        self.events = POWERED_ON
        self.receiver.empty_filter()
        self.restore_defaults()

    def connected(self) -> None:
        self.receiver.interrupt()

    def truth(self) -> np.ndarray:
        return self.receiver.truth()

    def clear_status(self) -> None:
        self.events = 0

    def common(self, command: str) -> str | None:
        """Carry out a command that starts with *, and return its answer. Raises `KeyError` for an unknown one."""
        if command == "*ESR?":
            events, self.events = self.events, 0
            return str(events)
        if command == "*RST":
            self.restore_defaults()
        elif command == "*CLS":
            self.clear_status()
        else:
            return {"*IDN?": self.identity, "*OPC?": "1", "*ESE?": "0", "*STB?": "0", "*WAI": None}[command]
        return None

    def _is_serial(self) -> bool:
        address, chosen = str(self.settings.get("address", "")).upper(), self.settings.get("rs232")
        return self._is_serial_address(address) if chosen is None else chosen

    def _is_serial_address(self, address: str) -> bool:
        return "::" not in address or address.startswith("ASRL")

    def _settings_for(self, port: int) -> dict[str, Any]:
        return {"address": f"TCPIP::{HOST}::{port}::SOCKET", "rs232": self.rs232, "visa_library": "@py"}
