from dataclasses import replace

import numpy as np
import pytest
from recon.synthetic import PLATE, read, scan, tool

from maskraster.recon.arrays import InputError
from maskraster.recon.limits import MAX_PATTERNS, MAX_READINGS
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import full_scan_length, plan_positions
from maskraster.recon.plates import make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing


def spoilt(measurements, added, **changes):
    return replace(measurements, values=measurements.values + measurements.values.std() * added, **changes)


@pytest.mark.parametrize("snr_db", [0, 15, 40])
def test_the_noise_is_measured(snr_db):
    assert prepare(scan(tool(), 500, snr_db)).snr_db == pytest.approx(snr_db, abs=4)


def test_steady_readings_are_left_alone():
    for seed in range(6):
        prepared = prepare(scan(tool(), seed=seed))
        assert not (prepared.drift.any() or prepared.rejected.any() or prepared.problem.nuisance.size)


def test_repeats_are_merged_and_weighted():
    problem = prepare(scan(tool(), 2 * full_scan_length(PLATE.shape))).problem
    assert problem.sensing.count == PLATE.pixels
    assert problem.noise_variance[0] < problem.noise_variance[1] / 5


@pytest.mark.parametrize("count", [220, 1200])
def test_drift_as_large_as_the_signal_is_found(count):
    steady, time = scan(tool(), count), np.linspace(0, 1, count)
    drift = 3 * np.exp(-3 * time) + np.sin(7 * time)
    found = prepare(spoilt(steady, drift - drift.mean())).drift / steady.values.std()
    assert np.std(found - drift) < 0.1


def test_drift_follows_the_times_given():
    steady = scan(tool())
    times_s = np.arange(220.0) + 400 * (np.arange(220) > 150)
    found = prepare(spoilt(steady, times_s / 200, times_s=times_s)).drift / steady.values.std()
    assert np.std(found - times_s / 200) < 0.1


def test_a_step_after_a_pause_is_found():
    steady, segments = scan(tool()), (np.arange(220) >= 130).astype(int)
    found = prepare(spoilt(steady, 3.0 * segments, segments=segments)).drift / steady.values.std()
    assert found[130] - found[129] == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize("size", [8, 1e3, 1e30])
def test_spikes_are_left_out_even_at_the_reference(size):
    spikes = np.zeros(220)
    spikes[[0, 57, 219]] = size, -8, 10
    readings = spoilt(scan(tool()), spikes)
    raw = readings.values.copy()
    prepared = prepare(readings)
    assert np.array_equal(prepared.rejected, spikes != 0)
    assert prepared.snr_db > 24
    assert np.array_equal(readings.values, raw)


def test_a_band_in_a_raster_scan_is_no_drift_and_a_bright_pixel_no_spike():
    scene = np.exp(-((np.arange(20)[:, None] - 10.0) ** 2) / 20) * np.ones(24)
    scene[4, 7] = 5
    prepared = prepare(read(SpotSensing.settled((20, 24), plan_positions((20, 24), 480, "raster")), scene))
    assert not (prepared.drift.any() or prepared.rejected.any())


def test_an_offset_is_told_from_the_level_where_the_patterns_differ_in_area():
    scene = tool((10, 12)) + 2
    readings = read(PatternSensing(np.random.default_rng(0).integers(0, 2, (300, 10, 12))), scene)
    prepared = prepare(replace(readings, values=readings.values + 1000))
    assert prepared.drift.mean() == pytest.approx(1000, abs=2)
    assert prepared.problem.level == pytest.approx(scene.mean(), abs=0.03)


def test_too_many_readings_are_refused():
    repeated = PlateSensing.settled(PLATE, np.zeros((MAX_READINGS + 1, 2)))
    different = PatternSensing(np.random.default_rng(0).random((MAX_PATTERNS + 1, 2, 2)))
    for sensing, cause in ((repeated, "1 to 200,000"), (different, "different patterns")):
        with pytest.raises(InputError, match=cause):
            prepare(Measurements(sensing, np.zeros(sensing.count)))


def test_readings_on_the_move_are_not_counted_as_different_patterns():
    rng, plate = np.random.default_rng(0), make_plate(5)
    sensing = PlateSensing.settled(plate, rng.random((MAX_PATTERNS + 1, 2)) * (4, 6))
    assert prepare(read(sensing, tool(plate.shape))).problem.sensing.count > MAX_PATTERNS
