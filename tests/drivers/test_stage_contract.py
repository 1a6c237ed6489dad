"""Every stage driver, against its emulator, with the plate's true position as the judge."""

import json
import threading

import pytest
from instruments import STAGES, homed, rig, unconnected

from maskraster.config.geometry import Point
from maskraster.drivers import motion
from maskraster.drivers.catalogue import driver_names
from maskraster.drivers.errors import DeviceError, HaltedError, PositionLostError, ReplyError
from maskraster.simulators.faults import REPLY_FAULTS, Fault


def at(row, col):
    return pytest.approx((row, col), abs=0.005)


@pytest.fixture(params=STAGES)
def settings(request):
    return STAGES[request.param]


@pytest.fixture
def wired(settings):
    with homed(rig(settings)) as wired:
        wired.go(2, 3)
        yield wired


def test_the_contract_covers_every_driver():
    assert {settings["driver"] for settings in STAGES.values()} == set(driver_names("stage"))


def test_connecting_moves_nothing_and_moves_wait_for_homing(settings):
    with unconnected(rig(settings)) as wired:
        info = wired.stage.connect()
        with pytest.raises(PositionLostError, match="Home it"):
            wired.stage.start_move(wired.point(5, 5))
        wired.sim.clock.sleep(10)
        assert wired.position() == at(0, 0)
        assert info.can_home and info.identity and not wired.stage.status().referenced
        assert json.loads(json.dumps(info.settings)) == info.settings


def test_moves_arrive_in_the_time_predicted(wired):
    for row, col, cells in [(10, 12, 9), (9, 12, 1), (0, 5, 9)]:
        began = wired.sim.clock.now()
        read_back = wired.go(row, col)
        predicted_s = motion.travel_time_s(wired.stage_info, cells * 1.24)
        assert predicted_s <= wired.sim.clock.now() - began < predicted_s + 0.3
        assert wired.position() == at(row, col)
        assert read_back == pytest.approx(wired.point(row, col), abs=0.003)


def test_a_long_scan_needs_no_attention(wired):
    for step in range(30):
        wired.go(2, step % 2)
    assert wired.position() == at(2, 1)


def test_a_sweep_keeps_its_speed_and_reports_where_it_is(wired):
    wired.stage.start_move(wired.point(2, 12), speed_mm_s=2.0)
    wired.sim.clock.sleep(2.0)
    status = wired.stage.status()
    assert status.moving
    assert status.position.x_mm - wired.point(2, 3).x_mm == pytest.approx(3.8, abs=0.2)
    assert status.position == pytest.approx(wired.point(*wired.position()), abs=0.15)
    motion.finish_move(wired.stage, wired.stage_info, wired.point(2, 12), 4.0, wired.sim.clock)
    wired.stage.close()
    fresh = type(wired.stage)(wired.stage._settings, wired.sim.clock)
    assert fresh.connect().speed_mm_s == pytest.approx(wired.stage_info.speed_mm_s, rel=1e-3)
    fresh.close()


def test_a_move_out_of_range_is_refused_not_clipped(wired):
    with pytest.raises(DeviceError, match=r"X 999\.000 mm.*X travels from"):
        wired.stage.start_move(Point(999.0, wired.point(2, 3).y_mm))
    wired.sim.clock.sleep(5)
    assert wired.position() == at(2, 3)


def test_halt_from_another_thread_stops_in_mid_move_and_keeps_the_position(wired):
    wired.stage.start_move(wired.point(10, 12))
    wired.sim.clock.sleep(0.5)
    halting = threading.Thread(target=wired.stage.halt)
    halting.start()
    halting.join()
    wired.sim.clock.sleep(5)
    stopped_at = wired.position()
    assert 3 < stopped_at[1] < 7
    for refused in (wired.stage.status, wired.stage.home, lambda: wired.stage.start_move(wired.point(0, 0))):
        with pytest.raises(HaltedError):
            refused()
    wired.stage.resynchronise()
    wired.sim.clock.sleep(5)
    assert wired.position() == stopped_at
    wired.go(1, 1)
    assert wired.position() == at(1, 1)


