from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import zoom
from tds import samples
from tds.samples import DELAYS_PS, PATTERN_PS, SURFACE_PS, likeness, psnr, through_mask

from maskraster.recon.arrays import InputError
from maskraster.recon.tds.gauge import trace_gauge
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.quantities import band_phase, gated_field
from maskraster.recon.tds.traces import check_cube_size, check_traces

# A mask of 17 x 19 changes a trace 2.3 times as much as one of 41 x 43, so these stand for 5 fs and 1 % there.
LATE_PS, GAINS = np.random.default_rng(1).normal([[0], [1]], [[0.012], [0.023]], (2, 160))
COVERED, _ = samples.cube()


def solved(truth, **rig):
    return MaskCube(*through_mask(truth, **rig), "bayes")


def gated(cube, gate_ps=PATTERN_PS):
    return cube.image(gated_field(DELAYS_PS, gate_ps)).reconstruction


def true_image(truth, gate_ps=PATTERN_PS):
    return gated_field(DELAYS_PS, gate_ps).of(truth.reshape(-1, len(DELAYS_PS))).reshape(truth.shape[:2])


@pytest.fixture(scope="module")
def jittery():
    return solved(COVERED, gains=GAINS, late_ps=LATE_PS)


def test_gating_finds_the_hidden_pattern_and_leaves_the_cover_blank(jittery):
    assert PATTERN_PS[0] < np.mean(jittery.automatic_gate_ps) < PATTERN_PS[1]
    assert psnr(gated(jittery).image, true_image(COVERED)) > 24
    cover = gated(jittery, SURFACE_PS).image
    assert cover.std() < 0.015 * cover.mean()


def test_5_fs_and_1_percent_cost_under_2_db_at_the_usual_size():
    truth, _ = samples.cube(zoom(samples.SCENE, (41 / 17, 43 / 19), order=0))
    late_ps, gains = np.random.default_rng(2).normal([[0], [1]], [[0.005], [0.01]], (2, 353))
    rigs = {}, {"gains": gains, "late_ps": late_ps}
    stable, unsteady = (psnr(gated(solved(truth, count=353, **rig)).image, true_image(truth)) for rig in rigs)
    assert unsteady > stable - 2 > 20


def test_each_traces_delay_and_gain_are_found(jittery):
    assert np.std(jittery.jitter_ps - LATE_PS) < 0.25 * LATE_PS.std()
    assert np.std(jittery.gains - GAINS) < 0.1 * GAINS.std()


def test_the_error_figure_is_near_the_true_error(jittery):
    picture = gated(jittery)
    assert 0.6 < picture.error_rms / np.sqrt(np.mean((picture.image - true_image(COVERED)) ** 2)) < 3


def test_a_drift_of_many_samples_a_blocked_beam_and_a_baseline_do_no_harm():
    gains = np.where(np.arange(160) == 70, 0, GAINS)
    measurements, _ = through_mask(COVERED, gains=gains, late_ps=LATE_PS + np.linspace(0, 0.5, 160))
    traces = measurements.values
    cube = MaskCube(replace(measurements, values=traces + 1e4 * GAINS[:, None]), DELAYS_PS, "bayes")
    assert likeness(gated(cube).image) > 0.97


def test_a_wandering_baseline_does_not_crowd_out_the_pattern():
    measurements, _ = through_mask(COVERED, gains=GAINS, late_ps=LATE_PS)
    traces = measurements.values
    traces += np.cumsum(np.random.default_rng(3).normal(0, 5, traces.shape), axis=1)
    assert likeness(gated(MaskCube(replace(measurements, values=traces), DELAYS_PS, "bayes")).image) > 0.99


def test_a_pattern_on_the_cover_is_not_taken_for_gain():
    """The first echo varies here, so it must not be forced even."""
    even = COVERED.mean(axis=(0, 1))
    truth = even + (samples.SCENE[..., None] - 0.5) * even * (DELAYS_PS < 869)
    cube = solved(truth, gains=GAINS, late_ps=LATE_PS)
    assert psnr(gated(cube, SURFACE_PS).image, true_image(truth, SURFACE_PS)) > 20


def test_a_bare_pattern_is_imaged_on_a_stable_rig_and_declared_hidden_on_a_very_noisy_one():
    bare, _ = samples.cube(layers=(), height_um=0)
    assert psnr(gated(solved(bare), SURFACE_PS).image, true_image(bare, SURFACE_PS)) > 24
    (finding,) = gated(solved(bare, gains=1 + 12 * (GAINS - 1)), SURFACE_PS).findings
    assert finding.kind == "gain noise"


