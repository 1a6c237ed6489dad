"""Links through pyvisa: GPIB, USB, VXI-11, sockets and serial ports by their VISA resource names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyvisa
from pyvisa import constants

from maskraster.drivers.link import Link, LinkSettings, send_at_once
from maskraster.drivers.serial_link import needs_own_handshake, write_with_handshake

_PARITIES = {"N": constants.Parity.none, "E": constants.Parity.even, "O": constants.Parity.odd}
_STOP_BITS = {"1": constants.StopBits.one, "2": constants.StopBits.two}
_HANDSHAKES = {
    "none": constants.ControlFlow.none,
    "rts-cts": constants.ControlFlow.rts_cts,
    "dtr-dsr": constants.ControlFlow.dtr_dsr,
}


@contextmanager
def visa_failures() -> Iterator[None]:
    """VISA back ends raise anything from their own classes to a bare `Exception`. Links expect `OSError`."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(" ".join(str(error).split()).rstrip(".")) from error


class VisaLink(Link):
    _resource: Any
    _interface: Any
    """The socket or serial port beneath, where the library is pyvisa-py."""

    def __init__(self, name: str, address: str, settings: LinkSettings, reply_ending: bytes, library: str) -> None:
        super().__init__(name, address, settings, reply_ending)
        self._library = library
        self._streams = address.upper().startswith("ASRL") or address.upper().endswith("::SOCKET")

    def _open(self) -> None:
        timeout_ms = round(1000 * self._settings.reply_timeout_s)
        with visa_failures():
            self._resource = pyvisa.ResourceManager(self._library).open_resource(
                self._address, open_timeout=timeout_ms, read_termination=self._ending.decode(), **self._serial_options()
            )
        # pyvisa-py refuses the VISA attribute for this, and does not notice a refused connection until it writes.
        session = getattr(self._resource.visalib, "sessions", {}).get(self._resource.session)
        self._interface = getattr(session, "interface", None)
        try:
            send_at_once(self._interface)
            if self._address.upper().endswith("::SOCKET") and session:
                self._interface.send(b"")
        except OSError:
            self._close()
            raise

    def _serial_options(self) -> dict[str, Any]:
        if not self._address.upper().startswith("ASRL"):
            return {}
        bits, parity, stop_bits = tuple(self._settings.framing)
        return {
            "baud_rate": self._settings.baud,
            "data_bits": int(bits),
            "parity": _PARITIES[parity],
            "stop_bits": _STOP_BITS[stop_bits],
            "flow_control": _HANDSHAKES[self._settings.handshake],
        }

    def _close(self) -> None:
        with visa_failures():
            self._resource.close()

    def _send(self, data: bytes) -> None:
        with visa_failures():
            if needs_own_handshake(self._interface):
                write_with_handshake(self._interface, data, self._settings.reply_timeout_s)
            else:
                self._resource.write_raw(data)

    def _receive(self, wait_s: float) -> bytes:
        if not wait_s and not self._streams:
            return b""  # on a bus nothing arrives unasked, and a read with no query is itself an error
        with visa_failures():
            self._resource.timeout = max(1, round(1000 * wait_s))
            try:
                return self._resource.read_raw()
            except pyvisa.VisaIOError as error:
                if error.error_code == constants.StatusCode.error_timeout:
                    return b""
                raise
