import socket
from contextlib import contextmanager

import numpy as np
import pytest
import scans
from hypothesis import given
from hypothesis import strategies as st
from tds.scanning import ADDRESSES

from maskraster.app.acquisition.connection import open_devices
from maskraster.app.files.scan_geometry import geometry_of
from maskraster.config.clock import WallClock
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Region
from maskraster.config.rig import Instrument
from maskraster.drivers.base_spectrometer import is_sound
from maskraster.drivers.catalogue import checked_settings, detector_driver
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.motion import move
from maskraster.drivers.teraflash_link import parse_frame
from maskraster.drivers.traffic import logging_traffic
from maskraster.simulators.faults import REPLY_FAULTS, Fault

both = pytest.mark.parametrize("name", ADDRESSES)


@contextmanager
def bench(name, **settings):
    """A quick stage carries a sample under the spot. Its left half reflects nothing, and its right half all."""
    simulation = {
        "ideal": True,
        "mechanics": {"speed_mm_s": 500, "acceleration_mm_s2": 5000},
        "tds": {"layers": [], "reflectance": (0, 1), "height_um": 0, "water_path_m": 0},
    }
    settings = {"address": ADDRESSES[name], "range_ps": 30, "averages": 4, "reply_timeout_s": 30} | settings
    rig = changed(scans.rig("simulated-tds", simulation=simulation), detector=Instrument(driver=name, **settings))
    region = Region(width_mm=19, height_mm=1, step_mm=1)
    with open_devices(rig, geometry_of(rig, region), scene=np.repeat([[0.0, 1.0]], 10, axis=1)) as devices:
        devices.stage.home()
        go(devices, 19)
        yield devices


def go(devices, col):
    move(devices.stage, devices.stage_info, devices.rig.geometry.to_stage(0, col, 1), devices.clock)


def height(devices):
    """A fresh reading's peak, against the mirror's."""
    devices.detector.arm()
    return np.abs(devices.detector.read().value).max() / 400


@contextmanager
def another_driver(devices, **changes):
    instrument = devices.simulator.rig.detector
    settings = changed(checked_settings("detector", instrument), **changes)
    detector = detector_driver(instrument.driver)(settings, devices.clock)
    devices.detector.close()
    try:
        yield detector
    finally:
        detector.close()


@both
def test_a_reading_is_the_whole_trace_on_the_window_asked_for(name):
    with bench(name, begin_ps=855.5) as devices:
        sample = devices.detector.read()
    assert devices.detector_info.settings == {"averages": 4, "begin_ps": 855.5, "range_ps": 30}
    assert devices.detector_info.gives_traces
    assert sample.axis == pytest.approx(855.5 + 0.05 * np.arange(600))
    assert sample.axis[np.abs(sample.value).argmax()] == pytest.approx(865, abs=0.3)
    assert (sample.level, sample.overloaded, sample.unlocked) == (np.ptp(sample.value), False, False)


@both
@pytest.mark.parametrize("averages", [1, 30])
def test_no_sweep_of_the_previous_position_enters_a_reading(name, averages):
    with bench(name, averages=averages, range_ps=200) as devices:
        for col in (0, 19, 0, 19, 0):
            devices.clock.sleep(0.037)  # so that moves end at different points of a sweep
            go(devices, col)
            assert height(devices) == pytest.approx(col / 19, abs=0.004)


@both
def test_an_average_restarted_without_letting_the_sweep_end_would_be_stale(name, monkeypatch):
    """The emulator can tell, so the test above can fail."""
    with bench(name, averages=1, range_ps=200) as devices:
        spectrometer = devices.simulator.detector.spectrometer
        devices.clock.sleep(spectrometer.sweep_ends_s() - devices.clock.now() + 0.5)
        go(devices, 0)
        monkeypatch.setattr(devices.clock, "sleep", lambda *_: None)
        devices.detector.arm()
        monkeypatch.undo()
        devices.clock.sleep(spectrometer.sweep_ends_s() - devices.clock.now())
        assert spectrometer.averaged == 1
        assert np.abs(devices.simulator.detector.average()).max() / 400 > 0.02


