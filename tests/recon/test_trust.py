"""Samples and rigs away from the home case: the image, its stated error and its diagnosis must all hold."""

from dataclasses import replace

import inputs
import numpy as np
import pytest
from recon.synthetic import psnr, read, scan, tool
from scipy import ndimage
from scipy.linalg import hadamard

from maskraster.recon.diagnosis import corrected
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.recon.pipeline import Memory, reconstruct
from maskraster.recon.plates import make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.problem import Estimate
from maskraster.recon.reconstruction import ERROR_TERMS
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.solvers import tv, wiener
from maskraster.recon.solvers.posterior import Posterior

HADAMARD = hadamard(256).reshape(-1, 16, 16)
DOWN, ACROSS = np.indices((116, 124)) / 116
SCENES = {"gradient": DOWN / DOWN.max(), "knife edge": 1.0 * (ACROSS > 0.45), "tool": tool(DOWN.shape) / 1.5}
BRIGHT_SWEEPS = {"preset": "simulated-bright", "motion": "continuous"}


def scanned(scene, seed=0, **recipe):
    return inputs.scan_of(np.random.default_rng(seed), SCENES[scene], **{"rows": 29} | recipe)


def raster(image):
    return Measurements(SpotSensing.settled(image.shape, np.indices(image.shape).reshape(2, -1).T), image.ravel())


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.mark.parametrize("scene", ["gradient", "knife edge"])
@pytest.mark.parametrize(
    "recipe", [{}, {"preset": "simulated-bright"}, {"rows": 17, "readings": "2x", **BRIGHT_SWEEPS}]
)
def test_a_plain_sample_on_a_sound_rig_gets_its_image_and_no_finding(scene, recipe):
    readings, truth = scanned(scene, **recipe)
    result = reconstruct(readings)
    assert kinds(result) == []
    assert inputs.true_psnr_db(result.image, truth) > 25


def test_a_plate_whose_mirror_image_only_shifts_the_image_is_not_called_mirrored():
    assert kinds(reconstruct(scanned("tool", rows=17, order="raster", readings="100%")[0])) == []


def test_spikes_at_a_steep_edge_in_sweeps_are_not_misalignment():
    readings = inputs.scanned(np.random.default_rng([3, 0]), "edged", readings="60%", **BRIGHT_SWEEPS)[0]
    assert kinds(reconstruct(readings, "wiener")) == []


def test_a_spike_too_faint_for_the_noise_model_is_found_by_the_sharp_image():
    truth = ndimage.gaussian_filter(tool((29, 31)), 0.7)
    clean = scan(truth, 270, snr_db=50)
    spiked = replace(clean, values=clean.values + 0.3 * clean.values.std() * (np.arange(270) == 100))
    assert not prepare(spiked).rejected[100]
    assert reconstruct(spiked, "wiener").rejected[100]


def test_a_quiet_full_scan_loses_its_faint_spikes_and_not_their_neighbours():
    truth = np.random.default_rng(1).normal(0, 0.002, (29, 31))
    truth[8:20, 9:22] += np.random.default_rng(0).random((12, 13)) ** 4
    clean, spikes = scan(truth, 910, snr_db=40), np.isin(np.arange(910), (100, 400, 700))
    spiked = replace(clean, values=clean.values + 0.6 * clean.values.std() * spikes)
    assert not prepare(spiked).rejected.any()
    assert np.array_equal(reconstruct(spiked, "wiener").rejected, spikes)


def test_a_blank_sample_stays_flat_against_its_error():
    result = reconstruct(inputs.scanned(np.random.default_rng(0), "blank", rows=29)[0])
    assert kinds(result) == ["no-signal"]
    assert np.ptp(result.image) < result.error_rms


def test_a_complete_raster_keeps_its_defects_unless_a_prior_is_chosen():
    measured = np.random.default_rng(0).normal(100, 1, (24, 24))
    measured[[3, 11, 20], [17, 5, 9]] += (5, -8, 14)
    result = reconstruct(raster(measured))
    assert (result.method, kinds(result)) == ("measured", [])
    assert np.allclose(result.image, measured, atol=0.01)
    noisy = np.random.default_rng(0).normal(tool((24, 24)), 0.2)
    shown, smoothed = (reconstruct(raster(noisy), method).image for method in ("auto", "learned"))
    assert np.std(shown - noisy) < 0.001 < 0.01 < np.std(smoothed - noisy)


