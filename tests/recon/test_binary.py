from dataclasses import replace

import numpy as np
import pytest
from two_level_cases import PLATE, SHAPE, bits, blobs, error, on_plate, positions, problem_of, smooth

from maskraster.recon.arrays import DivergedError
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.two_level import binary, vamp

SMALL = (17, 19)


def test_random_patterns_are_recovered_from_half_the_readings():
    scenes, sensing = [bits(seed) for seed in range(12)], on_plate(0.5)
    assert sum(error(binary.solve(problem_of(scene, sensing)), scene) < 1e-3 for scene in scenes) >= 10


def test_the_final_solve_escapes_where_the_preview_is_stuck():
    problems = [problem_of(bits(seed), on_plate(0.495)) for seed in range(6)]
    previews, finals = (
        sum(binary.solve(problem, live=live).std.max() < 0.1 for problem in problems) for live in (True, False)
    )
    assert finals > previews


@pytest.mark.parametrize(("share", "readings"), [(0.1, 0.33), (0.9, 0.33), (0.01, 0.1)])
def test_an_uneven_share_is_learned_and_saves_readings(share, readings):
    scene = bits(share=share)
    estimate = binary.solve(problem_of(scene, on_plate(readings)))
    assert np.array_equal(estimate.probability > 0.5, scene > 0.5)


def test_blobs_are_recovered_from_an_eighth_of_the_readings():
    assert error(binary.solve(problem_of(blobs(), on_plate(0.125))), blobs()) < 1e-3


def sensings():
    random = np.random.default_rng(3)
    places = positions(0.7, SMALL)
    gaussian = random.standard_normal((220, *SMALL))
    return {
        "helical plate": PlateSensing.settled(make_plate(17, "helical"), places),
        "random plate": PlateSensing.settled(Plate(random.integers(0, 2, (33, 37))), places),
        "between cells": PlateSensing.settled(make_plate(17), np.minimum(places + 0.25, (16, 18))),
        "gaussian patterns": PatternSensing(gaussian),
        "zero-mean patterns": PatternSensing(gaussian - gaussian.mean(axis=(1, 2), keepdims=True)),
        "faint 0/1 patterns": PatternSensing(1e-9 * (gaussian > 0)),
        "more patterns than pixels": PatternSensing(random.integers(0, 2, (1300, *SMALL))),
        "spot": SpotSensing.settled(SMALL, np.argwhere(np.ones(SMALL))),
    }


@pytest.mark.parametrize("name", sensings())
def test_any_sensing_serves(name):
    scene = bits(shape=SMALL)
    assert error(binary.solve(problem_of(scene, sensings()[name])), scene) < 1e-3


def test_a_long_scan_between_cells_is_solved_band_by_band():
    sensing = PlateSensing.settled(PLATE, np.minimum(positions(0.45) + 0.3, (40, 42)))
    assert error(binary.solve(problem_of(blobs(), sensing), live=True), blobs()) < 0.02


@pytest.mark.parametrize(("readings", "snr_db"), [(0.02, 40), (0.3, 40), (1, 5)])
def test_too_little_evidence_gives_a_soft_image_with_an_honest_error(readings, snr_db):
    estimate = binary.solve(problem_of(bits(), on_plate(readings), snr_db))
    assert 0.05 < error(estimate, bits()) < 1
    assert np.mean(estimate.std**2) == pytest.approx(error(estimate, bits()), rel=0.35)
    surer = np.maximum(estimate.probability, 1 - estimate.probability)
    assert np.mean((estimate.probability > 0.5) == (bits() > 0.5)) == pytest.approx(surer.mean(), abs=0.04)


def test_pixels_that_a_spot_has_not_reached_stay_undecided():
    places = positions(0.2)
    probability = binary.solve(problem_of(bits(), SpotSensing.settled(SHAPE, places), 20)).probability
    assert np.array_equal(probability[*places.T] > 0.5, bits()[*places.T] > 0.5)
    probability[*places.T] = 0.5
    assert np.abs(probability - 0.5).max() < 0.1


def test_noise_is_learned_when_the_stated_one_is_far_too_large():
    problem = problem_of(bits(), on_plate(0.6))
    fit = binary.fit(replace(problem, noise_variance=1e4 * problem.noise_variance))
    assert error(fit.estimate, bits()) < 1e-3
    assert fit.held_out_variance == pytest.approx(problem.noise_variance[0], rel=0.2)


@pytest.mark.parametrize("sensing", [on_plate(0.4), SpotSensing.settled(SHAPE, positions(0.9))], ids=["plate", "spot"])
@pytest.mark.parametrize("scene", [smooth(), bits()], ids=["grey", "bits"])
def test_the_held_out_variance_matches_readings_really_held_out(scene, sensing):
    problem = problem_of(scene, sensing, 20)
    kept, held = np.split(np.random.default_rng(0).permutation(sensing.count), [-150])
    fit = binary.fit(problem.take(kept))
    misses = problem.values[held] - sensing.take(held).forward(fit.estimate.image)
    assert fit.held_out_variance == pytest.approx(np.mean(misses**2), rel=0.3)


def test_drift_in_the_nuisance_does_not_enter_the_image():
    problem = problem_of(bits(), on_plate(0.55))
    curves = problem.values.std() * np.cos(np.linspace(0, np.pi, problem.sensing.count)[:, None] * (1, 2, 3))
    drifting = replace(problem, values=problem.values + curves @ (1, -1, 0.5))
    assert error(binary.solve(drifting, live=True), bits()) > 0.1
    assert error(binary.solve(replace(drifting, nuisance=curves)), bits()) < 1e-3


def test_a_blank_scene_stays_blank():
    sensing = PlateSensing.settled(PLATE, plan_positions(SHAPE, 353))
    noisy = Measurements(sensing, np.random.default_rng(0).normal(500, 1, 353))
    assert reconstruct(noisy, "binary").image.std() < 0.3 * reconstruct(noisy, "direct").image.std()


def test_divergence_is_an_error_and_not_an_image(monkeypatch):
    def runaway(channel, prior, belief, *parts):
        return honest(channel, prior, replace(belief, guess=belief.guess + 9 * bits(5)), *parts)

    honest = vamp._pass
    monkeypatch.setattr(vamp, "_pass", runaway)
    with pytest.raises(DivergedError, match="bayes"):
        binary.solve(problem_of(bits(), on_plate(0.3)), live=True)


def test_auto_picks_binary_for_a_random_pattern():
    sensing = PlateSensing.settled(PLATE, plan_positions(SHAPE, 1000))
    result = reconstruct(Measurements(sensing, np.random.default_rng(0).normal(sensing.forward(bits()), 0.05)))
    assert result.method == "binary"
    assert np.abs(result.image - bits()).max() < 0.01