@both
def test_a_delay_line_slower_than_it_said_still_gives_a_whole_average(name, monkeypatch):
    with bench(name, averages=10) as devices:
        spectrometer = type(devices.simulator.detector.spectrometer)
        monkeypatch.setattr(spectrometer, "sweep_s", 3 * devices.simulator.detector.spectrometer.sweep_s)
        go(devices, 0)
        devices.clock.sleep(0.1)
        devices.detector.arm()
        assert devices.detector.read().value.std() == pytest.approx(400 * 5e-4 / np.sqrt(10), rel=0.1)


@both
def test_a_reading_takes_as_long_as_announced(name):
    with bench(name, averages=20, range_ps=100) as devices:
        began = devices.clock.now()
        for _ in range(5):
            height(devices)
        assert (devices.clock.now() - began) / 5 == pytest.approx(devices.detector_info.reading_s, rel=0.05)


@pytest.mark.parametrize("source", ["LASER", "VOLT1"])
def test_a_source_that_is_off_stays_off(source):
    with bench("teraflash") as devices, another_driver(devices) as detector:
        emulator = devices.simulator.detector
        emulator.sources[source] = False
        with pytest.raises(DeviceError, match=r"is off\. Switch it on"):
            detector.connect()
        assert not emulator.sources[source]
        assert not [command for command in emulator.received if command.startswith((b"RC-LASER", b"RC-VOLT"))]


def test_consent_to_switch_on_does_not_outlast_the_first_connection():
    with bench("teraflash") as devices, another_driver(devices, switch_on=True) as detector:
        sources = devices.simulator.detector.sources
        sources.update(LASER=False, VOLT1=False, VOLT2=False)
        detector.connect()
        assert sources == {"LASER": True, "VOLT1": True, "VOLT2": False}
        sources.update(LASER=False)
        assert detector.read().unlocked
        for recover in (detector.resynchronise, detector.connect):
            with pytest.raises(DeviceError, match="laser is off"):
                recover()
        assert not sources["LASER"]


def test_the_oem_host_program_has_another_name_for_the_bias():
    with bench("teraflash") as devices:
        program = devices.simulator.detector
        program.sources = {"LASER": True, "VOLTAGE": False}
        with another_driver(devices, channel=2) as detector, pytest.raises(DeviceError, match="channel = 1"):
            detector.connect()
        with another_driver(devices, switch_on=True) as detector:
            detector.connect()
            detector.resynchronise()
            assert detector.read().level > 400
            program.sources["VOLTAGE"] = False
            detector.arm()
            assert detector.read().unlocked


def test_replies_are_heard_on_a_port_of_their_own():
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with bench("teraflash") as devices, another_driver(devices, reply_port=port) as detector:
        devices.simulator.detector.reply_port = port
        detector.connect()
        assert detector.read().level > 400


@pytest.mark.parametrize(
    ("name", "settings"),
    [("teraflash", {"channel": 2}), ("scancontrol", {"signal": "displayPulseReady", "byte_order": "big"})],
)
def test_other_channels_and_signals(name, settings):
    with bench(name, **settings) as devices:
        assert height(devices) == pytest.approx(1, abs=0.01)


@both
@pytest.mark.parametrize("fault", [*sorted(REPLY_FAULTS), Fault.UNSOLICITED, Fault.RESET])
def test_a_passing_fault_never_gives_a_wrong_reading(name, fault):
    with bench(name) as devices, another_driver(devices, reply_timeout_s=0.1) as detector:
        devices.detector, noticed = detector, 0
        persist(detector.connect)
        for turn, share in enumerate((0.05, 0.3, 0.9, 0.97)):
            go(devices, col := 19 * (turn % 2))
            devices.simulator.inject("detector", fault, devices.clock.now() + share * devices.detector_info.reading_s)
            while True:
                try:
                    assert height(devices) == pytest.approx(col / 19, abs=0.004)
                    break
                except DeviceError:
                    noticed += 1
                    persist(detector.resynchronise)
        assert noticed or fault is Fault.UNSOLICITED


