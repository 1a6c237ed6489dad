"""The two channels of the TeraFlash host program: commands over UDP, and traces over TCP."""

import csv
import select
import socket
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.traffic import TRAFFIC

_LENGTH_DIGITS = 6
_MAX_DATAGRAM = 4096


class HostLink:
    """The program answers to a fixed port, not to the one that asked. Equal ports share one socket."""

    def __init__(self, settings: Any) -> None:
        self.name, self._settings = f"The TeraFlash host program at {settings.address}", settings
        self._sockets: list[socket.socket] = []
        """The first sends and the last receives."""
        self._program = ("", 0)

    def open(self) -> None:
        self.close()
        address, ports = urlsplit(self._settings.address), (self._settings.source_port, self._settings.reply_port)
        try:
            self._program = socket.gethostbyname(address.hostname), address.port
            with socket.socket(type=socket.SOCK_DGRAM) as route:
                route.connect(self._program)  # sends nothing; it only picks the interface to listen on
                own_address = route.getsockname()[0]
            for port in dict.fromkeys(ports):
                self._sockets.append(socket.socket(type=socket.SOCK_DGRAM))
                self._sockets[-1].bind((own_address, port))
        except (OSError, UnicodeError) as error:
            self.close()
            raise DeviceError(
                f"{self.name} cannot be reached: {error}. Check the address, and close any other program that uses "
                f"UDP port {ports[0]} or {ports[1]}."
            ) from None

    def close(self) -> None:
        while self._sockets:
            self._sockets.pop().close()

    def send(self, command: str) -> None:
        TRAFFIC.debug("%s > %r", self.name, command)
        self._send(command.encode("ascii"))

    def receive(self, wait: bool = True) -> str | None:
        deadline, receiver = time.monotonic() + wait * self._settings.reply_timeout_s, self._socket(-1)
        while select.select([receiver], [], [], max(deadline - time.monotonic(), 0))[0]:
            with suppress(ConnectionError):  # how Windows says that nothing listened to the last command
                reply, (sender, _) = receiver.recvfrom(_MAX_DATAGRAM)
                if sender == self._program[0]:
                    TRAFFIC.debug("%s < %r", self.name, reply)
                    return reply.decode("ascii", "replace").strip()
        return None

    def ask(self, command: str) -> str:
        """Replies do not say what they answer, so one that nobody waits for means that they are out of step."""
        if (stray := self.receive(wait=False)) is not None:
            raise ReplyError(f"{self.name} sent {stray[:40]!r} unasked. Close any other program that controls it.")
        self.send(command)
        if (reply := self.receive()) is None:
            raise self.silent()
        return reply

    def silent(self) -> ReplyError:
        return ReplyError(f"{self.name} does not answer. Check that it runs with remote control on, and any cable.")

    def fetch_frame(self, sweep_s: float) -> bytes:
        """On a fresh connection, because one that stays open piles up traces of earlier masks."""
        port, timeout_s = self._settings.trace_port, self._settings.reply_timeout_s + sweep_s
        try:
            with socket.create_connection((self._program[0], port), timeout_s) as stream, stream.makefile("rb") as file:
                length = file.read(_LENGTH_DIGITS)
                frame = file.read(int(length)) if length.isdigit() else b""
        except OSError as error:
            raise ReplyError(
                f"{self.name} gave no trace on port {port}: {error}. Check that it still runs, and any cable."
            ) from None
        TRAFFIC.debug("%s < %r, %d bytes in all", self.name, length + frame[:80], len(frame))
        if not frame or len(frame) != int(length):
            raise ReplyError(f"{self.name} sent a damaged trace.")
        return frame

    def _send(self, data: bytes) -> None:
        try:
            self._socket(0).sendto(data, self._program)
        except OSError as error:
            raise DeviceError(f"{self.name} cannot be reached: {error}. Check the network and its cable.") from None

    def _socket(self, index: int) -> socket.socket:
        if not self._sockets:
            raise DeviceError(f"{self.name} is not connected. Connect it first.")
        return self._sockets[index]


def parse_frame(frame: bytes, channel: int) -> tuple[np.ndarray, np.ndarray]:
    """Delays and signal from the frame's table, whose other columns hold references and the other channel."""
    try:
        header, *rows = csv.reader(frame.decode("ascii").strip().splitlines())
        table = np.array(rows, float).reshape(len(rows), len(header))
    except ValueError, csv.Error:
        raise ReplyError("The TeraFlash sent a damaged trace.") from None
    signals = [column for column, name in enumerate(header) if name.strip().lower().startswith("signal")]
    if len(signals) < channel:
        raise ReplyError(f"The TeraFlash's traces have no channel {channel}: their columns are {str(header)[:100]}.")
    return table[:, 0], table[:, signals[channel - 1]]
