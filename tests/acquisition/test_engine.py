import re
import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from instant import InstantDetector, InstantStage, own_rig
from scans import command, job, misfit, rig, wait_until

import maskraster.app as mr
from maskraster.app.acquisition.connection import open_devices
from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.files.scan import Flag
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.recon.orders import equal_spacing_below


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.scan"


def commanding(path, after, give, on=None, **recipe):
    """A started job that gives a command once so many readings are saved."""
    seen = []

    def count(reading):
        seen.append(reading)
        if len(seen) == after:
            give(running.control)

    running = job(path, on or rig(simulation={"speed": 200}), mr.Options(live=False, on_reading=count), **recipe)
    return running.start()


@pytest.mark.parametrize("order", ["progressive", "raster", "random", "equal", "adaptive", "adaptive-sequential"])
def test_every_order_reads_what_the_plate_shows(path, order):
    scan = mr.scan(path, rig(), readings=70, order=order)
    assert scan.outcome == "finished"
    assert [[r.row, r.col] for r in scan.usable_readings()] == scan.arrays["plan"].tolist()
    assert len(scan.usable_readings()) == 70
    assert misfit(scan) < 0.1


def test_the_adaptive_order_starts_from_the_equally_spaced_set_and_adds_new_positions(path):
    visited = [(r.row, r.col) for r in mr.scan(path, rig(), readings=70, order="adaptive").usable_readings()]
    spaced = set(map(tuple, equal_spacing_below((17, 19), 70).tolist()))
    assert set(visited[: len(spaced)]) == spaced
    assert len(set(visited)) == 70 > len(spaced)


def test_full_passes_visit_every_position_each_time(path):
    scan = mr.scan(path, rig(plate={"rows": 5}), readings="2x")
    visits = Counter((r.row, r.col) for r in scan.usable_readings())
    assert len(visits) == 35
    assert min(visits.values()) == 2


def test_a_raster_scan_images_its_region(path):
    region = {"x_mm": 2, "y_mm": 3, "width_mm": 12, "height_mm": 8, "step_mm": 1}
    scan = mr.scan(path, rig(), region=region)
    picture = mr.reconstruct(scan, "direct")
    assert picture.image.shape == (9, 13)
    assert np.corrcoef(picture.image.ravel(), scan.arrays["truth"].ravel())[0, 1] > 0.99
    assert min(r.commanded for r in scan.readings) == tuple(np.add(scan.rig.geometry.origin_mm, (2, 3)))


@pytest.mark.parametrize("recipe", [{}, {"settling": "full"}, {"motion": "continuous", "readings": "100%"}])
@pytest.mark.parametrize("preset", ["simulated", "simulated-bright"])
def test_the_time_estimate_holds(path, preset, recipe):
    recipe = {"readings": "60%"} | recipe
    took_s = mr.scan(path, rig(preset), **recipe).readings[-1].time_s
    assert mr.plan(rig(preset), **recipe).duration_s == pytest.approx(took_s, rel=0.1)


def test_a_duration_is_filled(path):
    assert mr.scan(path, rig(), duration_s="3min").readings[-1].time_s == pytest.approx(180, rel=0.1)


def test_modelling_the_filter_saves_time_and_costs_no_accuracy(tmp_path):
    quiet = rig("simulated", simulation={"ideal": True, "radiometer": {"system_k": 0}})
    waited, modelled = (
        mr.scan(tmp_path / f"{how}.scan", quiet, readings=55, settling=how) for how in ("full", "modelled")
    )
    assert modelled.readings[-1].time_s < 0.8 * waited.readings[-1].time_s
    assert misfit(modelled) < 0.03


def test_backlash_that_the_rig_knows_of_is_taken_up(tmp_path):
    loose = {"origin_mm": rig().geometry.origin_mm, "backlash_mm": (0.6, 0.6)}
    known = mr.scan(tmp_path / "known.scan", rig(geometry=loose, simulation={"geometry": loose}), readings=50)
    unknown = mr.scan(tmp_path / "unknown.scan", rig(simulation={"geometry": loose}), readings=50)
    assert misfit(known) < misfit(unknown) / 2