def test_halt_stops_homing(wired):
    sleep = wired.sim.clock.sleep

    def sleep_then_halt(seconds, wake=None):
        sleep(seconds)
        wired.stage.halt()

    wired.sim.clock.sleep = sleep_then_halt
    with pytest.raises(HaltedError):
        wired.stage.home()
    wired.sim.clock.sleep = sleep
    sleep(60)
    assert wired.position() == pytest.approx((2, 3), abs=1)
    wired.stage.resynchronise()
    assert not wired.stage.status().referenced


def test_halt_and_close_never_raise(settings):
    with unconnected(rig(settings)) as wired:
        wired.stage.halt()
        wired.stage.close()
        wired.stage.connect()
        wired.stage.home()
        wired.sim.inject("stage", Fault.PULLED_CABLE)
        for _ in range(3):
            wired.stage.halt()
        wired.stage.close()
        with pytest.raises(DeviceError):
            wired.stage.resynchronise()


def test_a_stage_without_switches_starts_where_it_stands_and_notices_a_restart(settings):
    with unconnected(rig(settings | {"home_switches": False}, geometry={})) as wired:
        wired.stage_info = wired.stage.connect()
        assert not wired.stage_info.can_home
        wired.go(4, 5)
        assert wired.position() == at(4, 5)
        wired.sim.inject("stage", Fault.RESET)
        with pytest.raises(PositionLostError):
            wired.go(1, 1)
        wired.stage.resynchronise()
        assert not wired.stage.status().referenced
        wired.stage.home()
        here = wired.stage.status().position
        assert wired.position() == at(4, 5)
        motion.move(wired.stage, wired.stage_info, Point(here.x_mm + 1.24, here.y_mm), wired.sim.clock)
        assert wired.position() == at(4, 6)


@pytest.mark.parametrize("fault", [*sorted(REPLY_FAULTS), Fault.UNSOLICITED])
@pytest.mark.parametrize("delay_s", [None, 0.5])
def test_a_damaged_exchange_passes_and_keeps_the_position(wired, fault, delay_s):
    wired.sim.inject("stage", fault, delay_s and wired.sim.clock.now() + delay_s)
    try:
        with wired.lose_patience():
            read_back = wired.go(8, 9)
    except ReplyError:
        wired.stage.resynchronise()
        read_back = wired.go(8, 9)
    assert wired.position() == at(8, 9)
    assert read_back == pytest.approx(wired.point(8, 9), abs=0.003)


@pytest.mark.parametrize("fault", [Fault.RESET, Fault.STALL, Fault.LIMIT_SWITCH, Fault.LOST_STEPS])
def test_a_mishap_in_mid_move_loses_the_position_until_homing(wired, fault):
    if wired.sim.inject("stage", fault, wired.sim.clock.now() + 0.3).reported:
        with pytest.raises(PositionLostError):
            wired.go(10, 12)
        wired.stage.resynchronise()
        with pytest.raises(PositionLostError):
            wired.go(10, 12)
    else:
        wired.go(10, 12)
    assert wired.position() != at(10, 12)
    wired.stage.home()
    wired.go(7, 7)
    assert wired.position() == at(7, 7)


def test_a_restart_at_rest_forestalls_the_next_move(wired):
    wired.sim.inject("stage", Fault.RESET)
    with pytest.raises(PositionLostError):
        wired.go(9, 9)
    wired.sim.clock.sleep(10)
    assert wired.position() == at(2, 3)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_pulled_cable_lasts_and_the_homing_survives_it_unless_the_power_went(wired, restarts):
    wired.sim.inject("stage", Fault.PULLED_CABLE)
    for attempt in (wired.stage.status, wired.stage.connect):
        with pytest.raises(DeviceError, match="cable") as raised:
            attempt()
        assert type(raised.value) is DeviceError
    if restarts:
        wired.sim.inject("stage", Fault.RESET)
    wired.sim.mend()
    wired.stage.connect()
    assert wired.stage.status().referenced is not restarts
    if restarts:
        wired.stage.home()
    wired.go(6, 6)
    assert wired.position() == at(6, 6)