def persist(action):
    """The short timeout may also run out on a busy machine."""
    for _ in range(50):
        try:
            return action()
        except DeviceError:
            continue
    return action()


@both
def test_a_pulled_cable_fails_until_it_is_back(name):
    with bench(name) as devices, another_driver(devices, reply_timeout_s=0.1) as detector:
        persist(detector.connect)
        devices.simulator.inject("detector", Fault.PULLED_CABLE)
        for action in (detector.read, detector.resynchronise, detector.connect):
            with pytest.raises(DeviceError, match="Check"):
                action()
        devices.simulator.mend()
        assert persist(lambda: (detector.connect(), detector.read()))[1].level > 400


@both
def test_overload_is_flagged(name):
    with bench(name) as devices:
        devices.simulator.inject("detector", Fault.OVERLOAD)
        assert devices.detector.read().overloaded
        devices.simulator.mend()
        assert not devices.detector.read().overloaded


@both
def test_a_laser_that_was_out_for_part_of_an_average_gives_no_dim_reading(name):
    with bench(name, averages=20) as devices:
        devices.simulator.inject("detector", Fault.LOST_REFERENCE, duration_s=0.3)
        devices.detector.arm()
        sample = devices.detector.read()
        assert sample.unlocked or np.abs(sample.value).max() == pytest.approx(400, rel=0.01)


@both
@pytest.mark.parametrize("change", [{"begin_ps": 852.0}, {"averages": 2}])
def test_a_setting_changed_on_the_instrument_is_noticed_and_put_back(name, change):
    with bench(name) as devices:
        first = devices.detector.read()
        vars(devices.simulator.detector.spectrometer).update(change)
        with pytest.raises(ReplyError, match="changed"):
            devices.detector.read()
        devices.detector.resynchronise()
        assert devices.detector.read().value == pytest.approx(first.value, abs=1)


def test_a_window_that_scancontrol_will_not_take_is_named():
    with (
        bench("scancontrol") as devices,
        another_driver(devices, range_ps=0.5) as detector,
        pytest.raises(DeviceError, match=r"not .*0\.5"),
    ):
        detector.connect()


def test_an_absent_scancontrol_gets_one_message():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        instrument = Instrument(driver="scancontrol", address=f"ws://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(DeviceError, match="cannot be reached"):
            detector_driver("scancontrol")(checked_settings("detector", instrument), WallClock()).connect()


@both
@pytest.mark.parametrize("address", ["COM3", "127.0.0.1:8002", "udp://", "ws://host:99999", "ws://host"])
def test_an_address_needs_scheme_host_and_port(name, address):
    with pytest.raises(UserError, match="address"):
        checked_settings("detector", Instrument(driver=name, address=address))


@both
def test_traffic_is_logged(name, tmp_path):
    with logging_traffic(tmp_path / "traffic.log"), bench(name) as devices:
        devices.detector.read()
    assert {"teraflash": "RC-AUTO : ON", "scancontrol": '"type": 7'}[name] in (tmp_path / "traffic.log").read_text()


def test_a_frame_gives_the_signal_of_its_channel_and_not_a_reference():
    frame = b"Time_abs/ps, Signal1/nA, Ref1/nA, Signal2/nA\r\n850.000,-0.031,9,1\r\n850.050,0.0120,9,2\r\n"
    assert [part.tolist() for part in parse_frame(frame, 1)] == [[850, 850.05], [-0.031, 0.012]]
    assert parse_frame(frame, 2)[1].tolist() == [1, 2]


@given(st.binary(max_size=40) | st.text('0123456789.,-einf\r\n"', max_size=60).map(str.encode))
def test_any_frame_gives_a_sound_trace_or_a_reply_error(rows):
    try:
        delays_ps, trace = parse_frame(b"Time/ps, Signal1/nA\r\n" + rows, 1)
    except ReplyError:
        return
    assert not is_sound(delays_ps, trace) or (np.isfinite(trace).all() and (np.diff(delays_ps) > 0).all())