def test_a_path_beyond_the_travel_is_refused_before_anything_moves(path):
    running = job(path, rig(geometry={"origin_mm": (-10, -60)}))
    with pytest.raises(UserError, match=r"needs X from .* mm, but the stage travels from"):
        run_to_end(running)
    assert not path.exists()


def test_an_existing_file_is_left_alone(path):
    path.write_text("precious")
    with pytest.raises(UserError, match="exists already"):
        mr.scan(path, rig())
    assert path.read_text() == "precious"
    assert mr.scan(path, rig(), readings=5, overwrite=True).outcome == "finished"


@pytest.mark.parametrize("motion", ["step", "continuous"])
def test_pause_holds_the_stage_and_the_scan_goes_on_after_it(path, motion):
    running = commanding(path, 15, lambda control: control.pause(), readings=100, motion=motion)
    wait_until(lambda: running.status.state == State.PAUSED)
    bench = running.devices.simulator.bench
    held_at, held_s = bench.position(), bench.clock.now()
    wait_until(lambda: bench.clock.now() > held_s + 20)
    assert bench.position() == held_at
    running.control.resume()
    running.wait()
    scan = mr.read_scan(path)
    assert scan.outcome == "finished"
    assert sorted(r.step for r in scan.usable_readings()) == list(range(len(scan.arrays["plan"])))
    assert {r.segment for r in scan.readings} == {0, 1}
    assert misfit(scan) < 0.15


@pytest.mark.parametrize("motion", ["step", "continuous"])
@pytest.mark.parametrize("ending", ["stop", "halt"])
def test_an_ended_scan_keeps_its_readings_and_resumes(path, ending, motion):
    running = commanding(path, 20, lambda control: getattr(control, ending)(), readings="100%", motion=motion)
    running.wait()
    before = mr.read_scan(path)
    assert before.outcome == running.status.state == {"stop": "stopped", "halt": "halted"}[ending]
    assert 20 <= len(before.readings) < 300
    after = mr.resume(path, speed="max")
    assert after.readings[: len(before.readings)] == before.readings
    assert sorted(r.step for r in after.usable_readings()) == list(range(len(after.arrays["plan"])))
    assert np.all(np.diff([r.time_s for r in after.readings]) > 0)
    assert misfit(after) < 0.15


def test_halt_stops_the_stage_in_mid_move(path):
    slow = rig(simulation={"speed": 3, "mechanics": {"speed_mm_s": 1.0}}, geometry={"origin_mm": None})
    running = job(path, slow).start()
    bench = wait_until(lambda: running.devices).simulator.bench
    wait_until(lambda: bench.position()[0] > 0.5)
    running.control.halt()
    running.wait()
    assert running.status.state == State.HALTED
    assert bench.at_rest_since() <= bench.clock.time
    assert 0.5 < bench.position()[0] < 7  # the first position is row 8


def test_a_stage_without_switches_takes_a_manual_origin_and_returns_to_it(path):
    running = job(path, rig(stage={"home_switches": False}, geometry={"origin_mm": None}), readings=30)
    run_to_end(running)
    assert misfit(mr.read_scan(path)) < 0.1
    assert running.devices.simulator.bench.position() == pytest.approx((0, 0), abs=0.1)


@pytest.mark.parametrize("recipe", [{"order": "progressive"}, {"order": "equal"}, {"motion": "continuous"}])
def test_a_finished_scan_can_be_extended(path, recipe):
    before = mr.scan(path, rig(), readings="20%", **recipe)
    assert mr.resume(path).readings == before.readings
    after = mr.resume(path, readings="50%")
    assert after.readings[: len(before.readings)] == before.readings
    assert len(after.usable_readings()) == pytest.approx(162, abs=10)
    assert len({(round(r.row), round(r.col)) for r in after.usable_readings()}) > 130
    with pytest.raises(UserError, match="larger total"):
        mr.resume(path, readings="30%")


