"""The two channels of the TeraFlash host program: commands over UDP, and traces over TCP."""

import csv
import select
import socket
import time
from contextlib import ExitStack

import numpy as np

from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.traffic import TRAFFIC

_LENGTH_DIGITS = 6
_MAX_DATAGRAM = 4096


class HostLink:
    """The program answers to a fixed port, not to the one that asked. Equal ports share one socket."""

    def __init__(self, host: str, command_port: int, source_port: int, reply_port: int, timeout_s: float) -> None:
        self.name, self._timeout_s = f"The TeraFlash host program at {host}:{command_port}", timeout_s
        try:
            with ExitStack() as stack:
                self._sender = self._receiver = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                self._program = socket.gethostbyname(host), command_port
                with socket.socket(type=socket.SOCK_DGRAM) as route:
                    route.connect(self._program)  # sends nothing; it only picks the interface to listen on
                    own_address = route.getsockname()[0]
                self._sender.bind((own_address, source_port))
                if reply_port != source_port:
                    self._receiver = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                    self._receiver.bind((own_address, reply_port))
                self.close = stack.pop_all().close
        except OSError as error:
            raise DeviceError(
                f"{self.name} cannot be reached: {error.strerror or error}. Check the address, and close any other "
                f"program that uses UDP port {source_port} or {reply_port}."
            ) from None

    def send(self, command: str) -> None:
        TRAFFIC.debug("%s > %r", self.name, command)
        try:
            self._sender.sendto(command.encode("ascii"), self._program)
        except OSError as error:
            raise DeviceError(f"{self.name} cannot be reached: {error.strerror or error}.") from None

    def receive(self, timeout_s: float) -> str | None:
        deadline = time.monotonic() + timeout_s
        while select.select([self._receiver], [], [], max(deadline - time.monotonic(), 0))[0]:
            try:
                reply, (sender, _) = self._receiver.recvfrom(_MAX_DATAGRAM)
            except ConnectionError:  # how Windows says that nothing listened to the last command
                continue
            if sender == self._program[0]:
                TRAFFIC.debug("%s < %r", self.name, reply)
                return reply.decode("ascii", "replace").strip()
        return None

    def ask(self, command: str) -> str:
        """Replies do not say what they answer, so whatever is waiting is dropped first."""
        while self.receive(0) is not None:
            pass
        self.send(command)
        if (reply := self.receive(self._timeout_s)) is None:
            raise ReplyError(f"{self.name} did not answer {command}. Check that it runs, with remote control on.")
        return reply

    def fetch_frame(self, port: int, timeout_s: float) -> bytes:
        """On a fresh connection, because one that stays open piles up traces of earlier masks."""
        try:
            with socket.create_connection((self._program[0], port), timeout_s) as stream, stream.makefile("rb") as file:
                length = file.read(_LENGTH_DIGITS)
                frame = file.read(int(length)) if length.isdigit() else b""
                TRAFFIC.debug("%s < %r, %d bytes in all", self.name, length + frame[:80], len(frame))
                if frame and len(frame) == int(length):
                    return frame
        except TimeoutError:
            raise ReplyError(f"{self.name} sent no whole trace on port {port} in {timeout_s:g} s.") from None
        except OSError as error:
            raise DeviceError(
                f"{self.name} gives no traces on port {port}: {error.strerror or error}. Check that it still runs."
            ) from None
        raise ReplyError(f"{self.name} sent a damaged trace.")


def parse_frame(frame: bytes, channel: int) -> tuple[np.ndarray, np.ndarray]:
    """Delays and signal from the frame's table, whose other columns hold references and the other channel."""
    try:
        header, *rows = csv.reader(frame.decode("ascii").strip().splitlines())
        table = np.array(rows, float).reshape(len(rows), len(header))
    except (ValueError, csv.Error):
        raise ReplyError("The TeraFlash sent a damaged trace.") from None
    signals = [column for column, name in enumerate(header) if name.strip().lower().startswith("signal")]
    if len(signals) < channel:
        raise ReplyError(f"The TeraFlash's traces have no channel {channel}: their columns are {str(header)[:100]}.")
    return table[:, 0], table[:, signals[channel - 1]]
