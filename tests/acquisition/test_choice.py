"""What a scan chooses when the operator gives only a time, a quality or nothing."""

from dataclasses import replace

import numpy as np
import pytest
from instruments import DETECTORS, unconnected
from instruments import rig as wired_rig
from scans import job, misfit, rig

import maskraster.app as mr
from maskraster.app.desk.scan.forecast import forecast
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe, Region
from maskraster.drivers.lockin import LockIn
from maskraster.recon.limits import most_readings
from maskraster.recon.orders.spots import largest_gap

SQUARE = Region(width_mm=23, height_mm=23, step_mm=1)


def planned(on, **recipe):
    return forecast(on, Recipe(**recipe), {}, advise=True)


def test_a_time_is_filled_with_sweeps_and_the_scan_says_what_it_chose(tmp_path):
    scan = mr.scan(tmp_path / "run.scan", rig("simulated"), duration_s=60)
    assert 52 < scan.readings[-1].time_s - scan.readings[0].time_s < 66
    assert (scan.recipe.motion, scan.instruments["detector"]["time_constant_s"]) == ("continuous", 0.03)
    assert scan.events[0].message.startswith(f"Sweeps at {scan.recipe.sweep_mm_s:.2g} mm/s")
    assert "Time constant 30 ms" in scan.events[0].message


@pytest.mark.parametrize("preset", ["simulated", "simulated-bright", "simulated-indoor"])
@pytest.mark.parametrize("seconds", [3, 20, 61, 500, 7200])
def test_a_plan_fits_its_time(preset, seconds):
    plan = planned(rig(preset), duration_s=seconds)
    assert plan.duration_s < 1.01 * seconds
    assert plan.duration_s > 0.7 * seconds or seconds < 10 or preset == "simulated-bright"


def test_noise_slows_the_default_scan_and_the_rigs_own_filter_speaks_for_it_where_it_is_not_stated():
    bright, usual, faint = (planned(rig(f"simulated{name}")).duration_s for name in ("-bright", "", "-indoor"))
    assert bright < usual < faint / 10
    assert planned(rig(mask_snr_db=None)).duration_s < planned(rig(mask_snr_db=0.0)).duration_s / 5


@pytest.mark.parametrize(
    "bench", [{}, {"link_latency_s": 0.016}, {"link_latency_s": 0.3}, {"mechanics": {"acceleration_mm_s2": 100}}]
)
@pytest.mark.parametrize("detector", [{}, {"time_constant_s": 3.0}])
def test_the_default_is_never_slower_than_stepping(bench, detector):
    on = rig("simulated", simulation=bench, detector=detector)
    assert planned(on).duration_s <= planned(on, motion="step").duration_s


def test_the_longest_sweep_that_is_planned_can_be_reconstructed():
    most = most_readings((41, 43))
    assert 0.99 * most < planned(rig(), motion="continuous", readings=most).count <= most


def test_what_the_operator_gives_is_honoured(tmp_path):
    given = rig(detector={"time_constant_s": 0.03, "slope_db": 6})
    scan = mr.scan(tmp_path / "run.scan", given, readings=41, sweep_mm_s=2)
    assert (len(scan.usable_readings()), scan.recipe.sweep_mm_s) == (41, pytest.approx(2))
    assert [scan.instruments["detector"][name] for name in ("time_constant_s", "poles")] == [0.03, 1]
    assert np.median(np.diff([reading.time_s for reading in scan.readings])) == pytest.approx(1.24 / 2, rel=0.02)
    assert planned(rig(), readings=41).remark.startswith("Stops at each position")
    assert "6 dB per octave" in planned(rig(detector={"slope_db": 6})).remark


def test_a_slow_detector_that_describes_no_filter_is_read_at_rest():
    meter = mr.dry_run_of(mr.load_rig("zaber-3446x"))
    assert planned(meter).remark.startswith("Sweeps")
    assert planned(meter.with_settings(detector={"settling_s": 0.5})).remark.startswith("Stops")


def test_a_quality_is_pursued_in_passes_that_each_cover_the_plate():
    plan = planned(rig(plate={"rows": 41}), stop_at_psnr_db=30)
    assert plan.count > 2 * 41 * 43
    assert np.ptp(plan.positions[:220], axis=0).min() > 30


@pytest.mark.parametrize("name", ["sr830-rs232", "sr860"])
def test_a_borrowed_filter_is_put_back_and_never_lets_the_choppers_ripple_through(name):
    free = {key: value for key, value in DETECTORS[name].items() if key not in ("time_constant_s", "slope_db")}
    with unconnected(wired_rig(detector=free | {"reference": "internal", "frequency_hz": 20})) as wired:
        found = wired.detector.connect()
        assert min(each.time_constant_s for each in found.free_filters) == 0.1
        assert wired.detector.set_filter(1.0, 4).settings != found.settings
        wired.detector.close()
        later = type(wired.detector)(wired.detector._given, wired.sim.clock)
        assert later.connect().settings == found.settings
        later.close()


