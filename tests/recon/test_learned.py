import re
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from scipy import linalg

from maskraster.recon.arrays import DivergedError
from maskraster.recon.learned import data_step, solver
from maskraster.recon.learned.recurrence import TURNS, View
from maskraster.recon.learned.training.scans import draw_scan, read, standardised
from maskraster.recon.learned.training.scenes import FAMILIES, draw_scene
from maskraster.recon.orders import plan_positions
from maskraster.recon.orders.sweeps import plan_sweeps
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.sensing.quadratures import QuadratureSensing
from maskraster.recon.solvers import direct, wiener

PLATE = make_plate(29)
SHAPE = PLATE.shape


def scene(seed, shape=SHAPE, family="blurred"):
    return standardised(draw_scene(np.random.default_rng([5150, seed]), shape, family))


def on_plate(share, plate=PLATE, order="progressive"):
    return PlateSensing.settled(plate, plan_positions(plate.shape, round(share * plate.pixels), order))


def problem_of(image, sensing, snr_db=30):
    variance = np.full(sensing.count, sensing.gains.mean() * 10 ** (-snr_db / 10))
    values = np.random.default_rng(0).normal(sensing.forward(image), np.sqrt(variance))
    return Problem(sensing, values, variance, np.zeros((sensing.count, 0)), 0.0, 1.0)


def error_db(estimate, image):
    return 10 * np.log10(np.mean((estimate.image - image) ** 2))


def mean_error_db(solve, sensing, snr_db=30, scenes=4, live=True):
    images = [scene(seed, sensing.shape) for seed in range(scenes)]
    return np.mean([error_db(solve(problem_of(image, sensing, snr_db), live=live), image) for image in images])


def sensings():
    rng = np.random.default_rng(1)
    between_cells = np.clip(on_plate(0.25).positions + rng.uniform(-0.5, 0.5, (225, 2)), 0, np.subtract(SHAPE, 1))
    return {
        "default order": on_plate(0.2),
        "random order": on_plate(0.25, order="random"),
        "helical m-sequence": on_plate(0.2, make_plate(31, "helical")),
        "random plate": on_plate(0.25, Plate(rng.random((51, 69)) < 0.3)),
        "net of diagonals": PlateSensing.settled(PLATE, plan_sweeps(SHAPE, 225)),
        "between cells": PlateSensing.settled(PLATE, between_cells),
        "unequal patterns": PatternSensing(rng.standard_normal((250, 30, 27)) * rng.uniform(0.3, 3, (250, 1, 1))),
        "focused spot": SpotSensing.settled(SHAPE, plan_positions(SHAPE, 360)),
    }


@pytest.mark.parametrize("name", sensings())
def test_it_beats_the_best_linear_image_however_the_scene_is_sensed(name):
    sensing = sensings()[name]
    assert mean_error_db(solver.solve, sensing) < mean_error_db(wiener.solve, sensing) - 1.5


def test_more_readings_and_less_noise_never_hurt():
    by_count = [mean_error_db(solver.solve, on_plate(share)) for share in (0.01, 0.04, 0.1, 0.2, 0.4, 1)]
    by_snr = [mean_error_db(solver.solve, on_plate(0.3), snr_db) for snr_db in (-10, 0, 15, 30, 60)]
    assert max(by_count[0], by_snr[0]) < 0
    assert np.diff(by_count).max() < 0.1
    assert np.diff(by_snr).max() < 0.1


@pytest.mark.parametrize("snr_db", [0, 30, 60])
def test_a_full_scan_is_no_worse_than_its_direct_inverse(snr_db):
    sensing = on_plate(1, order="raster")
    assert mean_error_db(solver.solve, sensing, snr_db, 3) < mean_error_db(direct.solve, sensing, snr_db, 3) + 0.1


def test_a_quiet_full_scan_reports_its_small_error():
    estimate = solver.solve(problem_of(scene(2), on_plate(1, order="raster"), 60))
    assert 0.85 < np.mean(abs(estimate.image - scene(2)) < 1.645 * estimate.std) < 0.95


def test_the_final_image_is_better_than_the_live_one():
    assert mean_error_db(solver.solve, on_plate(0.15), live=False) < mean_error_db(solver.solve, on_plate(0.15))


