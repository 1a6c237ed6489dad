"""Links through pyserial: serial ports, and TCP ports written as socket://host:port."""

import select
from typing import Any

import serial

from maskraster.drivers.link import Link, LinkSettings, send_at_once

_POLL_S = 0.02


def serial_link(name: str, address: str, settings: LinkSettings, reply_ending: bytes = b"\n") -> Link:
    kind = _SocketLink if address.lower().startswith("socket://") else _SerialLink
    return kind(name, address, settings, reply_ending)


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
