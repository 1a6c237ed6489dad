import sys
from contextlib import contextmanager

import faults
import numpy as np
import pytest
from scans import job, misfit, rig, wait_until

import maskraster.app as mr
from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.scan_setup import open_existing, open_new
from maskraster.app.files.scan import Flag
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe
from maskraster.simulators.faults import Fault
from maskraster.simulators.scenes import load_scene


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.scan"


@contextmanager
def tampered(opening, tamper):
    with opening as opened:
        tamper(opened.devices.simulator)
        yield opened


def faulty(path, role, fault, at_s, duration_s=None, options=None, **recipe):
    opening = open_new(path, rig(), Recipe(**{"readings": 100} | recipe), False, None, None)
    inject = tampered(opening, lambda simulator: simulator.inject(role, fault, at_s, duration_s))
    return mr.ScanJob(path, options or mr.Options(live=False), inject)


def kinds(scan):
    return [event.kind for event in scan.events]


@pytest.mark.parametrize("seed", range(0, 40, 3))
def test_seeded_faults_on_every_driver_cost_no_reading_and_misplace_none(path, seed):
    assert set(faults.run_trial(seed, path).failures) <= set(faults.SILENT_FAILURES)


@pytest.mark.parametrize("recipe", [{}, {"order": "equal"}, {"motion": "continuous", "readings": 200}])
def test_steps_lost_in_silence_are_caught_and_their_readings_retaken(path, recipe):
    run_to_end(faulty(path, "stage", Fault.LOST_STEPS, 45 if "motion" in recipe else 85, **recipe))
    scan = mr.read_scan(path)
    doubted = [reading for reading in scan.readings if Flag.POSITION_DOUBTFUL in reading.flags]
    assert 0 < len(doubted) < len(scan.usable_readings()) == len(scan.arrays["plan"])
    assert kinds(scan).count("homed") == 2
    assert misfit(scan) < 0.1


def test_an_overloaded_reading_is_kept_flagged_and_retaken(path):
    run_to_end(faulty(path, "detector", Fault.OVERLOAD, 60, 2.0))
    scan = mr.read_scan(path)
    overloaded = [reading for reading in scan.readings if Flag.OVERLOAD in reading.flags]
    assert overloaded
    assert len(scan.usable_readings()) == 100
    assert not set(overloaded) & set(scan.usable_readings())


@pytest.mark.parametrize(
    ("role", "fault", "cause"),
    [
        ("detector", Fault.OVERLOAD, "overloaded"),
        ("detector", Fault.LOST_REFERENCE, "lost its reference"),
        ("detector", Fault.PULLED_CABLE, "cable"),
        ("stage", Fault.PULLED_CABLE, "cable"),
    ],
)
def test_a_lasting_fault_waits_with_its_cause_and_goes_on_once_mended(path, role, fault, cause):
    running = faulty(path, role, fault, 60).start()
    question = wait_until(lambda: running.status.question)
    assert cause in question.cause
    running.devices.simulator.mend()
    running.control.agree(question)
    running.wait()
    scan = mr.read_scan(path)
    assert (scan.outcome, len(scan.usable_readings())) == ("finished", 100)
    assert misfit(scan) < 0.1


def test_with_nobody_to_ask_a_lasting_fault_ends_the_scan_with_its_cause(path):
    with pytest.raises(UserError, match="cable"):
        run_to_end(faulty(path, "detector", Fault.PULLED_CABLE, 60))
    assert mr.read_scan(path).outcome == "failed"
    assert len(mr.resume(path).usable_readings()) == 100


def test_a_recipe_may_allow_reconnecting_unattended(path):
    running = faulty(path, "detector", Fault.PULLED_CABLE, 60, reconnect_s=100).start()
    wait_until(lambda: running.status.state == State.RECONNECTING)
    running.devices.simulator.mend()
    assert running.wait(60)
    assert running.status.state == State.FINISHED


def test_resuming_with_another_sample_asks_and_mixes_nothing(path):
    before = mr.scan(path, rig(), readings=60)
    swapped = tampered(open_existing(path, "100", None, None, None), lambda s: s.bench.show(load_scene("scissors")))
    with pytest.raises(UserError, match="sample or the alignment has changed"):
        run_to_end(mr.ScanJob(path, mr.Options(live=False), swapped))
    assert mr.read_scan(path).usable_readings() == before.usable_readings()


def test_the_user_s_command_hears_of_the_fault_and_the_end_and_no_text_is_run(tmp_path):
    path, heard, script = tmp_path / "a & b $(c).scan", tmp_path / "heard", tmp_path / "hear.py"
    heard.mkdir()
    script.write_text(
        "import os, pathlib\n"
        f"pathlib.Path({str(heard)!r}, os.environ['MASKRASTER_EVENT']).write_text(os.environ['MASKRASTER_FILE'])"
    )
    options = mr.Options(live=False, notify=f'"{sys.executable}" "{script}"')
    with pytest.raises(UserError):
        run_to_end(faulty(path, "detector", Fault.PULLED_CABLE, 60, options=options))
    wait_until(lambda: {f.name: f.read_text() for f in heard.iterdir()} == {"fault": str(path), "failed": str(path)})


def test_a_full_disk_is_found_before_the_scan(path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(UserError, match="0 MB free"):
        mr.scan(path, rig())
    assert not path.exists()


def test_a_disk_that_fills_holds_the_scan_and_loses_nothing(path):
    reported = []
    running = job(
        path, rig(simulation={"speed": 300}), mr.Options(live=False, on_reading=reported.append), readings=200
    )
    running.start().control.pause()
    wait_until(lambda: running.status.state == State.PAUSED)
    running._writer.flush()
    database = running._writer._connection
    database.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the present size
    running.control.resume()
    question = wait_until(lambda: running.status.question)
    assert "disk is full" in question.cause
    assert mr.read_scan(path).readings == reported
    database.execute("PRAGMA max_page_count = 100000")
    running.control.agree(question)
    running.wait()
    scan = mr.read_scan(path)
    assert scan.readings == reported
    assert np.array_equal([r.step for r in scan.usable_readings()], np.arange(200))


def test_a_goal_reached_with_slipped_readings_does_not_end_the_scan(path):
    def reach_the_goal(reading):
        if reading.step == 110 and "doubt" not in kinds(running.snapshot()):
            running.control.goal = "It looks good."

    options = mr.Options(live=False, on_reading=reach_the_goal)
    running = faulty(path, "stage", Fault.LOST_STEPS, 70, options=options, readings=200, order="equal")
    status = run_to_end(running)
    scan = mr.read_scan(path)
    assert "doubt" in kinds(scan)
    assert len(scan.usable_readings()) > 110
    assert not status.message


@pytest.mark.parametrize(("kind", "seed"), [("automatic", 10), ("held", 1), ("series", 2)])
def test_seeded_faults_in_automatic_sweeps_on_a_held_connection_and_in_a_series(path, kind, seed):
    """In the first, a bad reply breaks off the check that has to find a slip."""
    assert not faults.run_trial(seed, path, kind).failures


def test_an_overload_over_the_last_readings_leaves_no_position_out(path):
    assert not faults.run_trial(82, path).failures


def test_a_slip_found_on_reconnecting_is_mended_by_homing_and_costs_only_the_last_readings(path):
    trial = faults.run_trial(84, path)
    assert (trial.failures, trial.questions) == ([], ["fault", "fault"])
    assert not mr.read_scan(path).readings[0].flags
