"""The method of Fu et al., their baselines, and what these share with `binary`."""

from dataclasses import replace

import numpy as np
import pytest
from two_level_cases import PLATE, SHAPE, bits, blobs, error, on_plate, positions, problem_of

from maskraster.recon.arrays import DivergedError
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.solvers import solver_named, tv
from maskraster.recon.two_level import gamp_vb, preset_map
from maskraster.recon.two_level.gamp import Gamp

METHODS = ["binary", "gamp-vb", "map1", "map2", "map3", "tv"]


@pytest.mark.parametrize("kind", ["gaussian", "plate"])
def test_gamp_vb_recovers_patterns_at_the_papers_ratio(kind):
    gaussian = PatternSensing(np.random.default_rng(0).standard_normal((round(0.7 * 900), 30, 30)))
    sensing = gaussian if kind == "gaussian" else on_plate(0.7)
    scene = bits(shape=sensing.shape)
    estimate = gamp_vb.solve(problem_of(scene, sensing))
    assert error(estimate, scene) < 2e-3
    assert np.array_equal(estimate.probability > 0.5, scene > 0.5)


def test_gamp_vb_serves_a_raster_scan():
    sensing = SpotSensing.settled(SHAPE, np.argwhere(np.ones(SHAPE)))
    assert np.array_equal(gamp_vb.solve(problem_of(bits(), sensing, 20)).probability > 0.5, bits() > 0.5)


def test_gamp_reports_divergence():
    with pytest.raises(DivergedError, match="binary"):
        Gamp(problem_of(bits(), on_plate(0.3))).run(lambda r, tau: (5 * r, tau), 50)


def test_only_the_map_baseline_with_true_means_and_small_variances_is_exact():
    problem = problem_of(bits(), on_plate(0.7))
    map1, map2, map3 = (solver_named(name).solve(problem) for name in ("map1", "map2", "map3"))
    assert error(map1, bits()) < 1e-3 < 0.03 < min(error(map2, bits()), error(map3, bits()))
    assert np.abs(map2.image).min() > 1.2
    assert np.abs(map3.image).std() > 0.1


def test_preset_means_are_in_the_images_own_units():
    problem = problem_of(bits(), on_plate(0.7))
    image = problem.level + problem.scale * preset_map.solve(problem, levels=(0.85, 0.25), std=1e-4).image
    assert np.allclose(np.unique(image.round(2)), (0.25, 0.85))


@pytest.mark.parametrize("snr_db", [8, 30])
def test_tv_chooses_nearly_the_best_weight(snr_db, monkeypatch):
    problem = problem_of(blobs(), on_plate(0.2), snr_db)
    chosen, fixed = error(tv.solve(problem), blobs()), []
    for weight in (5, 0.5, 0.1, 0.01):
        monkeypatch.setattr(tv, "_WEIGHTS", np.array([weight]))
        fixed.append(error(tv.solve(problem), blobs()))
    assert chosen < 1.25 * min(fixed) < max(fixed) / 1.5


def test_tv_keeps_fine_texture_that_stands_above_the_noise():
    assert error(tv.solve(problem_of(bits(), on_plate(0.8)), live=True), bits()) < 0.5


def test_tv_fills_in_between_the_spots_of_a_raster_scan():
    assert error(tv.solve(problem_of(blobs(), SpotSensing.settled(SHAPE, positions(0.3)))), blobs()) < 0.2


@pytest.mark.parametrize("method", METHODS)
def test_sign_and_scale_change_nothing(method):
    problem = problem_of(blobs(), on_plate(0.15), 15)
    flipped = replace(
        problem,
        values=-50 * problem.values,
        noise_variance=2500 * problem.noise_variance,
        level=-problem.level,
        scale=problem.scale / 50,
    )
    image, other = (solver_named(method).solve(each, live=True).image for each in (problem, flipped))
    assert np.allclose(other / -50, image, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 8])
def test_the_first_readings_already_give_an_image(method, count):
    sensing = PlateSensing.settled(PLATE, plan_positions(SHAPE, count))
    image = reconstruct(Measurements(sensing, sensing.forward(blobs())), method, live=True).image
    assert image.mean() == pytest.approx(blobs().mean(), abs=0.1)
