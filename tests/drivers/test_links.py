import itertools
import math
import os
import select
import socket
import threading
from contextlib import closing, contextmanager

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st
from instruments import DETECTORS, STAGES, homed, rig, unconnected

from maskraster.config.clock import WallClock
from maskraster.config.errors import UserError
from maskraster.config.rig import Instrument
from maskraster.drivers import catalogue
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.link import Link, LinkSettings
from maskraster.drivers.ports import list_ports
from maskraster.drivers.traffic import logging_traffic


@contextmanager
def serial_port_to(port):
    """A pseudo-terminal, so that pyserial's and pyvisa's code for real serial ports runs."""
    pty = pytest.importorskip("pty")
    near, far = pty.openpty()
    done = threading.Event()
    with socket.create_connection(("127.0.0.1", port)) as emulator:
        emulator.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def carry():
            while not done.is_set():
                for ready in select.select([near, emulator], [], [], 0.01)[0]:
                    emulator.sendall(os.read(near, 4096)) if ready == near else os.write(near, emulator.recv(4096))

        bridge = threading.Thread(target=carry)
        bridge.start()
        try:
            yield os.ttyname(far)
        finally:
            done.set()
            bridge.join()
            os.close(near)
            os.close(far)


def readdressed(device, address):
    return closing(type(device)(device._settings.model_copy(update={"address": address}), device._clock))


@pytest.mark.parametrize("form", ["{}", "ASRL{}::INSTR"])
def test_a_detector_on_a_serial_port(form):
    with unconnected(rig(detector=DETECTORS["sr830-rs232"])) as wired:
        port = int(wired.sim.rig.detector.settings["address"].split("::")[2])
        with serial_port_to(port) as name, readdressed(wired.detector, form.format(name)) as wired.detector:
            wired.detector_info = wired.detector.connect()
            assert wired.settled().value == pytest.approx(wired.expected(0, 0), rel=1e-4)


@contextmanager
def meter_on_a_serial_port(form, timeout_s=10.0):
    with unconnected(rig(detector=DETECTORS["34401a"] | {"nplc": 0.02}, timeout_s=timeout_s, speed=20.0)) as wired:
        port = int(wired.sim.rig.detector.settings["address"].split("::")[2])
        with serial_port_to(port) as name, readdressed(wired.detector, form.format(name)) as wired.detector:
            yield wired


@pytest.mark.parametrize("form", ["{}", "ASRL{}::INSTR"])
def test_nothing_is_sent_to_a_meter_while_it_holds_off(form, monkeypatch):
    with meter_on_a_serial_port(form) as wired:
        meter, looks = wired.sim.detector, itertools.count()

        def dsr(port):
            if next(looks) == 5:
                meter.holds_off_until_s = 0.0
            return meter.dtr

        monkeypatch.setattr(serial.Serial, "dsr", property(dsr))
        meter.holds_off_until_s = math.inf
        wired.detector_info = wired.detector.connect()
        assert wired.settled().value == pytest.approx(wired.expected(0, 0), rel=1e-4)


def test_a_virtual_port_needs_no_handshake_line():
    with meter_on_a_serial_port("{}") as wired:
        assert "34401A" in wired.detector.connect().identity


def test_a_cable_without_the_handshake_line_is_named(monkeypatch):
    monkeypatch.setattr(serial.Serial, "dsr", False)
    with meter_on_a_serial_port("{}", 0.02) as wired, pytest.raises(DeviceError, match='handshake = "none"'):
        wired.detector.connect()


def test_a_stage_on_a_serial_port_which_no_second_program_can_open():
    with unconnected(rig(STAGES["zaber-chain"])) as wired:
        port = int(wired.sim.rig.stage.settings["address"].rpartition(":")[2])
        with serial_port_to(port) as name, readdressed(wired.stage, name) as wired.stage:
            wired.stage_info = wired.stage.connect()
            wired.stage.home()
            wired.go(3, 4)
            assert wired.position() == pytest.approx((3, 4), abs=0.005)
            with readdressed(wired.stage, name) as second, pytest.raises(DeviceError, match="other program"):
                second.connect()


