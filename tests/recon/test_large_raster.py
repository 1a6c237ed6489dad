"""Rasters past the size that is solved as a whole."""

from dataclasses import replace

import numpy as np
import pytest
import segno
from scipy import ndimage

from maskraster.recon import InputError, Measurements, SpotSensing, corrected, plan_positions, reconstruct
from maskraster.recon.limits import is_large
from maskraster.recon.orders import full_scan_length, pass_ends, reference_position, spots
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.recon.orders.tours import along_a_curve

SHAPE = (121, 139)
PIXELS = SHAPE[0] * SHAPE[1]
DOWN, ACROSS = np.indices(SHAPE)
SCENE = ndimage.gaussian_filter((np.hypot(DOWN - 50, ACROSS - 60) < 30) + 0.5 * (abs(DOWN + ACROSS - 190) < 9), 0.7)
ROWS = plan_positions(SHAPE, full_scan_length(SHAPE, "raster"), "raster")
PLAIN_ROWS = ROWS[-PIXELS:]


def read(positions, scene=SCENE, noise=0.02, drift=0.0):
    sensing = SpotSensing.settled(scene.shape, positions)
    wander = drift * np.sin(np.linspace(0, 9, sensing.count))
    return Measurements(sensing, np.random.default_rng(0).normal(sensing.forward(scene) + wander, noise))


def hope_db(result, scene=SCENE):
    return 20 * np.log10(np.std(result.image - scene) / result.error_rms)


def test_a_complete_raster_shows_its_measured_values_in_any_unit():
    assert is_large(SHAPE)
    readings = read(PLAIN_ROWS)
    readings = replace(readings, values=295 + 1e-6 * readings.values)
    result = reconstruct(readings)
    assert np.array_equal(result.image[tuple(PLAIN_ROWS.T)], readings.values)
    assert (result.method, result.findings, result.noise_measured) == ("measured", (), False)
    assert result.noise_std == pytest.approx(2e-8, rel=0.15)


