"""What each protocol does differently from what one would expect."""

import threading

import numpy as np
import pytest
from instruments import DETECTORS, STAGES, homed, rig, unconnected

from maskraster.config.errors import UserError
from maskraster.config.rig import Instrument
from maskraster.drivers.catalogue import checked_settings
from maskraster.drivers.errors import DeviceError, PositionLostError, ReplyError
from maskraster.drivers.lockin import settling_time_constants
from maskraster.simulators.faults import Fault


@pytest.mark.parametrize("table", [{10: 0}, {13: 1}, {10: 0, 13: 1}])
def test_grbl_work_positions_and_inches_become_machine_millimetres(table):
    with unconnected(rig()) as wired:
        wired.sim.controllers[0].table |= table
        wired.sim.controllers[0].work_offset = (-12.5, -3.0)
        wired.stage_info = wired.stage.connect()
        wired.stage.home()
        for col in range(5):  # the offset comes with only one report in ten
            assert wired.go(3, col) == pytest.approx(wired.point(3, col), abs=0.005)
        assert wired.position() == pytest.approx((3, 4), abs=0.005)


def test_grbl_never_writes_its_eeprom_and_ends_lines_with_lf_alone():
    with homed(rig()) as wired:
        wired.go(1, 1)
        sent = b"".join(wired.sim.controllers[0].received)
    assert b"$H\n" in sent and b"=" not in sent and b"G10" not in sent and b"\r" not in sent


def test_grbl_built_to_zero_at_home_has_positive_travel():
    with homed(rig(geometry={"origin_mm": (5.0, -40.0)})) as wired:
        assert wired.stage_info.lowest == (0, -200) and wired.stage_info.highest == (200, 0)
        wired.go(10, 12)
        assert wired.position() == pytest.approx((10, 12), abs=0.005)


def test_grbl_homed_at_the_low_end_keeps_clear_of_that_switch():
    with homed(rig(geometry={"origin_mm": (-165.0, -40.0)})) as wired:
        assert wired.stage.status().position == (-199, -1)
        assert wired.stage_info.lowest == (-199, -200) and wired.stage_info.highest == (0, -1)


@pytest.mark.parametrize(
    ("firmware", "origin", "table", "identity", "travel"),
    [
        ("grblHAL", (-30.0, -40.0), {22: 5}, "grblHAL 1.1f.20240101", [(-199, -199), (-1, -1)]),
        ("grblHAL", (5.0, -40.0), {22: 13}, "grblHAL 1.1f.20240101", [(0, -199), (199, 0)]),
        ("FluidNC", (-30.0, -40.0), {}, "FluidNC v4.0.0", [(-200, -200), (0, 0)]),
        ("FluidNC", (20.0, 10.0), {23: 1, 13: 1}, "FluidNC v4.0.0", [(0, 0), (200, 200)]),
    ],
)
def test_grbl_s_successors_home_move_and_show_a_restart(firmware, origin, table, identity, travel):
    with unconnected(rig(geometry={"origin_mm": origin})) as wired:
        wired.sim.controllers[0].firmware = firmware
        wired.sim.controllers[0].table |= table
        with wired.lose_patience():
            info = wired.stage_info = wired.stage.connect()
        assert (info.identity, [info.lowest, info.highest]) == (identity, travel)
        wired.stage.resynchronise()
        wired.stage.home()
        assert wired.go(3, 4) == pytest.approx(wired.point(3, 4), abs=0.005)
        assert wired.position() == pytest.approx((3, 4), abs=0.005)
        wired.sim.inject("stage", Fault.RESET)
        with pytest.raises(PositionLostError, match="restarted"):
            wired.stage.status()


@pytest.mark.parametrize("line", ["G20G91G55", "G99"])
@pytest.mark.parametrize("geometry", [None, {}], ids=["homed", "no switches"])
def test_a_grbl_startup_line_changes_no_move(line, geometry):
    with unconnected(rig(geometry=geometry)) as wired:
        wired.sim.controllers[0].startup_line = line
        wired.stage_info = wired.stage.connect()
        wired.stage.home()
        for col in (4, 2):
            wired.go(3, col)
            assert wired.position() == pytest.approx((3, col), abs=0.005)
            wired.stage.resynchronise()


