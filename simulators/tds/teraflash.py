"""The TeraFlash's host program: commands over UDP, traces over TCP."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.emulator import Emulator
from maskraster.simulators.faults import REPLY_FAULTS, Fault
from maskraster.simulators.server import HOST, Server
from maskraster.simulators.tds.program import ProgramEmulator

_SWITCH = re.compile(r"RC-(LASER|VOLT1|VOLT2|VOLTAGE|RUN|AUTO|WAIT) : (ON|OFF)")
_NUMBER = re.compile(r"RC-(?:(BEGIN) %\.1f (\d{1,4}(?:\.\d*)?)|(RANGE|AVERAGE) %d (\d{1,5}))", re.ASCII)
_LIMITS = {"BEGIN": (0, 3000), "RANGE": (5, 200), "AVERAGE": (1, 30_000)}


class TeraFlashEmulator(ProgramEmulator):
    """It starts as an operator leaves it, with laser and bias on. A lost reference is the laser going out."""

    def __init__(self, settings: Mapping[str, Any], bench: Bench) -> None:
        super().__init__(settings, bench)
        self.sources = {"LASER": True, "VOLT1": True, "VOLT2": True}
        """The laser, then each emitter's bias. The OEM host program has one emitter, and calls its bias VOLTAGE."""
        self.reply_port: int | None = None
        """The real program answers to a fixed port. With None, this one answers to the port that asked."""
        self.trace_port = _TracePort(self)
        self._asker: tuple[str, int] | None = None
        self._held_trace: np.ndarray | None = None

    def serve(self, server: Server) -> dict[str, Any]:
        self._server = server
        self.power_on()
        self._commands = socket.socket(type=socket.SOCK_DGRAM)
        self._commands.bind((HOST, 0))
        server.watch(self._commands, self._receive)
        address = f"udp://{HOST}:{self._commands.getsockname()[1]}"
        return {"address": address, "source_port": 0, "reply_port": 0} | self.trace_port.serve(server)

    def close(self) -> None:
        self.trace_port.close()

    def power_on(self) -> None:
        self.spectrometer.power_on()
        self._held_trace = None

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        """A damaged reply strikes either channel."""
        strikes_traces = fault in REPLY_FAULTS and self._rng.random() < 0.5
        if strikes_traces or fault is Fault.PULLED_CABLE:
            self.trace_port.inject(fault, duration_s)
        if not strikes_traces:
            super().inject(fault, duration_s)

    def unsolicited(self) -> None:
        self.say("ON")

    def deliver(self, message: bytes) -> None:
        if self._asker:
            with suppress(OSError):
                self._commands.sendto(message, (HOST, self.reply_port or self._asker[1]))

    def handle(self, frame: bytes) -> None:
        command = frame.decode("latin-1")
        if switch := _SWITCH.fullmatch(command):
            accepted = self._switch(switch[1], switch[2] == "ON")
        elif number := _NUMBER.fullmatch(command):
            accepted = self._set(number[1] or number[3], float(number[2] or number[4]))
        else:
            accepted = command in ("RC-TRANSFER : SLIDING", "RC-TRANSFER : BLOCK")
        self.say("OK" if accepted else self._answers().get(command, "ERROR"))

    def frame(self) -> bytes:
        """While it waits, the program keeps sending the average that it holds."""
        trace = self._shown_trace() if self._held_trace is None else self._held_trace
        channels = self.settings.get("channel", 1)
        table = np.column_stack([self.spectrometer.delays_ps, *[0 * trace] * (channels - 1), trace])
        header = ", ".join(["Time/ps", *(f"Signal{channel + 1}/nA" for channel in range(channels))])
        text = header + "\r\n" + (("%.3f" + ",%.6f" * channels + "\r\n") * len(table)) % tuple(table.ravel().tolist())
        return f"{len(text):06d}{text}".encode()

    def _shown_trace(self) -> np.ndarray:
        laser, *biases = self.sources.values()
        return self.average() * (laser and biases[self.settings.get("channel", 1) - 1])

    def _receive(self) -> None:
        with suppress(ConnectionError):  # Windows reports here that an earlier reply found nobody
            command, self._asker = self._commands.recvfrom(4096)
            if not self.suffers(Fault.PULLED_CABLE):
                self._answer(command)

    def _switch(self, name: str, on: bool) -> bool:
        spectrometer = self.spectrometer
        if name in self.sources:
            if on and name != "LASER" and not self.sources["LASER"]:
                return False
            self.sources |= {name: on} if on or name != "LASER" else dict.fromkeys(self.sources, False)
        elif name.startswith("VOLT"):
            return False
        elif name == "RUN" and on != spectrometer.running:
            self.cancel_pending()
            spectrometer.start()
            spectrometer.running = on
        elif name == "WAIT" and on:
            self._hold()
        elif name == "WAIT":
            self._held_trace = None
        elif name == "AUTO":
            self.cancel_pending()
            if on and spectrometer.running and self._held_trace is None:
                spectrometer.restart_average()
                self.when(spectrometer.sweep_ends_s(spectrometer.averages), self._hold)
        return True

    def _hold(self) -> None:
        self._held_trace = self._shown_trace()

    def _set(self, name: str, value: float) -> bool:
        spectrometer, (lowest, highest) = self.spectrometer, _LIMITS[name]
        if not lowest <= value <= highest or (name == "RANGE" and spectrometer.running):
            return False
        if name == "AVERAGE":
            spectrometer.averages = int(value)
        else:
            setattr(spectrometer, f"{name.lower()}_ps", round(value, 1))
            self._held_trace = None
        spectrometer.restart_average()
        return True

    def _answers(self) -> dict[str, str]:
        spectrometer, lit = self.spectrometer, not self.suffers(Fault.LOST_REFERENCE)
        states = {name: on and lit for name, on in self.sources.items()}
        states |= {"RUN": spectrometer.running, "WAIT": self._held_trace is not None}
        return {f"RD-{name}": "ON" if on else "OFF" for name, on in states.items()} | {
            "RD-BEGIN": f"{spectrometer.begin_ps:.1f}",
            "RD-RANGE": f"{spectrometer.range_ps:.0f}",
            "RD-AVERAGE": f"{spectrometer.averages}",
            "RD-TAC.TIME": f"{spectrometer.averages * spectrometer.sweep_s:.3f}",
        }


class _TracePort(Emulator):
    """From the moment a client connects, it sends a frame for every sweep."""

    def __init__(self, program: TeraFlashEmulator) -> None:
        super().__init__(program.settings, program.bench)
        self._program = program

    def power_on(self) -> None:
        """It has no state of its own."""

    def handle(self, frame: bytes) -> None:
        """It only talks."""

    def unsolicited(self) -> None:
        spectrometer = self._program.spectrometer
        if self._client:
            if spectrometer.running:
                self.send(self._program.frame())
            self.when(spectrometer.sweep_ends_s(), self.unsolicited)

    def connected(self) -> None:
        self.cancel_pending()
        self.unsolicited()

    def _settings_for(self, port: int) -> dict[str, Any]:
        return {"trace_port": port}
