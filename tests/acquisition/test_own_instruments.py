"""A rig that is not simulated, where nothing may move without consent."""

import math
import sys
from itertools import count

import numpy as np
import pytest
from instant import InstantDetector, InstantStage, own_rig
from scans import wait_until

import maskraster.app as mr
from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.files.scan import Flag
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry, Point
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import PositionLostError
from maskraster.drivers.stage import StageStatus


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.scan"


def instruments(homed=True):
    stage = InstantStage(homed)
    return {"stage": stage, "detector": InstantDetector(stage, 11)}


def test_homing_needs_consent(path):
    own = instruments(homed=False)
    with pytest.raises(UserError, match="consent"):
        mr.scan(path, own_rig(11), **own)
    with pytest.raises(UserError, match="not been homed"):
        mr.scan(path, own_rig(11), ask=lambda question: False, **own)
    assert (own["stage"].homed, own["stage"].moves, path.exists()) == (False, 0, False)
    scan = mr.scan(path, own_rig(11), home=True, **own)
    assert (scan.outcome, scan.rig.simulated) == ("finished", False)


def test_resuming_asks_before_it_homes_and_needs_the_objects_again(path):
    mr.scan(path, own_rig(11), readings=20, **instruments())
    with pytest.raises(UserError, match="passes `stage=`"):
        mr.resume(path, readings=30)
    own, asked = instruments(), []

    def ask(question):
        asked.append((question.kind, own["stage"].moves))
        return True

    assert len(mr.resume(path, readings=30, ask=ask, **own).usable_readings()) == 30
    assert asked == [("home", 0)]


def test_the_operator_jogs_to_a_manual_origin(path):
    own = instruments()
    rig = changed(own_rig(11), geometry=Geometry())
    job = mr.ScanJob.new(path, rig, Recipe(readings=5, order="raster"), mr.Options(live=False, **own)).start()
    question = wait_until(lambda: job.status.question)
    job.control.jog(2, 1)
    wait_until(lambda: own["stage"].at == Point(2, 1))
    job.control.agree(question)
    job.wait()
    assert job.status.state == State.FINISHED
    assert [reading.commanded for reading in mr.read_scan(path).readings] == [(x, 1) for x in range(2, 7)]
    assert own["stage"].at == (2, 1)


def test_a_value_that_is_no_number_is_flagged_and_retaken(path):
    own = instruments()
    read, spoiled = own["detector"].read, iter([False, True])
    own["detector"].read = lambda: Sample(math.nan) if next(spoiled, False) else read()
    scan = mr.scan(path, own_rig(11), readings=5, **own)
    assert [reading.flags for reading in scan.readings] == [0, Flag.NOT_A_NUMBER, 0, 0, 0, 0]


def test_a_bug_in_a_driver_halts_the_stage_and_keeps_the_readings(path):
    own, halts = instruments(), []
    read, left = own["detector"].read, iter(range(3))
    own["detector"].read = lambda: [read(), 1 / (2 - next(left))][0]
    own["stage"].halt = lambda: halts.append(True)
    with pytest.raises(ZeroDivisionError):
        mr.scan(path, own_rig(11), **own)
    scan = mr.read_scan(path)
    assert halts
    assert (len(scan.readings), scan.outcome) == (2, "failed")
    assert "division by zero" in scan.events[-1].message


def test_an_object_is_not_mixed_with_a_simulation(path):
    with pytest.raises(UserError, match="beside a simulated one"):
        mr.scan(path, stage=InstantStage())


def test_consent_in_advance_covers_one_homing(path):
    own, attempts = instruments(homed=False), []

    def home_into_an_obstacle():
        attempts.append(True)
        raise PositionLostError("It stalled.")

    own["stage"].home = home_into_an_obstacle
    with pytest.raises(UserError, match="stalled"):
        mr.scan(path, own_rig(11), home=True, **own)
    assert len(attempts) == 1


