"""What the emulators of both spectrometers' programs share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.emulator import Emulator
from maskraster.simulators.faults import LINK_FAULTS, Fault
from maskraster.simulators.tds.spectrometer import Spectrometer


class ProgramEmulator(Emulator):
    """Its link carries whole messages, so a fault damages a message and leaves the link's own framing alone."""

    FAULTS = LINK_FAULTS | {Fault.OVERLOAD, Fault.LOST_REFERENCE}

    def __init__(self, settings: Mapping[str, Any], bench: Bench) -> None:
        super().__init__(settings, bench)
        self.spectrometer = Spectrometer(bench, through=settings.get("arrangement") == "transmission")
        self._began_s = dict.fromkeys(self.FAULTS, 0.0)

    @abstractmethod
    def deliver(self, message: bytes) -> None: ...

    def say(self, message: str) -> None:
        self.send(message + "\n")

    def truth(self) -> np.ndarray:
        return self.spectrometer.truth()

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        if not self.suffers(fault):
            self._began_s[fault] = self.clock.time
        super().inject(fault, duration_s)

    def average(self) -> np.ndarray:
        dark_s, overload_s = (
            (self._began_s[fault], self._faulty_until.get(fault, 0.0))
            for fault in (Fault.LOST_REFERENCE, Fault.OVERLOAD)
        )
        return self.spectrometer.average(dark_s, overload_s)

    def _is_serial(self) -> bool:
        return False

    def _write(self, data: bytes) -> None:
        for message in filter(None, data.split(b"\n")):
            self.deliver(message)
