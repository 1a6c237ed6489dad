from dataclasses import replace

import numpy as np
import pytest
import segno
from scipy import ndimage
from two_level_cases import SHAPE, bits, blobs, error, on_plate, positions, problem_of, smooth

from maskraster import app
from maskraster.app.datasets.dataset import Dataset
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.plates import make_plate
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.two_level import binary
from maskraster.recon.two_level.qr.grid import SIZES, fixed_modules
from maskraster.recon.two_level.qr.solver import fit_code
from maskraster.recon.two_level.qr.text import read
from maskraster.simulators.scenes import QR_TEXT

TEXT = "Probe 7µ"


def modules_of(text=TEXT, version=1, **options):
    return np.array(segno.make_qr(text, version=version, encoding="utf-8", **options).matrix, float)


def printed(modules, pitch=1.6, shape=SHAPE, tilt_deg=0, shift=(0.7, -1.2)):
    """Dark on light, drawn five times finer than the pixels, blurred and averaged."""
    cos, sin = np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg))
    turn, fine = np.array([[cos, -sin], [sin, cos]]) / (5 * pitch), 5 * np.array(shape)
    offset = (len(modules) - 1) / 2 - turn @ (fine / 2 + 5 * np.array(shift))
    ink = ndimage.affine_transform(modules, turn, offset, tuple(fine), order=0, mode="grid-constant")
    return 1 - ndimage.gaussian_filter(ink, 1.5).reshape(shape[0], 5, shape[1], 5).mean(axis=(1, 3))


@pytest.mark.parametrize(
    "scene",
    [
        printed(modules_of()),
        -printed(modules_of()),
        printed(modules_of()[::-1]),
        printed(np.rot90(modules_of(), 2), 1.75, shift=(0.2, 0.4)),
        printed(modules_of(), 1.5, tilt_deg=9),
        printed(modules_of(version=2), 1.35),
    ],
    ids=["plain", "negative", "mirrored", "upside down", "tilted", "version 2"],
)
@pytest.mark.parametrize("live", [True, False])
def test_a_code_is_read_from_a_quarter_of_the_readings(scene, live):
    estimate = binary.solve(problem_of(scene, on_plate(0.25), 30), live=live)
    assert estimate.text == TEXT
    assert error(estimate, scene) < 0.02
    assert np.corrcoef(estimate.probability.ravel(), scene.ravel())[0, 1] > 0.99


def test_version_2_is_read_on_a_larger_plate():
    plate = make_plate(59)
    scene = printed(modules_of(version=2), 2, plate.shape)
    assert binary.solve(problem_of(scene, on_plate(0.25, plate), 30)).text == TEXT


def test_a_label_on_a_dark_ground_is_read():
    scene = printed(modules_of(), 1.4, shift=(0, 0)) * np.pad(np.ones((35, 37)), 3)
    assert binary.solve(problem_of(scene, on_plate(0.35), 30)).text == TEXT


def test_a_raster_scan_is_read():
    sensing = SpotSensing.settled(SHAPE, positions(0.8))
    assert binary.solve(problem_of(printed(modules_of()), sensing, 20)).text == TEXT


def test_drift_does_not_stop_the_reading():
    problem = problem_of(printed(modules_of()), on_plate(0.25), 30)
    ramp = np.linspace(-2, 2, problem.sensing.count)[:, None] * problem.values.std()
    assert binary.solve(replace(problem, values=problem.values + ramp[:, 0], nuisance=ramp)).text == TEXT


@pytest.mark.parametrize("preset", ["simulated", "simulated-bright"])
def test_the_simulated_code_is_read_by_default(tmp_path, preset):
    scan = app.scan(tmp_path / "code.scan", preset, scene="qr", speed="max", readings="25%")
    result = reconstruct(Dataset.of_scan(scan).measurements)
    assert (result.method, result.text) == ("binary", QR_TEXT)


@pytest.mark.parametrize("scene", [bits(), blobs(), smooth()], ids=["bits", "blobs", "grey"])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_other_scenes_hold_no_code(scene, share):
    assert fit_code(problem_of(scene, on_plate(share), 30)) is None


def test_finder_patterns_round_random_modules_give_an_image_but_no_text():
    fixed = fixed_modules(21)
    scene = printed(np.where(fixed == 0.5, bits(shape=fixed.shape) > 0.5, fixed))
    estimate = binary.solve(problem_of(scene, on_plate(0.25), 30))
    assert estimate.text is None
    assert error(estimate, scene) < 0.02


def test_poor_readings_give_the_right_text_or_none():
    scene = printed(modules_of())
    texts = {binary.solve(problem_of(scene, on_plate(0.2), snr_db), live=True).text for snr_db in range(0, 16, 3)}
    assert texts == {None, TEXT}


@pytest.mark.parametrize("version", range(1, len(SIZES) + 1))
def test_the_fixed_modules_are_those_of_real_codes(version):
    modules = modules_of(version=version)
    fixed = fixed_modules(len(modules))
    assert np.array_equal(modules[fixed != 0.5], fixed[fixed != 0.5])


@pytest.mark.parametrize(("sureness", "believed"), [(1, True), (30, False)])
def test_a_decoder_may_overrule_only_modules_that_were_in_doubt(sureness, believed):
    modules = modules_of(error="m", boost_error=False)
    log_odds = 4 * (2 * modules - 1)
    log_odds[-1, -2:] *= -sureness / 4
    decoded = read(log_odds)
    assert (decoded is not None) == believed
    assert not believed or (decoded[0] == TEXT and np.array_equal(decoded[1], modules))