def test_a_scan_to_be_overwritten_stays_until_the_new_one_has_a_reading(path):
    before = mr.scan(path, own_rig(11), readings=5, **instruments())
    with pytest.raises(UserError, match="consent"):
        mr.scan(path, own_rig(11), overwrite=True, **instruments(homed=False))
    assert mr.read_scan(path).readings == before.readings
    assert len(mr.scan(path, own_rig(11), readings=6, overwrite=True, **instruments()).readings) == 6
    assert list(path.parent.iterdir()) == [path]


def test_pause_holds_the_closing_check_too(path):
    own, reads = instruments(), count(1)
    job = mr.ScanJob.new(path, own_rig(11), Recipe(readings=70), mr.Options(live=False, **own))
    read = own["detector"].read
    own["detector"].read = lambda: [read(), next(reads) == 70 and job.control.pause()][0]
    job.start()
    wait_until(lambda: job.status.state == State.PAUSED or job.status.state.ended)
    held = job.status.state, own["stage"].moves
    job.control.resume()
    job.wait()
    assert (*held, job.status.state) == (State.PAUSED, 70, State.FINISHED)


def test_a_halt_in_the_last_reading_forestalls_the_return_to_the_origin(path):
    own = instruments()
    job = mr.ScanJob.new(
        path, changed(own_rig(11), geometry=Geometry()), Recipe(readings=1), mr.Options(live=False, **own)
    )
    read = own["detector"].read
    own["detector"].read = lambda: [read(), job.control.halt()][0]
    assert run_to_end(job, lambda question: True).state == State.HALTED
    assert (own["stage"].moves, len(mr.read_scan(path).readings)) == (1, 1)


def test_an_origin_set_by_hand_outlasts_homing_on_switches(path):
    own, asked = instruments(), []
    start_move = own["stage"].start_move

    def stall_once(target, speed_mm_s=None):
        start_move(target)
        if own["stage"].moves == 3:
            raise PositionLostError("It stalled.")

    own["stage"].start_move = stall_once
    rig = changed(own_rig(11), geometry=Geometry())
    scan = mr.scan(path, rig, readings=5, ask=lambda question: not asked.append(question.kind), **own)
    assert asked == ["origin", "home"]
    assert all(reading.commanded == (reading.col, reading.row) for reading in scan.readings)


def test_a_jog_past_the_travel_is_refused_and_the_question_stands(path):
    own = instruments()
    rig = changed(own_rig(11), geometry=Geometry())
    job = mr.ScanJob.new(path, rig, Recipe(readings=5, order="raster"), mr.Options(live=False, **own)).start()
    question = wait_until(lambda: job.status.question)
    job.control.jog(-1, 0)
    job.control.jog(2, 0)
    job.control.agree(question)
    job.wait()
    assert (job.status.state, own["stage"].at) == (State.FINISHED, (2, 0))
    assert "end of its travel" in mr.read_scan(path).events[1].message


def test_a_driver_may_answer_in_numpy_s_own_types(path):
    own = instruments()
    stage, read, spoiled = own["stage"], own["detector"].read, iter([True])
    stage.status = lambda: StageStatus(Point(np.float32(stage.at.x_mm), np.int64(stage.at.y_mm)), moving=False)
    own["detector"].read = lambda: Sample(np.float32(read().level), *[np.bool_(next(spoiled, False))] * 2)
    scan = mr.scan(path, own_rig(11), readings=5, **own)
    assert scan.readings[0].flags == Flag.OVERLOAD | Flag.UNLOCKED
    assert all(reading.read_back == reading.commanded for reading in scan.readings)


def test_a_callback_that_exits_ends_the_scan(path):
    job = mr.ScanJob.new(path, own_rig(11), Recipe(), mr.Options(False, on_reading=sys.exit, **instruments())).start()
    assert job.wait(60)
    assert isinstance(job.error, SystemExit)