def test_a_bare_pattern_is_not_evened_out_as_if_it_were_a_cover():
    bare, _ = samples.cube(layers=())
    picture = gated(solved(bare), SURFACE_PS)
    assert picture.error_rms > 0.8 * np.std(picture.image - true_image(bare, SURFACE_PS))


def test_a_hole_has_no_delay_or_phase():
    holed = COVERED.copy()
    holed[10:15, 2:8] = 0
    cube = solved(holed)
    phase = band_phase(DELAYS_PS, cube.window_ps, cube.automatic_band_thz, cube.typical)
    for view in (cube.arrival(PATTERN_PS), cube.image(phase), cube.surface()):
        assert np.array_equal(np.isnan(view.reconstruction.image), ~holed.any(axis=2))
    assert np.isfinite(gated(cube).image).all()
    assert np.isnan(solved(0 * COVERED).surface().reconstruction.image).all()


def test_height_is_found_on_a_stable_rig_and_declared_hidden_under_jitter():
    truth, sample = samples.cube()
    surface = solved(truth).surface().reconstruction
    assert np.std(-149.9 * surface.image - sample.height_um) < 0.3 * sample.height_um.std()
    assert not surface.findings
    flat = solved(samples.cube(height_um=2)[0], gains=GAINS, late_ps=LATE_PS)
    assert [finding.kind for finding in flat.surface().reconstruction.findings] == ["jitter"]


def test_a_window_without_a_pulse_says_so():
    assert "no pulse" in gated(solved(0 * COVERED)).findings[0].message


def test_an_inverted_plate_gives_the_same_picture():
    measurements, _ = through_mask(COVERED)
    traces = measurements.values
    cube = MaskCube(replace(measurements, values=COVERED.sum(axis=(0, 1)) - traces), DELAYS_PS, "bayes", negative=True)
    assert likeness(gated(cube).image) > 0.97


@pytest.mark.parametrize("unit", [1e-12, -1e9])
def test_units_and_sign_change_nothing(jittery, unit):
    measurements, _ = through_mask(COVERED, gains=GAINS, late_ps=LATE_PS)
    traces = measurements.values
    image = gated(MaskCube(replace(measurements, values=unit * traces), DELAYS_PS, "bayes")).image
    assert psnr(image / abs(unit), gated(jittery).image) > 35


@pytest.mark.parametrize("count", [1, 2, 7, 20])
def test_the_first_readings_already_give_a_preview(count):
    cube = MaskCube(*through_mask(COVERED, count), live=True)
    assert gated(cube).image.mean() == pytest.approx(true_image(COVERED).mean(), rel=0.2)


def test_the_gauge_tells_positions_apart_where_the_peak_to_peak_cannot():
    measurements, _ = through_mask(COVERED, gains=GAINS, late_ps=LATE_PS)
    before = measurements.values
    again = through_mask(COVERED, gains=GAINS[::-1], late_ps=LATE_PS[::-1] + 0.2)[0].values
    gauge = trace_gauge(before, measurements.sensing.repeat_labels())
    assert likeness(gauge(before), gauge(again)) > 0.99
    assert likeness(np.ptp(before, axis=1), np.ptp(again, axis=1)) < 0.8


def test_the_gauge_of_a_bare_pattern_ignores_interference():
    measurements, _ = through_mask(samples.cube(layers=(), height_um=0)[0])
    traces = measurements.values
    hum = np.outer(GAINS - 1, 5e3 * np.sin(9 * DELAYS_PS))
    gauge = trace_gauge(traces + hum, measurements.sensing.repeat_labels())
    assert likeness(gauge(traces + hum[::-1]), np.ptp(traces, axis=1)) > 0.95


@pytest.mark.parametrize(
    ("traces", "delays_ps", "pixels", "cause"),
    [
        (np.ones((3, 50)), np.arange(60.0), 9, "same number"),
        (np.ones((3, 50)), np.arange(50.0) ** 2, 9, "even steps"),
        (np.ones((3, 50_000)), np.arange(50_000.0), 10_000, "limit"),
    ],
)
def test_unusable_traces_are_refused(traces, delays_ps, pixels, cause):
    with pytest.raises(InputError, match=cause):
        check_traces(traces, delays_ps)
        check_cube_size(pixels, len(delays_ps))