@pytest.mark.parametrize("order", ["raster", "progressive"])
def test_revisits_take_out_drift_and_a_spike_but_leave_a_defect(order):
    scene = SCENE.copy()
    scene[10, 10] = 1
    readings = read(positions := plan_positions(SHAPE, 3 * full_scan_length(SHAPE, order), order), scene, drift=0.2)
    readings.values[5000] += 5
    result = reconstruct(readings)
    assert np.flatnonzero(result.rejected).tolist() == [5000]
    assert np.std(result.image - scene) < 0.013 and abs(hope_db(result, scene)) < 2
    assert result.image[10, 10] - result.image[10, 12] == pytest.approx(1, abs=0.06)
    once = reconstruct(readings.take(np.arange(6000, len(positions))[-len(positions) // 3 :]))
    assert np.std(once.image - scene) < (0.03 if order == "progressive" else 0.04)


def test_spikes_that_no_revisit_can_judge_stay_in_the_image_and_count_in_its_error():
    readings, hit = read(ROWS), np.random.default_rng(3).random(len(ROWS)) < 0.01
    result = reconstruct(replace(readings, values=readings.values + hit))
    assert np.std(result.image - SCENE) > 0.09 and abs(hope_db(result)) < 3


@pytest.mark.parametrize(
    "positions",
    [
        plan_positions(SHAPE, PIXELS // 30),
        plan_positions(SHAPE, PIXELS // 5, "random"),
        plan_positions(SHAPE, PIXELS // 2, "equal"),
        plan_sweeps(SHAPE, PIXELS // 8),
        ROWS[: PIXELS // 2],
    ],
    ids=["lattice", "random", "equal", "net", "stopped"],
)
def test_the_error_of_a_partial_raster_is_honest(positions):
    assert -5 < hope_db(reconstruct(read(positions), live=True)) < 3


def test_a_prior_improves_on_the_preview_and_adapting_on_the_lattice():
    first = plan_positions(SHAPE, PIXELS // 10)
    visited = np.zeros(SHAPE, bool)
    visited[tuple(first.T)] = True
    so_far = reconstruct(read(first), live=True)
    chosen = spots.most_telling(so_far.image, so_far.std, visited, PIXELS // 10)
    assert len(np.unique(chosen, axis=0)) == PIXELS // 10 and not visited[tuple(chosen.T)].any()
    even, adapted = read(plan_positions(SHAPE, PIXELS // 5)), read(np.vstack([first, chosen]))
    results = reconstruct(even, live=True), reconstruct(adapted, live=True), reconstruct(adapted)
    errors = [np.std(result.image - SCENE) for result in results]
    assert errors[0] > 1.2 * errors[1] and errors[1] > 1.5 * errors[2]
    assert results[2].weights_version and hope_db(results[2]) < 3


@pytest.mark.parametrize("lag", [0.5, 1, 1.5])
def test_a_lag_is_found_and_corrected(lag):
    readings, steps = read(PLAIN_ROWS, noise=0), np.arange(PIXELS)
    late = np.random.default_rng(0).normal(np.interp(steps - lag, steps, readings.values), 0.01)
    lagged = replace(readings, values=late)
    before, after = reconstruct(lagged), reconstruct(corrected(lagged))
    assert before.findings[0].correctable and hope_db(before) < 3 and not after.findings
    assert np.std(after.image - SCENE) < 0.7 * np.std(before.image - SCENE)


def test_clipping_is_named_but_stripes_and_a_masked_background_are_not():
    hill = np.exp(-(np.hypot(DOWN - 60, ACROSS - 70) ** 2) / 900)
    readings = read(PLAIN_ROWS, hill, 0.005)
    clipped = replace(readings, values=readings.values.clip(max=0.8))
    assert [finding.kind for finding in reconstruct(clipped).findings] == ["clipping"]
    masked = replace(readings, values=np.where(readings.values > 0.01, 1 + readings.values, 0))
    for sound in (masked, read(PLAIN_ROWS, np.sin((DOWN + ACROSS) / 1.5)), read(PLAIN_ROWS, noise=0)):
        assert reconstruct(sound).findings == ()


def test_a_blank_has_no_signal_and_one_pixel_is_a_signal():
    blank, point = np.zeros(SHAPE), 0.2 * (DOWN == 7) * (ACROSS == 9)
    for readings in (read(ROWS, blank), read(PLAIN_ROWS, blank), read(ROWS, blank, 0)):
        result = reconstruct(readings)
        assert (result.psnr_db, [finding.kind for finding in result.findings]) == (0, ["no-signal"])
    assert reconstruct(read(ROWS, point)).findings == ()


@pytest.mark.parametrize("shape", [(1, 20_000), (9000, 2), SHAPE])
@pytest.mark.parametrize("count", [1, 2, 5, 200])
def test_any_shape_gives_an_image_from_its_first_readings_on(shape, count):
    result = reconstruct(read(plan_positions(shape, 200)[:count], np.indices(shape).sum(axis=0) / 1e4), live=count > 5)
    assert np.isfinite([result.image, result.std]).all()


def test_a_code_is_read_and_a_two_level_method_is_refused():
    code = np.kron(np.array(segno.make_qr("LARGE").matrix, float), np.ones((4, 4)))
    readings = read(ROWS, np.pad(code, [(15, 22), (25, 30)]), 0.05)
    assert reconstruct(readings).text == "LARGE"
    with pytest.raises(InputError, match="takes up to 16,640 pixels"):
        reconstruct(readings, "binary")


def test_the_progressive_order_covers_a_large_field_evenly_and_once():
    shape = 200, 310
    plan = plan_positions(shape, full_scan_length(shape))
    assert np.array_equal(plan[:5000], plan_positions(shape, 5000))
    assert len(np.unique(plan, axis=0)) == 200 * 310 == (plan != reference_position(shape)).any(axis=1).sum() + 1
    for end in pass_ends(shape)[5:9]:
        visited = np.zeros(shape, bool)
        visited[tuple(plan[:end].T)] = True
        assert spots.largest_gap(visited) < 3 * np.sqrt(visited.size / end)
    assert np.median(np.abs(np.diff(plan, axis=0)).max(axis=1)) <= 4


def test_the_curve_moves_one_pixel_at_a_time():
    assert (np.abs(np.diff(along_a_curve(np.argwhere(np.ones((32, 32)))), axis=0)).sum(axis=1) == 1).all()
