from dataclasses import replace

import numpy as np
import pytest
from recon.synthetic import PLATE, psnr, read, scan, tool
from scipy.linalg import hadamard
from threadpoolctl import threadpool_info, threadpool_limits

from maskraster.recon.adaptive import most_uncertain
from maskraster.recon.arrays import InputError
from maskraster.recon.learned.training.scenes import draw_scene
from maskraster.recon.orders import full_scan_length, plan_positions
from maskraster.recon.pipeline import METHODS, Memory, reconstruct
from maskraster.recon.plates import Plate, make_plate
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.solvers import posterior
from maskraster.recon.threads import one_blas_thread
from maskraster.recon.validation.convergence import no_longer_improves

SCENE = tool()


def sensing_of(kind):
    rng = np.random.default_rng(0)
    return {
        "helical plate": lambda: scan(SCENE, 300, plate=make_plate(29, "helical")).sensing,
        "random plate": lambda: scan(SCENE, 300, plate=Plate(rng.integers(0, 2, PLATE.cells.shape))).sensing,
        "between cells": lambda: PlateSensing.settled(PLATE, rng.random((350, 2)) * (28, 30)),
        "patterns": lambda: PatternSensing(rng.standard_normal((300, 29, 31)) * rng.uniform(0.2, 5, (300, 1, 1))),
        "spot": lambda: SpotSensing.settled(PLATE.shape, plan_positions(PLATE.shape, 600)),
    }[kind]()


def test_direct_inverts_a_full_scan():
    readings = scan(SCENE, full_scan_length(PLATE.shape), snr_db=200)
    assert np.allclose(reconstruct(readings, "direct").image, SCENE, atol=1e-5)


def test_direct_inverts_hadamard_patterns():
    readings = read(PatternSensing(hadamard(64).reshape(64, 8, 8)), tool((8, 8)), snr_db=200)
    assert np.allclose(reconstruct(readings, "direct").image, tool((8, 8)), atol=1e-5)


def test_better_priors_give_better_images():
    direct, wiener, bayes, auto = (
        psnr(reconstruct(scan(SCENE), method).image, SCENE) for method in ("direct", "wiener", "bayes", "auto")
    )
    assert direct + 5 < wiener < bayes - 1 < auto


@pytest.mark.parametrize("kind", ["helical plate", "random plate", "between cells", "patterns", "spot"])
def test_bayes_serves_every_way_of_sensing(kind):
    result = reconstruct(read(sensing_of(kind), SCENE), "bayes", live=True)
    assert psnr(result.image, SCENE) > 22


def test_iterating_gives_the_image_that_factorising_gives(monkeypatch):
    factorised = reconstruct(scan(SCENE), "wiener").image
    monkeypatch.setattr(posterior, "DENSE_WORK", 0)
    assert psnr(reconstruct(scan(SCENE), "wiener").image, factorised) > 35


def test_a_few_readings_throw_no_spikes_at_the_border():
    plate = make_plate(17)
    for count in (15, 25, 40, 65):
        assert np.ptp(reconstruct(scan(tool(plate.shape), count, 40, plate=plate), "bayes").image) < 2


def test_a_noisy_image_is_not_flattened():
    readings = scan(SCENE, 400, snr_db=3)
    assert psnr(reconstruct(readings, "bayes").image, SCENE) > psnr(SCENE.mean(), SCENE) + 3


@pytest.mark.parametrize(("gain", "level"), [(1e-9, 0), (-1e6, 0), (1, 3000)])
def test_units_offset_and_sign_do_not_matter(gain, level):
    readings = scan(SCENE, 150)
    changed = replace(readings, values=gain * (readings.values + level * PLATE.window(0, 0).sum()))
    assert psnr(reconstruct(changed).image / gain - level, reconstruct(readings).image) > 50


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 2, 17])
def test_every_method_copes_with_a_few_readings(method, count):
    result = reconstruct(scan(tool((11, 13)), count, plate=make_plate(11)), method)
    assert np.isfinite([result.image, result.std]).all()
    assert result.psnr_db < 25


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 2)])
def test_a_line_or_a_point_is_an_image_too(shape):
    scene = np.random.default_rng(0).random(shape).cumsum(axis=0).cumsum(axis=1)
    readings = read(SpotSensing.settled(shape, plan_positions(shape, full_scan_length(shape))), scene, snr_db=60)
    assert np.allclose(reconstruct(readings).image, scene, atol=0.05 * scene.max())


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="Choose one of auto"):
        reconstruct(scan(SCENE, 5), "magic")