def test_a_grbl_startup_line_that_moves_is_stopped_and_named():
    with unconnected(rig(geometry={})) as wired:
        wired.sim.controllers[0].startup_line = "G91G0X50"
        with pytest.raises(DeviceError, match="startup line G91G0X50 moves"):
            wired.stage.connect()
        wired.sim.clock.sleep(20)
        assert wired.position() == pytest.approx((0, 0), abs=0.5)


def test_grbl_s_soft_limits_bound_the_travel_of_a_stage_that_is_not_homed():
    with unconnected(rig(STAGES["grbl"] | {"home_switches": False}, geometry={})) as wired:
        wired.sim.controllers[0].table |= {20: 1, 22: 1}
        wired.stage_info = wired.stage.connect()
        with pytest.raises(DeviceError, match="X travels from -200 to 0 mm"):
            wired.go(0, 1)
        wired.go(-2, -3)
        assert wired.position() == pytest.approx((-2, -3), abs=0.005)


def test_a_controller_that_never_arrives_is_stopped():
    with homed(rig(STAGES["gcs"])) as wired:
        wired.go(0, 0)
        wired.sim.controllers[0].motors[1, "1"].speed_mm_s = 0.01
        with pytest.raises(PositionLostError, match="still short of"):
            wired.go(0, 12)
        wired.sim.clock.sleep(1)
        assert not wired.sim.controllers[0].moving


def test_halt_reaches_the_stage_while_a_detector_read_blocks():
    with homed(rig()) as wired:
        wired.stage.start_move(wired.point(10, 12))
        wired.sim.inject("detector", Fault.LATE_REPLY)
        reading = threading.Thread(target=wired.detector.read)
        reading.start()
        wired.stage.halt()
        wired.sim.clock.now()
        assert b"!" in wired.sim.controllers[0].received and reading.is_alive()
        while reading.is_alive():  # any command lets the late reply go
            wired.detector._send("*CLS")
            reading.join(0.01)


def test_esp_in_encoder_counts_is_refused():
    with unconnected(rig(STAGES["esp"])) as wired:
        wired.sim.controllers[0].unit = 0
        with pytest.raises(DeviceError, match="millimetres"):
            wired.stage.connect()


