"""Links through pyserial: serial ports, and TCP ports written as socket://host:port."""

import errno
import select
import sys
import time
from typing import Any

import serial

from maskraster.drivers.link import Link, LinkSettings, send_at_once

_POLL_S = 0.02
_BYTES_AFTER_HOLD_OFF = 10
"""What a 34401A still takes once it has dropped its DTR line."""


def serial_link(name: str, address: str, settings: LinkSettings, reply_ending: bytes = b"\n") -> Link:
    kind = _SocketLink if address.lower().startswith("socket://") else _SerialLink
    return kind(name, address, settings, reply_ending)


def needs_own_handshake(port: object) -> bool:
    """Whether this is a pyserial port set to the DTR/DSR handshake, which pyserial carries out only on Windows."""
    return sys.platform != "win32" and isinstance(port, serial.Serial) and port.dsrdtr


def write_with_handshake(port: serial.Serial, data: bytes, timeout_s: float) -> None:
    """Write a few bytes at a time, and only while the instrument signals on DSR that it is ready.

    Raises
    ------
    OSError
        If the port fails, or the instrument is not ready within `timeout_s`.
    """
    for start in range(0, len(data), _BYTES_AFTER_HOLD_OFF):
        deadline = time.monotonic() + timeout_s
        while port.out_waiting or not _is_ready(port):
            if time.monotonic() > deadline:
                raise OSError('it never signals on DSR that it is ready (without that wire, set handshake = "none")')
            time.sleep(0.001)
        port.write(data[start : start + _BYTES_AFTER_HOLD_OFF])


def _is_ready(port: serial.Serial) -> bool:
    try:
        return port.dsr
    except OSError as error:
        if error.errno in (errno.ENOTTY, errno.EINVAL):  # a virtual port has no such line
            return True
        raise


class _SerialLink(Link):
    _port: Any

    def _open(self) -> None:
        bits, parity, stop_bits = tuple(self._settings.framing)
        self._port = serial.serial_for_url(
            self._address,
            baudrate=self._settings.baud,
            bytesize=int(bits),
            parity=parity,
            stopbits=int(stop_bits),
            rtscts=self._settings.handshake == "rts-cts",
            dsrdtr=self._settings.handshake == "dtr-dsr",
            timeout=_POLL_S,  # fixed, since each change reconfigures the port
            write_timeout=self._settings.reply_timeout_s,
            exclusive=True,
        )

    def _close(self) -> None:
        self._port.close()

    def _send(self, data: bytes) -> None:
        if needs_own_handshake(self._port):
            write_with_handshake(self._port, data, self._settings.reply_timeout_s)
        else:
            self._port.write(data)

    def _receive(self, wait_s: float) -> bytes:
        return self._port.read(self._port.in_waiting or int(wait_s > 0))


class _SocketLink(_SerialLink):
    """pyserial's socket port cannot count waiting bytes, leaves Nagle's algorithm on and sleeps 0.3 s on closing."""

    def _open(self) -> None:
        super()._open()
        self._port.timeout = 0
        send_at_once(self._port._socket)

    def _close(self) -> None:
        self._port.is_open = False
        self._port._socket.close()

    def _receive(self, wait_s: float) -> bytes:
        return self._port.read(4096) if select.select([self._port], [], [], wait_s)[0] else b""
