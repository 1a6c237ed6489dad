"""The ports that this computer offers. Listing them opens none and sends nothing over the network."""

from contextlib import suppress

from maskraster.drivers.traffic import TRAFFIC


def list_ports() -> dict[str, str]:
    """Addresses fit for a rig file, each with a description."""
    from serial.tools.list_ports import comports

    described = {port.device: "" if port.description == "n/a" else port.description for port in sorted(comports())}
    ports = {address: text or "Serial port" for address, text in described.items()}
    return ports | dict.fromkeys(_local_visa_resources(), "VISA resource")


def _local_visa_resources() -> list[str]:
    import pyvisa
    from pyvisa.constants import InterfaceType
    from pyvisa_py.highlevel import PyVisaLibrary
    from pyvisa_py.sessions import Session

    from maskraster.drivers.visa_link import visa_failures

    found: list[str] = []
    for bus in (InterfaceType.usb, InterfaceType.gpib):
        try:
            with visa_failures():
                manager = pyvisa.ResourceManager()
                if not isinstance(manager.visalib, PyVisaLibrary):
                    found += manager.list_resources(f"{bus.name.upper()}?*::INSTR")
                    continue
                # pyvisa-py's own listing broadcasts on the network, whatever it is asked for.
                with suppress(ValueError):  # no library for this bus is installed
                    found += Session.get_session_class(bus, "INSTR").list_resources()
        except OSError as error:
            TRAFFIC.debug("The %s resources cannot be listed: %s", bus.name, error)
    return found