def test_sweeps_that_the_link_cannot_keep_up_with_slow_down_and_say_so(tmp_path, monkeypatch):
    connect = LockIn.connect
    monkeypatch.setattr(LockIn, "connect", lambda lock_in: replace(connect(lock_in), reading_s=0.001))
    job(tmp_path / "run.scan", rig(simulation={"link_latency_s": 0.12}), motion="continuous").start().wait()
    scan = mr.read_scan(tmp_path / "run.scan")
    assert "too late for the link or the computer" in next(e.message for e in scan.events if e.kind == "slowed")
    assert {reading.step for reading in scan.usable_readings()} == set(range(len(scan.arrays["plan"])))
    assert misfit(scan) < 0.1


def read_pixels(scan):
    visited = np.zeros(scan.shape, bool)
    visited[tuple(np.array([(reading.row, reading.col) for reading in scan.usable_readings()], int).T)] = True
    return visited


def test_a_partial_raster_reads_where_the_image_has_edges(tmp_path):
    scan = mr.scan(tmp_path / "run.scan", rig(), region=SQUARE, readings="20%")
    slope = np.hypot(*np.gradient(scan.arrays["truth"]))
    edges, visited = slope > np.quantile(slope, 0.7), read_pixels(scan)
    assert (scan.recipe.order, len(scan.usable_readings())) == ("adaptive", 115)
    assert visited[edges].mean() > 1.5 * visited[~edges].mean()


def test_no_disc_as_wide_as_the_stated_gap_escapes_an_adaptive_raster(tmp_path):
    scan = mr.scan(tmp_path / "run.scan", rig(simulation={"scene": "blank"}), region=SQUARE, largest_gap_mm=5)
    stated_mm = float(scan.events[0].message.split("wider than ")[1].split()[0])
    centres = np.random.default_rng(0).uniform(stated_mm / 2, 23 - stated_mm / 2, (3000, 1, 2))
    nearest = np.linalg.norm(centres - np.argwhere(read_pixels(scan)), axis=2).min(axis=1)
    assert 2 * nearest.max() <= stated_mm <= 5


def test_a_stop_rule_waits_for_the_largest_gap(tmp_path):
    region = Region(width_mm=13, height_mm=13, step_mm=1)
    scan = mr.scan(tmp_path / "run.scan", rig(), region=region, largest_gap_mm=2.5, stop_at_psnr_db=1, method="wiener")
    assert largest_gap(read_pixels(scan)) <= 2.5


def test_a_gap_along_a_narrow_strip_counts_in_full():
    assert largest_gap(np.arange(50)[None] % 6 == 1) == 6


@pytest.mark.parametrize(
    ("preset", "recipe", "count"),
    [
        ("simulated", {"motion": "continuous", "readings": 100, "duration_s": 600}, 100),
        ("simulated", {"region": SQUARE, "largest_gap_mm": 3, "duration_s": 3600}, None),
        ("simulated", {"region": SQUARE, "motion": "step", "duration_s": 120}, None),
        ("simulated", {"duration_s": 1}, None),
        ("simulated-tds", {"region": SQUARE, "motion": "continuous", "readings": 100, "duration_s": 900}, 100),
    ],
)
def test_a_time_is_kept_together_with_the_other_settings(preset, recipe, count):
    plan = planned(rig(preset), **recipe)
    assert plan.duration_s <= 1.01 * recipe["duration_s"]
    assert count in (None, plan.count)


def test_a_spectrometer_scans_adaptively_too(tmp_path):
    region = Region(width_mm=9, height_mm=9, step_mm=1)
    scan = mr.scan(tmp_path / "run.scan", rig("simulated-tds"), region=region, readings=40, order="adaptive")
    assert len(scan.usable_readings()) == 40 > read_pixels(scan).sum() > 33


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"region": SQUARE, "largest_gap_mm": 3, "readings": 20}, "takes .* readings, and this scan has only 20"),
        ({"region": SQUARE, "largest_gap_mm": 1}, "smaller step"),
        ({"largest_gap_mm": 3}, "adaptive raster"),
        ({"sweep_mm_s": 3, "motion": "step"}, "continuous scan"),
    ],
)
def test_what_cannot_be_kept_is_refused_with_its_cause(recipe, cause):
    with pytest.raises(UserError, match=cause):
        mr.plan(rig(), **recipe)
