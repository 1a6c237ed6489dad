"""An instrument on a TCP port: framing, time on the wire, and the faults that any link can have."""

import math
import re
import socket
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Protocol

from maskraster.simulators.bench import Bench
from maskraster.simulators.faults import LINK_FAULTS, REPLY_FAULTS, Fault
from maskraster.simulators.server import HOST, Server

_LONGEST_COMMAND = 4096


class Device(Protocol):
    """What `SimulatedRig` needs of an emulator. One for a detector also has `truth()`."""

    FAULTS: ClassVar[frozenset[Fault]]

    def serve(self, server: Server) -> dict[str, Any]:
        """Start listening, and return the driver's settings that lead here."""

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        """A duration of None lasts until the same fault is injected with a duration of 0."""

    def close(self) -> None: ...


class Emulator(ABC):
    """It serves one client at a time, as a serial port does; a new client takes the place of the old."""

    FAULTS: ClassVar[frozenset[Fault]] = LINK_FAULTS
    FRAME: ClassVar[re.Pattern[bytes]] = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
    """One command, at the start of what has been received."""
    BAUD: ClassVar[int] = 115200
    _server: Server

    def __init__(self, settings: Mapping[str, Any], bench: Bench) -> None:
        self.settings, self.bench, self.clock = settings, bench, bench.clock
        self.received: deque[bytes] = deque(maxlen=200)
        """The latest commands."""
        self._rng = bench.rng(type(self).__name__)
        self._byte_s = 10 / settings.get("baud", self.BAUD) if self._is_serial() else 0.0
        self._client: socket.socket | None = None
        self._inbox = self._outbox = self._held = b""
        self._reply_faults: deque[Fault] = deque()
        self._faulty_until: dict[Fault, float] = {}
        self._epoch = 0

    @abstractmethod
    def power_on(self) -> None:
        """Take the state that it has when switched on."""

    @abstractmethod
    def handle(self, frame: bytes) -> None: ...

    @abstractmethod
    def unsolicited(self) -> None:
        """Send something that nobody asked for."""

    def serve(self, server: Server) -> dict[str, Any]:
        self._server = server
        self.power_on()
        self._flush()  # nobody is there yet to hear its greeting
        return self._settings_for(server.listen(self._accept))

    def close(self) -> None:
        self._hang_up()

    def inject(self, fault: Fault, duration_s: float | None) -> None:
        if fault in REPLY_FAULTS:
            self._reply_faults.append(fault)
        elif fault is Fault.UNSOLICITED:
            self.unsolicited()
            self._flush()
        elif fault is Fault.RESET:
            self.cancel_pending()
            self._inbox = self._held = b""
            self.power_on()
            self._flush()
        else:
            self._faulty_until[fault] = math.inf if duration_s is None else self.clock.time + duration_s
            if self.suffers(Fault.PULLED_CABLE):
                self._hang_up()

    def suffers(self, fault: Fault) -> bool:
        return self.clock.time < self._faulty_until.get(fault, 0.0)

    def send(self, reply: str | bytes) -> None:
        self._outbox += reply.encode("latin-1") if isinstance(reply, str) else reply

    def when(self, time_s: float, action: Callable[[], None]) -> None:
        """Act at this bench time, unless `cancel_pending` comes first."""
        epoch = self._epoch

        def act() -> None:
            if epoch == self._epoch:
                action()
                self._flush()

        self.clock.at(time_s, act)

    def cancel_pending(self) -> None:
        self._epoch += 1

    def connected(self) -> None:  # noqa: B027 - few instruments notice
        """A client has opened the port."""

    def _is_serial(self) -> bool:
        return not str(self.settings.get("address", "")).startswith("socket://")

    def _settings_for(self, port: int) -> dict[str, Any]:
        return {"address": f"socket://{HOST}:{port}"}

    def _frame_length(self, data: bytes) -> int:
        """0 if no command is complete yet."""
        frame = self.FRAME.match(data)
        return frame.end() if frame else 0

    def _accept(self, client: socket.socket) -> None:
        if self.suffers(Fault.PULLED_CABLE):
            client.close()
            return
        with suppress(BlockingIOError):
            self._read()  # the last words of the client before, such as a halt
        self._hang_up()
        self._client = client
        self._server.watch(client, self._read)
        self.connected()
        self._flush()

    def _hang_up(self) -> None:
        if self._client:
            self._server.drop(self._client)
        self._client, self._inbox, self._held = None, b"", b""

    def _read(self) -> None:
        try:
            data = self._client.recv(65536) if self._client else b""
        except ConnectionError:
            data = b""
        if not data:
            self._hang_up()
        self._inbox = self._inbox[-_LONGEST_COMMAND:] + data
        while length := self._frame_length(self._inbox):
            frame, self._inbox = self._inbox[:length], self._inbox[length:]
            self._answer(frame)

    def _answer(self, frame: bytes) -> None:
        self.received.append(frame)
        self.clock.spend(len(frame) * self._byte_s)
        self._write(self._held)
        self._held = b""
        self.handle(frame)
        if sent := self._flush():
            self.clock.spend(self.bench.simulation.link_latency_s + sent * self._byte_s)

    def _flush(self) -> int:
        reply, self._outbox = self._outbox, b""
        fault = self._reply_faults.popleft() if reply and self._reply_faults else None
        if fault is Fault.PARTIAL_REPLY:
            reply = reply[: self._rng.integers(len(reply))]
        elif fault is Fault.GARBLED_REPLY:
            reply = self._garble(reply)
        if fault is Fault.LATE_REPLY or self._held:
            self._held += reply
        elif fault is not Fault.MISSING_REPLY:
            self._write(reply)
        return len(reply)

    def _garble(self, reply: bytes) -> bytes:
        """A burst of noise sets one byte's top bit and scrambles the rest of it."""
        at = self._rng.integers(len(reply))
        return reply[:at] + bytes([(reply[at] | 0x80) ^ self._rng.integers(1, 0x80)]) + reply[at + 1 :]

    def _write(self, data: bytes) -> None:
        if data and self._client:
            with suppress(OSError):  # a client that has gone or does not read loses it, as on a serial line
                self._client.sendall(data)