def test_resuming_restores_the_detector_s_settings(path):
    panel = rig(detector={"time_constant_s": None})
    found = mr.scan(path, panel, readings=10).instruments["detector"]["settings"]
    running = mr.ScanJob.resuming(path, mr.Options(live=False), "20")
    run_to_end(running)
    devices = running.devices
    assert devices.detector_info.settings == found != devices.detector_as_found.settings


def test_two_jobs_cannot_write_one_scan(path):
    running = commanding(path, 5, lambda control: control.pause())
    wait_until(lambda: running.status.state == State.PAUSED)
    try:
        with pytest.raises(UserError, match="is writing"):
            mr.resume(path)
    finally:
        running.control.stop()
        running.wait()


def test_the_scan_stops_at_the_quality_asked_for(path):
    scan = mr.scan(path, rig(), readings="100%", stop_at_psnr_db=20, method="bayes")
    error = mr.reconstruct(scan, "bayes").reconstruction.image - scan.arrays["truth"]
    assert len(scan.usable_readings()) < 280
    assert 20 * np.log10(np.ptp(scan.arrays["truth"]) / error.std()) > 20
    least_db, estimated_db = map(float, re.findall(r"([\d.]+) dB", scan.events[-1].message))
    assert 20 <= least_db <= estimated_db - 2.9


def test_the_scan_stops_when_the_code_is_read(path):
    scan = mr.scan(path, rig(plate={"rows": 41}, simulation={"scene": "qr"}), readings="60%", stop_when_decoded=True)
    assert scan.events[-1].message == "The code was read."
    assert len(scan.usable_readings()) < 700


def test_ctrl_c_does_not_wait_for_a_last_picture(path, monkeypatch):
    def interrupt(status):
        if status.done > 5:
            raise KeyboardInterrupt

    were_live = []
    monkeypatch.setattr("maskraster.app.acquisition.live.picture_of", lambda *given: were_live.append(given[2]) / 0)
    with pytest.raises(KeyboardInterrupt):
        run_to_end(job(path, rig(simulation={"speed": 50}), mr.Options(), readings="100%"), show=interrupt)
    assert mr.read_scan(path).outcome == "halted"
    assert all(were_live)


def test_a_failing_solver_never_ends_the_scan(path, monkeypatch):
    monkeypatch.setattr("maskraster.app.acquisition.live.picture_of", lambda *_: 1 / 0)
    running = job(path, options=mr.Options(), readings=30)
    assert run_to_end(running).state == State.FINISHED
    assert "division" in running.live.failure


def test_a_stuck_solver_never_delays_the_scan(path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr("maskraster.app.acquisition.live.picture_of", lambda *_: release.wait() / 0)
    running = job(path, options=mr.Options(), readings=60).start()
    try:
        wait_until(lambda: running.status.state == State.FINISHED)
    finally:
        release.set()
        running.wait()
    assert sum(r.flags != Flag.CHECK for r in mr.read_scan(path).readings) == 60


def test_two_programs_cannot_drive_one_rig(tmp_path):
    with open_devices(rig()) as devices:
        mr.save_rig(changed(devices.simulator.rig, simulation=None), tmp_path / "same.toml")
        second = command("scan", "--rig", tmp_path / "same.toml", "--home", "-o", tmp_path / "run.scan")
    assert second.returncode == 1
    assert "Another scan or program is using" in second.stderr


def test_the_computer_is_kept_awake_for_as_long_as_a_real_scan_runs(path, monkeypatch):
    happened = []

    @contextmanager
    def running(**_):
        happened.append("awake")
        yield
        happened.append("may sleep")

    monkeypatch.setattr("wakepy.keep.running", running)
    stage = InstantStage()
    own = {"stage": stage, "detector": InstantDetector(stage, 11)}
    mr.scan(path, own_rig(11), readings=2, on_reading=lambda _: happened.append("reading"), **own)
    assert happened == ["awake", "reading", "reading", "may sleep"]