@pytest.mark.parametrize("seed", range(2))
def test_complementary_pairs_that_lose_light_give_the_smooth_scene(seed):
    readings, truth = inputs.pairs_set(np.random.default_rng(seed), "smooth")
    result = reconstruct(readings)
    assert kinds(result) == []
    assert np.corrcoef(result.image.ravel(), truth.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("lag", [1, -1])
def test_complementary_pairs_that_lag_are_named_and_corrected(lag):
    readings, truth = inputs.pairs_set(np.random.default_rng([5, 4]), "smooth")
    lagged = replace(readings, values=np.roll(readings.values, lag))
    assert kinds(reconstruct(lagged)) == ["lag"]
    assert inputs.true_psnr_db(reconstruct(corrected(lagged)).image, truth) > 20


@pytest.mark.parametrize("by_patterns", [False, True])
def test_noise_that_no_repeat_reveals_is_not_taken_for_detail(by_patterns):
    truth = tool((16, 16))
    seen = np.random.default_rng(0).normal(truth, 0.1)
    sensing = PatternSensing(HADAMARD)
    result = reconstruct(Measurements(sensing, sensing.forward(seen)) if by_patterns else raster(seen))
    assert -6 < result.psnr_db - psnr(result.image, truth) < 3


def test_a_faint_object_beside_a_bright_one_is_not_cut_down_to_two_levels():
    truth = np.zeros((32, 32))
    truth[17:28, 14:28], truth[4:14, 3:13] = 1 - 0.9 * (np.indices((11, 14)) % 6 > 2).all(axis=0), 0.3
    sensing = PatternSensing(hadamard(1024).reshape(-1, 32, 32))
    image = reconstruct(Measurements(sensing, sensing.forward(np.random.default_rng(0).normal(truth, 0.1)))).image
    assert image[4:14, 3:13].mean() - image[:14, 16:].mean() == pytest.approx(0.3, abs=0.05)


def test_a_line_along_the_edge_that_may_be_stray_light_counts_as_error():
    truth = 5.0 + (np.indices((17, 19))[0] == 0)
    result = reconstruct(read(PlateSensing.settled(make_plate(17), plan_sweeps((17, 19), 323)), truth, 30, 0))
    assert np.std(result.image - truth) < 1.5 * result.error_rms


def test_a_line_along_the_samples_edge_is_not_taken_for_stray_light():
    scene = 0.15 * SCENES["tool"]
    scene[4:12], scene[50:62, 40:50] = 0.3, 1
    readings, truth = inputs.scan_of(np.random.default_rng(0), scene, 29, "simulated-bright", readings="100%")
    assert inputs.hope_db(reconstruct(readings), truth) < 3


@pytest.mark.parametrize(
    "recipe",
    [
        {"order": "raster", "readings": "100%"},
        {"region": inputs.square(24)},
        {"rows": 17, "readings": "3x", **BRIGHT_SWEEPS},
    ],
)
def test_the_stated_error_is_not_too_hopeful_for_a_scan_that_reads_everything(recipe):
    readings, truth = scanned("tool", **recipe)
    result = reconstruct(readings)
    assert kinds(result) == []
    assert -7 < inputs.hope_db(result, truth) < 3


@pytest.mark.parametrize("live", [False, True])
def test_a_solver_that_fails_to_follow_the_readings_does_not_flatter_itself(live, monkeypatch):
    monkeypatch.setattr(tv, "solve", lambda problem, live: Estimate(wiener.image(problem) / 2))
    truth = tool((17, 19))
    result = reconstruct(scan(truth, 330, plate=make_plate(17)), "tv", live=live)
    assert 0.7 < result.error_rms / np.std(result.image - truth) < 1.5


def test_an_unfinished_solve_does_not_understate_the_error_between_the_readings_of_a_quiet_raster():
    truth = tool((48, 48)) + ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48)), 0.8)
    problem = prepare(read(SpotSensing.settled((48, 48), plan_positions((48, 48), 460)), truth, 60, 0)).problem
    prior = wiener.StationaryPrior(problem.spectrum)
    early, finished = (Posterior(problem, 4, steps).under(prior)[1].std() for steps in (5, 400))
    assert early > 0.9 * finished


def test_the_budget_puts_the_error_down_to_its_cause():
    few, full = (reconstruct(scanned("tool", rows=17, readings=amount)[0]).error_shares for amount in ("10%", "100%"))
    assert list(few) == list(ERROR_TERMS)
    assert sum(few.values()) == pytest.approx(1)
    assert few["unread"] > 0.6
    assert full["unread"] < 0.2


def test_the_budget_follows_the_calibrations_own_uncertainty():
    readings = scanned("tool", rows=17, readings="50%")[0]
    exact, rough = (reconstruct(replace(readings, placement_cells=cells), "bayes") for cells in (0.01, 0.3))
    assert rough.error_shares["placement"] > 0.4 > exact.error_shares["placement"]
    assert rough.psnr_db < exact.psnr_db - 2


def test_the_budget_allows_for_drift_that_rows_without_tie_lines_hide():
    bands = 1000 + tool((24, 24)) + np.linspace(0, 1, 24)[:, None]
    assert reconstruct(raster(bands)).error_shares["drift"] > 0.5


