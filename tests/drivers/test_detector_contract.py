"""Every detector driver, against its emulator, with the bench's true signal as the judge."""

import json

import pytest
from instruments import DETECTORS, homed, rig, unconnected
from tds.scanning import ADDRESSES

from maskraster.drivers.catalogue import driver_names
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.simulators.faults import REPLY_FAULTS, Fault

EVERY = DETECTORS | {name: {"driver": name, "address": at, "range_ps": 30} for name, at in ADDRESSES.items()}
ONE_ECHO = {"layers": [], "height_um": 0, "noise": 0}
"""A sample whose traces' peak to peak is linear in the image."""


@pytest.fixture(params=EVERY)
def settings(request):
    return EVERY[request.param]


@pytest.fixture
def wired(settings):
    with homed(rig(detector=settings, tds=ONE_ECHO)) as wired:
        wired.go(2, 3)
        wired.settled()
        yield wired


def reads_rightly(wired, *positions):
    for row, col in positions:
        wired.go(row, col)
        sample = wired.settled()
        assert sample.level == pytest.approx(wired.expected(row, col), rel=2e-5)
        assert not sample.overloaded and not sample.unlocked
    return True


def test_the_contract_covers_every_driver():
    assert {settings["driver"] for settings in EVERY.values()} == set(driver_names("detector"))


def test_each_reading_belongs_to_its_position(wired):
    assert reads_rightly(wired, (0, 0), (10, 12), (4, 7))
    assert wired.expected(0, 0) != pytest.approx(wired.expected(4, 7), rel=1e-3)


def test_a_reading_takes_the_time_stated(wired):
    began = wired.sim.clock.now()
    wired.detector.arm()
    wired.detector.read()
    assert wired.sim.clock.now() - began == pytest.approx(wired.detector_info.reading_s, rel=0.1)


def test_its_settings_restore_its_state(wired, settings):
    stored = json.loads(json.dumps(wired.detector_info.settings))
    bare = {name: value for name, value in settings.items() if name in ("driver", "address")}
    with unconnected(rig(detector=bare | stored)) as other:
        assert other.detector.connect().settings == stored == wired.detector_info.settings


@pytest.mark.parametrize("fault", [*sorted(REPLY_FAULTS), Fault.UNSOLICITED])
def test_a_damaged_exchange_gives_no_value_and_shifts_no_later_one(wired, settings, fault):
    wired.sim.inject("detector", fault)
    if (settings["driver"], fault) == ("scancontrol", Fault.UNSOLICITED):  # its replies say what they answer
        assert reads_rightly(wired, (8, 1), (1, 9))
        return
    with pytest.raises(ReplyError), wired.lose_patience():
        wired.detector.read()
    wired.detector.resynchronise()
    assert reads_rightly(wired, (8, 1), (1, 9))


def test_a_restart_is_noticed_and_undone(wired):
    wired.sim.inject("detector", Fault.RESET)
    with pytest.raises(ReplyError), wired.lose_patience():
        wired.settled()
    wired.detector.resynchronise()
    assert reads_rightly(wired, (2, 3))


def test_an_overload_is_flagged_while_it_lasts(wired):
    wired.sim.inject("detector", Fault.OVERLOAD)
    assert wired.settled().overloaded and wired.settled().overloaded
    assert abs(wired.settled().level) < 1e38
    wired.sim.mend()
    assert reads_rightly(wired, (5, 5))


def test_a_pulled_cable_lasts_until_it_is_back(wired):
    wired.sim.inject("detector", Fault.PULLED_CABLE)
    with wired.lose_patience():
        for attempt in (wired.detector.read, wired.detector.resynchronise, wired.detector.connect):
            with pytest.raises(DeviceError, match="cable"):
                attempt()
    wired.sim.inject("detector", Fault.RESET)
    wired.sim.mend()
    wired.detector.close()
    assert wired.detector.connect().settings == wired.detector_info.settings
    assert reads_rightly(wired, (5, 5))