@pytest.mark.parametrize(("name", "reason"), [("esp", "too fast"), ("apt-rack", "more than its protocol")])
def test_a_refused_speed_is_named_and_nothing_moves(name, reason):
    with unconnected(rig(STAGES[name] | {"speed_mm_s": 900.0, "home_switches": False}, geometry={})) as wired:
        wired.stage.connect()
        with pytest.raises(DeviceError, match=reason):
            wired.stage.start_move(wired.point(5, 5))
        assert not wired.sim.controllers[0].moving


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("zaber-chain", {"firmware": "6.32"}),
        ("apt-rack", {"digital_inputs": 0b111111}),
        ("gcs", {"refuses_ron": True}),
        ("gcs", {"has_eax": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_other_models_of_a_controller_home_and_move(name, variant):
    with unconnected(rig(STAGES[name])) as wired:
        for attribute, value in variant.items():
            assert getattr(wired.sim.controllers[0], attribute) != value
            setattr(wired.sim.controllers[0], attribute, value)
        wired.stage_info = wired.stage.connect()
        wired.stage.home()
        wired.go(3, 4)
        assert wired.position() == pytest.approx((3, 4), abs=0.005)


def test_zaber_finds_a_lost_reference_behind_a_graver_flag():
    with homed(rig(STAGES["zaber-chain"])) as wired:
        wired.sim.inject("stage", Fault.RESET)
        for motor in wired.sim.controllers[0].motors.values():
            motor.flags.add("WT")
        with pytest.raises(PositionLostError, match="no reference"):
            wired.stage.status()


def test_zaber_microstep_size_is_checked_against_the_travel():
    with unconnected(rig(STAGES["zaber-two-axis"] | {"travel_mm": 101.6})) as wired:
        wrong = type(wired.stage)(wired.stage._settings.model_copy(update={"microstep_um": 0.1905}), wired.sim.clock)
        with pytest.raises(DeviceError, match=r"406\.4 mm instead of 101\.6"):
            wrong.connect()


def test_a_new_connection_trusts_a_controller_that_says_it_is_homed():
    with homed(rig(STAGES["gcs"])) as wired:
        wired.stage.close()
        wired.stage = type(wired.stage)(wired.stage._settings, wired.sim.clock)
        wired.stage.connect()
        wired.go(2, 2)
        assert wired.position() == pytest.approx((2, 2), abs=0.005)


def test_apt_position_on_the_move_is_never_a_damaged_one():
    with homed(rig(STAGES["apt-two-servos"])) as wired:
        wired.go(0, 0)
        refused = 0
        for _ in range(40):
            wired.stage.start_move(wired.point(10, 12), speed_mm_s=0.5)
            wired.sim.inject("stage", Fault.GARBLED_REPLY)
            try:
                with wired.lose_patience():
                    assert wired.stage.status().position == pytest.approx(wired.point(*wired.position()), abs=0.05)
            except ReplyError:
                refused += 1
            wired.stage.resynchronise()
        assert refused > 5


@pytest.mark.parametrize(("poles", "waits"), [(1, (4.6, 6.9)), (2, (6.6, 9.2)), (3, (8.4, 11.2)), (4, (10.0, 13.1))])
def test_settling_follows_from_the_slope(poles, waits):
    assert [settling_time_constants(poles, error) for error in (1e-2, 1e-3)] == pytest.approx(waits, abs=0.06)


@pytest.fixture(params=["sr830-rs232", "sr860"])
def lock_in(request):
    return DETECTORS[request.param]


def test_a_brief_overload_or_unlock_between_arming_and_reading_is_flagged(lock_in):
    with homed(rig(detector=lock_in)) as wired:
        for fault, flags in ((Fault.OVERLOAD, (True, False)), (Fault.LOST_REFERENCE, (False, True))):
            wired.detector.arm()
            wired.sim.inject("detector", fault, duration_s=0.01)
            wired.sim.clock.sleep(1)
            sample = wired.detector.read()
            assert (sample.overloaded, sample.unlocked) == flags
        assert not wired.settled().unlocked


def test_a_clipped_reading_is_flagged_although_it_looks_plausible(lock_in):
    with homed(rig(detector=lock_in, radiometer={"volts_per_kelvin": 1e-3})) as wired:
        sample = wired.settled()
    assert sample.overloaded and sample.level == pytest.approx(-0.0109)


def test_a_turned_knob_is_noticed_and_undone_even_if_the_rig_left_it_open(lock_in):
    with homed(rig(detector=lock_in | {"time_constant_s": None})) as wired:
        before = wired.sim.detector.time_constant_s
        wired.sim.detector.press_key("OFLT", 3)
        with pytest.raises(ReplyError, match="settings were changed"):
            wired.detector.read()
        wired.detector.resynchronise()
        assert wired.sim.detector.time_constant_s == before == pytest.approx(0.1)


def test_a_current_input_gives_amperes_and_outlasts_a_restart(lock_in):
    with unconnected(rig(detector=lock_in)) as wired:
        wired.sim.detector.press_key(*wired.sim.detector.CURRENT_INPUT)
        info = wired.detector_info = wired.detector.connect()
        assert (info.unit, info.full_scale) == ("A", pytest.approx(1e-8, abs=0))
        in_amperes = pytest.approx(wired.expected(0, 0), rel=1e-4, abs=0)
        assert 1e-10 < abs(wired.expected(0, 0)) < 1e-8 and wired.settled().value == in_amperes
        wired.sim.inject("detector", Fault.RESET)
        wired.detector.resynchronise()
        assert wired.settled().value == in_amperes


def test_a_change_from_voltage_to_current_is_noticed_and_undone(lock_in):
    with homed(rig(detector=lock_in)) as wired:
        before = wired.settled().value
        wired.sim.detector.press_key(*wired.sim.detector.CURRENT_INPUT)
        with pytest.raises(ReplyError, match="settings were changed"):
            wired.detector.read()
        wired.detector.resynchronise()
        assert wired.settled().value == pytest.approx(before)


def test_x_keeps_its_sign_and_follows_the_phase(lock_in):
    with homed(rig(detector=lock_in | {"phase_deg": 120.0})) as wired:
        wired.go(1, 1)
        assert wired.settled().value == pytest.approx(wired.expected(1, 1) * np.exp(-1j * np.radians(120)), rel=1e-4)


def test_the_sr860_filter_is_made_the_plain_one():
    with homed(rig(detector=DETECTORS["sr860"])) as wired:
        assert wired.sim.detector.panel["ADVFILT"] == 0


def test_a_time_constant_that_the_sr830_overrides_is_refused():
    on = rig(detector=DETECTORS["sr830-gpib"] | {"time_constant_s": 100.0})
    with unconnected(on) as wired, pytest.raises(DeviceError, match=r"changed time_constant_s from 100\.0 to 30\.0"):
        wired.detector.connect()


def test_another_instrument_at_the_address_is_named():
    with unconnected(rig(detector=DETECTORS["3446x"])) as wired, wired.lose_patience():
        wired.sim.detector.identity = "ACME,Oven 3,17,1.0"
        with pytest.raises(DeviceError, match="ACME,Oven 3"):
            wired.detector.connect()


def test_a_voltmeter_reports_the_range_it_took_and_frees_its_panel():
    with homed(rig(detector=DETECTORS["34401a"] | {"range_v": 0.5, "nplc": 2.0})) as wired:
        assert wired.detector_info.settings == {"range_v": 1.0, "nplc": 10.0, "samples": 3}
        wired.detector.close()
        wired.sim.clock.now()
        assert wired.sim.detector.received[-1] == b"SYST:LOC\n"


def test_a_plain_instrument_needs_no_common_commands():
    with homed(rig(detector=DETECTORS["scpi"] | {"ieee488": False, "command_ending": "CR"})) as wired:
        wired.go(1, 1)
        wired.sim.inject("detector", Fault.UNSOLICITED)
        with pytest.raises(ReplyError, match="unasked"):
            wired.settled()
        wired.detector.resynchronise()
        assert wired.settled().value == pytest.approx(wired.expected(1, 1), rel=1e-5)
        assert not any(b"*" in command for command in wired.sim.detector.received)


@pytest.mark.parametrize(
    ("role", "settings", "message"),
    [
        ("detector", {"driver": "sr830", "time_constant_s": 0.2}, r"nearest steps are 0\.1 and 0\.3"),
        ("detector", {"driver": "sr860", "sensitivity_v": 3.0}, r"nearest steps are 0\.5 and 1"),
        ("detector", {"driver": "scpi", "query": "READ?\n*RST"}, "query is"),
        ("detector", {"driver": "sr831"}, "no detector driver named 'sr831'. Choose one of sr830"),
        ("stage", {"driver": "grbl", "address": "ASRL3::INSTR"}, "not a VISA name"),
        ("stage", {"driver": "zaber"}, "microstep_um is missing"),
        ("stage", {"driver": "esp", "y_axis": 1}, "same axis"),
        ("stage", STAGES["apt-two-servos"] | {"y_address": "first"}, "same as address"),
    ],
)
def test_wrong_settings_are_explained(role, settings, message):
    with pytest.raises(UserError, match=message):
        checked_settings(role, Instrument(**{"address": "first"} | settings))