@pytest.mark.parametrize(
    ("few", "many"),
    [
        ({"readings": "20%"}, {"order": "raster", "readings": "100%"}),
        ({"readings": "60%", **BRIGHT_SWEEPS}, {"readings": "100%", **BRIGHT_SWEEPS}),
    ],
)
def test_reading_row_by_row_improves_on_fewer_scattered_readings(few, many):
    scans = [scanned("tool", rows=17, **recipe) for recipe in (few, many)]
    before, after = (inputs.true_psnr_db(reconstruct(readings).image, truth) for readings, truth in scans)
    assert after > before


@pytest.mark.parametrize("axis", [0, 1])
def test_a_full_sweep_keeps_a_knife_edge_along_or_across_its_rows(axis):
    knife = 1.0 * (np.indices((164, 172))[axis] < 90)
    readings, truth = inputs.scan_of(np.random.default_rng(6), knife, readings="100%", **BRIGHT_SWEEPS)
    result = reconstruct(readings, "wiener")
    assert inputs.true_psnr_db(result.image, truth) > 42
    assert result.rejected.mean() < 0.015  # drift must not make the tie lines pass for spikes


def test_a_second_net_does_not_spoil_a_knife_edge():
    knife = 1.0 * (np.indices((164, 172))[1] < 67)
    readings, truth = inputs.scan_of(np.random.default_rng(5), knife, readings="60%", **BRIGHT_SWEEPS)
    assert inputs.true_psnr_db(reconstruct(readings).image, truth) > 46


@pytest.mark.parametrize("error", [{"offset_cells": (2, -2)}, {"pitch_error": 0.035}])
def test_a_rig_out_of_alignment_is_named_and_its_image_mended(error):
    readings, truth = scanned("tool", readings="30%", **error)
    result, unmended = reconstruct(readings), reconstruct(replace(readings, corrected=("misaligned",)))
    assert kinds(result) == ["misaligned"]
    assert "calibrate align" in result.findings[0].message
    assert not result.findings[0].correctable
    assert inputs.true_psnr_db(result.image, truth) > inputs.true_psnr_db(unmended.image, truth) + 3
    assert inputs.hope_db(result, truth) < 3


def test_a_net_that_barely_meets_the_rim_still_shows_half_a_cell():
    scene = 0.2 * tool((164, 172))
    recipe = {"motion": "continuous", "readings": "26%", "offset_cells": (0.5, 0.5)}
    scene[60:100, 40:100] = 1
    assert kinds(reconstruct(inputs.scan_of(np.random.default_rng(0), scene, **recipe)[0], "wiener")) == ["misaligned"]


def a_bright_spot():
    scene = 0.1 * tool((164, 172))
    scene[60:80, 40:56] = 1
    return scene


def test_misalignment_is_found_where_the_readings_on_the_rim_pass_for_spikes():
    readings = inputs.scan_of(np.random.default_rng(0), a_bright_spot(), pitch_error=0.025)[0]
    assert kinds(reconstruct(readings)) == ["misaligned"]


@pytest.mark.parametrize("offset_cells", [(0.5, -0.5), (-0.5, 0.5)])
def test_an_overhang_beside_a_line_of_the_samples_own_does_not_flatter_the_image(offset_cells):
    scene = a_bright_spot()
    scene[10:18, 30:] += 0.4
    readings, truth = inputs.scan_of(np.random.default_rng(0), scene, offset_cells=offset_cells)
    result, shifted = reconstruct(readings), ndimage.shift(truth, np.negative(offset_cells), mode="nearest")
    assert min(inputs.hope_db(result, each) for each in (truth, shifted)) < 5


def test_the_preview_of_a_rig_out_of_alignment_says_so_too():
    readings, memory = scanned("tool", readings="30%", offset_cells=(2, -2))[0], Memory()
    counts = (100, len(readings) - 5, len(readings))
    *_, preview = (reconstruct(readings.take(np.arange(count)), live=True, memory=memory) for count in counts)
    assert kinds(preview) == ["misaligned"]


def test_a_knife_edge_says_nothing_of_the_pitch_along_it():
    rng = np.random.default_rng([77, 8])
    readings = inputs.scan_of(rng, inputs.sample(rng, "edged", (41, 43)), preset="simulated-bright")[0]
    assert kinds(reconstruct(readings, "wiener")) == []


def test_the_stray_light_of_a_blank_sample_is_not_misalignment():
    readings = inputs.scan_of(np.random.default_rng(0), np.zeros((116, 124)), rows=29, order="random", readings="40%")[
        0
    ]
    assert kinds(reconstruct(readings, "wiener")) == ["no-signal"]


def test_a_frame_round_the_sample_is_not_misalignment():
    framed = np.pad(SCENES["tool"][4:-4, 4:-4], 4, constant_values=1)
    assert kinds(reconstruct(inputs.scan_of(np.random.default_rng(0), framed, rows=29, readings="40%")[0])) == []
