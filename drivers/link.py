"""A byte link to an instrument: buffered reads with a deadline, writes from any thread, and the traffic log."""

import errno
import os
import re
import socket
import threading
import time
from abc import ABC, abstractmethod
from typing import Annotated, Literal

from pydantic import PositiveFloat, PositiveInt, StringConstraints

from maskraster.config.model import Model
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.traffic import TRAFFIC

Address = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Framing = Literal["8N1", "8N2", "8E1", "8O1", "7E1", "7O1", "7E2", "7O2"]
Handshake = Literal["none", "rts-cts", "dtr-dsr"]
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"


class LinkSettings(Model):
    address: Address
    """A serial port (COM3, /dev/ttyUSB0) or a network port (socket://host:port)."""
    baud: PositiveInt = 115200
    """The serial port's speed, as set on the instrument."""
    framing: Framing = "8N1"
    """Data bits, parity and stop bits."""
    handshake: Handshake = "none"
    """The serial port's flow control."""
    reply_timeout_s: PositiveFloat = 2.0
    """How long a reply may take before it counts as missing."""


class Link(ABC):
    """One thread reads. Deadlines are in wall time, because a reply takes real time even on a simulated bench."""

    def __init__(self, name: str, address: str, settings: LinkSettings, reply_ending: bytes) -> None:
        self.name = f"{name} at {address}"
        self._address, self._settings, self._ending = address, settings, reply_ending
        self._buffer = bytearray()
        self._is_open = False
        self._overdue = 0.0
        # Re-entrant, so that a signal handler can halt the stage from inside an interrupted write.
        self._writing = threading.RLock()

    @abstractmethod
    def _open(self) -> None:
        """This and the next three raise `OSError` for a failure. A bad address may raise `ValueError` here."""

    @abstractmethod
    def _close(self) -> None: ...

    @abstractmethod
    def _send(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive(self, wait_s: float) -> bytes:
        """What has arrived, waiting about this long for the first of it."""

    def open(self) -> None:
        self.close()
        self._buffer.clear()
        try:
            self._open()
        except (OSError, ValueError) as error:
            cause = os.strerror(errno.ENOENT) if getattr(error, "errno", None) == errno.ENOENT else error
            raise DeviceError(
                f"Cannot open the {self.name}: {cause}. Check the address, the cable and the power, "
                "and close any other program that uses it."
            ) from None
        self._is_open = True
        TRAFFIC.debug("%s opened", self.name)

    def close(self) -> None:
        with self._writing:
            if self._is_open:
                self._is_open = False
                try:
                    self._close()
                except OSError as error:
                    TRAFFIC.debug("%s did not close cleanly: %s", self.name, error)

    def write(self, data: bytes) -> None:
        with self._writing:
            self._require_open()
            TRAFFIC.debug("%s > %r", self.name, data)
            try:
                self._send(data)
            except OSError as error:
                raise self._broken(error) from None

    def read_line(self, deadline: float | None = None) -> str:
        """The next line without its ending."""
        deadline = deadline or self.deadline()
        while self._ending not in self._buffer:
            self._wait_for_more(deadline)
        return self._take(self._buffer.index(self._ending) + len(self._ending)).decode("latin-1").strip("\r\n")

    def read_bytes(self, count: int, deadline: float | None = None) -> bytes:
        deadline = deadline or self.deadline()
        while len(self._buffer) < count:
            self._wait_for_more(deadline)
        return self._take(count)

    def ask(self, query: bytes, form: str = NUMBER) -> str:
        """The reply to a query, which must have this form and no other."""
        self.write(query)
        reply = self.read_line().strip(" ")
        if not re.fullmatch(form, reply, re.ASCII):
            raise self.garbled(reply, query.decode().strip())
        return reply

    def require_quiet(self) -> None:
        """For protocols whose replies are bare numbers, where a stray line would shift all later ones."""
        if stray := self.discard():
            raise ReplyError(f"The {self.name} sent {stray[:60]!r} unasked. Check the cable.")

    def skip_to(self, form: str, question: str) -> str:
        """Replies come in order, so all before one of a form of its own, such as an identity, is stale."""
        deadline, line = self.deadline(), ""
        try:
            while not (found := re.search(form, line, re.ASCII)) or not found[0].isascii():
                line = self.read_line(deadline)
        except ReplyError:
            if line:
                raise self.garbled(line, question) from None
            raise
        return found[0].strip()

    def has_line(self) -> bool:
        """Whether `read_line` would return at once."""
        if self._ending not in self._buffer:
            self._fill(0)
        return self._ending in self._buffer

    def discard(self) -> bytes:
        """Drop and return what has arrived so far. A late reply may still follow it."""
        deadline = self.deadline()
        while self._fill(0) and time.monotonic() < deadline:
            pass
        return self._take(len(self._buffer))

    def deadline(self, extra_s: float = 0.0) -> float:
        """For an exchange of several reads, so that an instrument that babbles cannot prolong it for ever."""
        return time.monotonic() + self._settings.reply_timeout_s + extra_s

    def garbled(self, reply: str | bytes, question: str) -> ReplyError:
        return ReplyError(
            f"The {self.name} answered {reply[:80]!r} to {question}. "
            "Check the address, the driver, the cable and the baud rate."
        )

    def _wait_for_more(self, deadline: float) -> None:
        left_s = deadline - time.monotonic()
        if left_s > 0:
            self._fill(left_s)
            return
        # It may be this computer that was slow, so look once more before blaming the instrument.
        looked, self._overdue = self._overdue == deadline, deadline
        if not looked and self._fill(0):
            return
        what = f"broke off its reply after {bytes(self._buffer[:60])!r}" if self._buffer else "did not reply"
        raise ReplyError(f"The {self.name} {what}. Check its power, the cable and the baud rate.")

    def _fill(self, wait_s: float) -> bool:
        self._require_open()
        try:
            data = self._receive(wait_s)
        except OSError as error:
            raise self._broken(error) from None
        if data:
            TRAFFIC.debug("%s < %r", self.name, data)
            self._buffer += data
        return bool(data)

    def _take(self, count: int) -> bytes:
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    def _require_open(self) -> None:
        if not self._is_open:
            raise DeviceError(f"The {self.name} is not connected. Connect it first.")

    def _broken(self, error: OSError) -> DeviceError:
        return DeviceError(f"The link to the {self.name} broke: {error}. Check the cable and the power, and reconnect.")


def send_at_once(connection: object) -> None:
    """Without this, a write followed by a query waits 44 ms for an acknowledgement."""
    if isinstance(connection, socket.socket):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