def test_auto_says_what_it_chose():
    rng = np.random.default_rng(0)
    ordinary = reconstruct(scan(SCENE))
    assert ordinary.method.startswith("learned")
    assert ordinary.weights_version

    bits = rng.choice([0.3, 0.8], PLATE.shape)
    two_level = reconstruct(scan(bits, 520, snr_db=40))
    assert (two_level.method, two_level.weights_version) == ("binary", None)
    assert psnr(two_level.image, bits) > 35

    grain = rng.standard_normal(PLATE.shape)
    auto, wiener = (psnr(reconstruct(scan(grain, 400), method).image, grain) for method in ("auto", "wiener"))
    assert auto > wiener - 0.3


def test_auto_does_not_take_a_grey_weave_for_two_levels():
    down, across = np.indices((41, 43))
    weave = np.sin(0.25 * down + 0.62 * across) + 0.6 * np.sin(0.55 * down - 0.2 * across)
    assert "binary" not in reconstruct(scan(weave, 177, plate=make_plate(41))).method


@pytest.mark.parametrize("method", ["auto", "bayes"])
def test_the_error_figure_and_the_intervals_are_about_right(method):
    result = reconstruct(scan(SCENE), method)
    error = result.image - SCENE
    assert 20 * np.log10(result.error_rms / error.std()) == pytest.approx(0, abs=3)
    assert 0.82 < np.mean(np.abs(error) < 1.645 * result.std) < 0.99
    edges = np.hypot(*np.gradient(SCENE)) > 0.1
    assert result.std[edges].mean() > 1.2 * result.std[~edges].mean()


@pytest.mark.parametrize("live", [False, True])
def test_an_unfinished_raster_scan_of_a_busy_scene_does_not_claim_a_good_image(live):
    misses = []
    for seed, count in enumerate((150, 220, 300, 300)):
        scene = draw_scene(np.random.default_rng(seed), PLATE.shape, "cluttered")
        readings, memory = scan(scene, count, order="raster"), Memory()
        for so_far in (0.7, 0.8, 0.9) if live else ():
            reconstruct(readings.take(np.arange(round(so_far * count))), "learned", live=True, memory=memory)
        result = reconstruct(readings, "learned", live=live, memory=memory)
        misses.append(20 * np.log10(result.error_rms / np.std(result.image - scene)))
    assert np.mean(misses) == pytest.approx(0, abs=3)


def test_only_repeats_measure_the_noise():
    measured = [
        reconstruct(scan(SCENE, 60, order=order), "wiener").noise_measured for order in ("progressive", "equal")
    ]
    assert measured == [True, False]


def test_previews_improve_keep_their_method_and_know_their_error():
    readings, memory = scan(SCENE), Memory()
    previews = [reconstruct(readings.take(np.arange(count)), live=True, memory=memory) for count in range(10, 221, 7)]
    misses = [20 * np.log10(preview.error_rms / np.std(preview.image - SCENE)) for preview in previews]
    assert {preview.method for preview in previews} == {"learned"}
    assert np.median(np.abs(misses)) < 2
    assert psnr(previews[-1].image, SCENE) > psnr(previews[5].image, SCENE) + 5


def test_previews_turn_to_binary_once_and_stay():
    bits = np.random.default_rng(0).choice([0.3, 0.8], PLATE.shape)
    readings, memory = scan(bits, 700, snr_db=40), Memory()
    used = [reconstruct(readings.take(np.arange(n)), live=True, memory=memory).method for n in range(460, 701, 48)]
    assert used == sorted(used, key="binary".__eq__)
    assert used[-1] == "binary"


def test_a_memory_forgets_another_scan():
    memory, other = Memory(), scan(1 - SCENE[::-1], 90)
    for count in (60, 70, 80):
        reconstruct(scan(SCENE).take(np.arange(count)), live=True, memory=memory)
    assert np.allclose(reconstruct(other, live=True, memory=memory).image, reconstruct(other, live=True).image)


def test_the_most_uncertain_positions_lie_where_nothing_was_read():
    positions = plan_positions(PLATE.shape, 300)
    chosen = most_uncertain(read(PlateSensing.settled(PLATE, positions[positions[:, 1] < 20]), SCENE), 12)
    assert len(np.unique(chosen, axis=0)) == 12
    assert np.all(chosen[:, 1] >= 21)


def test_a_scan_has_converged_when_doubling_it_gained_little():
    counts = range(20, 400, 10)
    jitter = np.random.default_rng(0).normal(0, 0.3, len(counts))
    assert not no_longer_improves(list(zip(counts, 3 * np.log2(counts) + jitter, strict=True)))
    assert no_longer_improves(list(zip(counts, 3 * np.log2(np.minimum(counts, 150)) + jitter, strict=True)))
    assert not no_longer_improves([(count, 20.0) for count in range(380, 400)])
    assert not no_longer_improves([])


def test_blas_keeps_to_one_thread_until_the_last_solve_ends():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == 1
        assert threads() == 2