def test_a_preview_that_goes_on_from_the_last_keeps_up_with_a_fresh_one():
    image, earlier = scene(3), None
    whole = problem_of(image, on_plate(0.25))
    for count in range(180, whole.sensing.count + 1, 3):
        earlier = solver.solve(replace(whole.take(np.arange(count)), earlier=earlier), live=True)
    fresh = solver.solve(whole, live=True)
    assert not np.array_equal(earlier.image, fresh.image)
    assert error_db(earlier, image) < error_db(fresh, image) + 0.7
    assert np.array_equal(solver.solve(replace(whole, earlier=earlier)).image, solver.solve(whole).image)


@pytest.mark.parametrize("live", [True, False])
def test_negated_readings_give_the_negated_image(live):
    problem = problem_of(scene(0), on_plate(0.2))
    plain, negated = (solver.solve(replace(problem, values=sign * problem.values), live=live) for sign in (1, -1))
    np.testing.assert_array_equal(plain.image, -negated.image)
    np.testing.assert_array_equal(plain.std, negated.std)


def test_a_blank_scene_stays_blank():
    problem = problem_of(np.zeros(SHAPE), on_plate(0.2), snr_db=-10)
    assert solver.solve(problem).image.std() < 0.2 * direct.solve(problem).image.std()
    assert not solver.solve(replace(problem, values=0 * problem.values)).image.any()


@pytest.mark.parametrize("contrast", [2, -2])
def test_a_one_pixel_defect_survives(contrast):
    sound = scene(1)
    flawed = sound.copy()
    flawed[9, 20] += contrast
    before, after = (solver.solve(problem_of(image, on_plate(0.3))).image for image in (sound, flawed))
    assert (after - before)[9, 20] / contrast > 0.6


def test_intervals_cover_about_nine_pixels_in_ten():
    images = [scene(seed, family=None) for seed in range(10)]
    estimates = [solver.solve(problem_of(image, on_plate(0.2))) for image in images]
    covered = [abs(found.image - image) < 1.645 * found.std for found, image in zip(estimates, images, strict=True)]
    assert 0.85 < np.mean(covered) < 0.95


@pytest.fixture(params=["factorised", "iterated"])
def either_step(request, monkeypatch):
    monkeypatch.setattr(data_step, "FACTORISED_WORK", np.inf if request.param == "factorised" else 0)


def test_readings_known_to_be_noisy_count_for_little(either_step):
    image = scene(2)
    clean = problem_of(image, on_plate(0.3))
    extra = np.where(np.arange(clean.sensing.count) % 30 == 7, 100.0, 0)
    spoilt = replace(clean, values=clean.values + extra, noise_variance=clean.noise_variance + extra**2)
    assert error_db(solver.solve(spoilt, live=True), image) < error_db(solver.solve(clean, live=True), image) + 1.5


def test_drift_along_the_nuisance_curves_is_ignored(either_step):
    image = scene(2)
    clean = problem_of(image, on_plate(0.3))
    curves = 30 * np.cos(np.outer(np.linspace(0, np.pi, clean.sensing.count), [1, 2]))
    drifting = replace(clean, values=clean.values + curves @ (1, -1), nuisance=curves)
    assert error_db(solver.solve(drifting, live=True), image) < error_db(solver.solve(clean, live=True), image) + 1


@pytest.mark.parametrize("snr_db", [10, 60])
def test_more_patterns_than_pixels_are_all_used(either_step, snr_db):
    sensing = PatternSensing(np.random.default_rng(0).random((700, 15, 16)) < 0.5)
    assert mean_error_db(solver.solve, sensing, snr_db, 2) < mean_error_db(direct.solve, sensing, snr_db, 2) + 0.5


def test_both_data_steps_give_the_same_image(monkeypatch):
    factorised = mean_error_db(solver.solve, on_plate(0.25))
    monkeypatch.setattr(data_step, "FACTORISED_WORK", 0)
    assert mean_error_db(solver.solve, on_plate(0.25)) == pytest.approx(factorised, abs=0.2)