@pytest.mark.parametrize(
    "form",
    ["{folder}/absent", "ASRL{folder}/absent::INSTR", "socket://127.0.0.1:{port}", "TCPIP::127.0.0.1::{port}::SOCKET"],
)
def test_an_absent_port_gets_one_clear_message(form, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = form.format(folder=tmp_path, port=deaf.getsockname()[1])
        driver = catalogue.detector_driver("sr830")
        with pytest.raises(DeviceError, match=r"Cannot open the SR830 lock-in at .*Check the address"):
            driver(driver.Settings(address=address, visa_library="@py"), WallClock()).connect()


def test_the_traffic_log_holds_both_directions_only_while_it_is_on(tmp_path):
    with homed(rig()) as wired:
        with logging_traffic(tmp_path / "traffic.log"):
            wired.stage.status()
        wired.detector.read()
    log = (tmp_path / "traffic.log").read_text()
    assert "> b'?'" in log and "< b'<Idle|MPos:" in log and "SNAP" not in log
    with pytest.raises(UserError, match="traffic log"), logging_traffic(tmp_path / "absent" / "traffic.log"):
        pass


def test_listing_ports_opens_no_socket(monkeypatch):
    from pyvisa_py.sessions import Session
    from serial.tools import list_ports as serial_ports
    from serial.tools.list_ports_common import ListPortInfo

    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    usb = type("Usb", (), {"list_resources": staticmethod(lambda: ["USB0::1::2::3::INSTR"])})
    monkeypatch.setattr(Session, "get_session_class", lambda bus, kind: usb)
    monkeypatch.setattr(serial_ports, "comports", lambda: [ListPortInfo("COM9", skip_link_detection=True)])
    monkeypatch.setattr(socket, "socket", lambda *args, **options: pytest.fail("a socket was opened"))
    assert list_ports() == {"COM9": "Serial port", "USB0::1::2::3::INSTR": "VISA resource"}


class Scripted(Link):
    def __init__(self, chunks):
        super().__init__("instrument", "here", LinkSettings(address="here"), b"\r\n")
        self.chunks = list(chunks)

    def _open(self):
        pass

    _close = _open

    def _send(self, data):
        pass

    def _receive(self, wait_s):
        return self.chunks.pop(0)


@given(st.lists(st.binary().filter(lambda line: not set(line) & set(b"\r\n"))), st.integers(1, 9))
def test_lines_come_out_whole_however_the_bytes_are_cut(lines, size):
    stream = b"".join(line + b"\r\n" for line in lines)
    link = Scripted(stream[at : at + size] for at in range(0, len(stream), size))
    link.open()
    assert [link.read_line().encode("latin-1") for _ in lines] == lines


def test_a_package_adds_a_driver_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "our_lab.py").write_text(
        "from maskraster.config.model import Model\nclass Meter:\n    class Settings(Model):\n        gain: int\n"
    )
    (tmp_path / "our_lab-1.dist-info").mkdir()
    (tmp_path / "our_lab-1.dist-info" / "METADATA").write_text("Name: our-lab\nVersion: 1\n")
    (tmp_path / "our_lab-1.dist-info" / "entry_points.txt").write_text(
        "[maskraster.detectors]\nmeter = our_lab:Meter\nsr830 = our_lab:Meter\n"
        "[maskraster.stages]\nlift = our_lab:Lift\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert catalogue.driver_names("detector")[-1] == "meter"
    assert catalogue.checked_settings("detector", Instrument(driver="meter", gain=3)).gain == 3
    assert catalogue.detector_driver("sr830").__name__ == "SR830"
    with pytest.raises(UserError, match=r"'lift' \(our_lab:Lift\) does not load"):
        catalogue.stage_driver("lift")


@pytest.mark.parametrize("settings", [*STAGES.values(), *DETECTORS.values()], ids=[*STAGES, *DETECTORS])
def test_every_setting_is_described_for_the_set_up_form(settings):
    is_stage = settings in STAGES.values()
    driver = (catalogue.stage_driver if is_stage else catalogue.detector_driver)(settings["driver"])
    assert [name for name, field in driver.Settings.model_fields.items() if not field.description] == []