@pytest.mark.parametrize("factor", [1 / 2, 2])
def test_a_misjudged_noise_level_or_scale_costs_little(factor):
    def misjudging_noise(problem, live):
        return solver.solve(replace(problem, noise_variance=problem.noise_variance * factor**2), live=live)

    def misjudging_scale(problem, live):
        scaled = replace(problem, values=problem.values * factor**0.5, noise_variance=problem.noise_variance * factor)
        estimate = solver.solve(scaled, live=live)
        return replace(estimate, image=estimate.image / factor**0.5)

    right = mean_error_db(solver.solve, on_plate(0.2))
    assert mean_error_db(misjudging_noise, on_plate(0.2)) < right + 1
    assert mean_error_db(misjudging_scale, on_plate(0.2)) < right + 1


@pytest.mark.parametrize(
    "sensing",
    [
        on_plate(1 / PLATE.pixels),
        on_plate(1, make_plate(3), "raster"),
        SpotSensing.settled((1, 9), [(0, col) for col in range(9)]),
        SpotSensing.settled((1, 1), [(0, 0)]),
        PatternSensing(np.vstack([np.zeros(16), linalg.hadamard(16)]).reshape(17, 4, 4)),
    ],
    ids=["one reading", "smallest plate", "one line", "one pixel", "dark and uniform patterns"],
)
def test_the_smallest_problems_fit_their_readings(sensing, either_step):
    problem = problem_of(np.random.default_rng(3).standard_normal(sensing.shape), sensing, 40)
    estimate = solver.solve(problem)
    allowed = max(0.15 * np.linalg.norm(problem.values), np.sqrt(problem.noise_variance.sum()))
    assert np.linalg.norm(sensing.forward(estimate.image) - problem.values) < allowed
    assert (estimate.std > 0).all()


def test_an_image_that_is_not_a_number_is_never_returned():
    problem = problem_of(scene(0), on_plate(0.1))
    with pytest.raises(DivergedError):
        solver.solve(replace(problem, values=problem.values * np.nan))


def test_the_views_are_the_eight_turns_and_each_is_undone():
    image = np.arange(15.0).reshape(1, 3, 5)
    step = data_step.data_step(problem_of(image[0], on_plate(1, make_plate(3))))
    views = [View(step, turn) for turn in range(TURNS)]
    assert len({view.planes(image).tobytes() for view in views}) == 8
    assert all(np.array_equal(view.images(view.planes(image)), image) for view in views)


def test_a_shift_moves_the_image_within_its_padding_and_is_undone():
    image = 1 + np.arange(35.0).reshape(1, 5, 7)
    step = data_step.data_step(problem_of(image[0], on_plate(1, make_plate(5))))
    views = [View(step, 0, (down, across)) for down in range(6) for across in range(6)]
    assert {tuple(np.argwhere(view.planes(image)[0, 0] == 1)[0]) for view in views} == set(np.ndindex(4, 2))
    assert all(np.array_equal(view.images(view.planes(image)), image) for view in views)


def test_the_shipped_weights_are_small_versioned_and_need_no_pytorch():
    assert len(files("maskraster.recon.learned").joinpath("weights.onnx").read_bytes()) < 5e6
    code = "import sys; from maskraster.recon.learned import solver as s; print(s.weights_version(), *sys.modules)"
    version, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert re.fullmatch(r"\d+-[0-9a-f]{8}", version)
    assert not [name for name in modules if name == "torch" or ".training" in name]


@pytest.mark.parametrize("family", FAMILIES)
def test_scenes_span_zero_to_one_and_follow_their_seed(family):
    for seed in range(15):
        first, again = (draw_scene(np.random.default_rng(seed), (17, 24), family) for _ in range(2))
        assert (first.shape, first.min(), first.max()) == ((17, 24), 0, 1)
        np.testing.assert_array_equal(first, again)


def test_training_scans_span_what_the_solver_must_serve():
    rng = np.random.default_rng(0)
    scans = [draw_scan(rng).problem for _ in range(150)]
    shares = [scan.sensing.count / scan.sensing.pixels for scan in scans]
    snrs_db = [10 * np.log10(np.mean(scan.sensing.gains / scan.noise_variance)) for scan in scans]
    assert {type(scan.sensing) for scan in scans} == {PlateSensing, PatternSensing, SpotSensing, QuadratureSensing}
    assert min(shares) < 0.015
    assert 1 <= max(shares) < 1.15  # tie lines come on top of a full scan
    assert min(snrs_db) < -5
    assert max(snrs_db) > 55
    assert all(np.isfinite(read(rng, scan, np.ones(scan.sensing.shape), 1)).all() for scan in scans)
