from dataclasses import replace

import numpy as np
import pytest
from recon.synthetic import PLATE, psnr, read, scan, tool

from maskraster.recon.arrays import InputError
from maskraster.recon.diagnosis import corrected
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import Memory, reconstruct
from maskraster.recon.plates import make_plate
from maskraster.recon.sensing import PatternSensing, PlateSensing, SpotSensing

SCENE = tool()
SOUND = scan(SCENE, 300)
POSITIONS = SOUND.sensing.positions
PATTERNS = np.random.default_rng(0).integers(0, 2, (300, 20, 15))


def kinds(measurements):
    return [finding.kind for finding in reconstruct(measurements, "wiener").findings]


def with_values(values):
    return replace(SOUND, values=values)


FAULTS = {
    "lag": lambda: with_values(np.roll(SOUND.values, 1)),
    "unsettled": lambda: with_values(0.7 * SOUND.values + 0.3 * np.roll(SOUND.values, 1)),
    "clipping": lambda: with_values(np.minimum(SOUND.values, np.quantile(SOUND.values, 0.9))),
    "wrong-plate": lambda: with_values(scan(SCENE, 300, plate=make_plate(29, "helical")).values),
    "transposed": lambda: with_values(read(PlateSensing.settled(PLATE, POSITIONS[:, ::-1] % (29, 31)), SCENE).values),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_corrected(fault):
    readings = FAULTS[fault]()
    assert kinds(readings) == [fault]
    assert psnr(reconstruct(corrected(readings), "bayes", live=True).image, SCENE) > 21


def test_transposed_patterns_are_named_and_corrected():
    readings = read(PatternSensing(PATTERNS), tool((20, 15)))
    scrambled = replace(readings, sensing=PatternSensing(PATTERNS.swapaxes(1, 2).reshape(PATTERNS.shape)))
    assert kinds(scrambled) == ["transposed"]
    assert np.array_equal(corrected(scrambled).sensing.matrix(), readings.sensing.matrix())


def test_inverted_patterns_are_named():
    readings = read(PatternSensing(PATTERNS), tool((20, 15)) + 1)
    assert kinds(readings) == []
    assert kinds(replace(readings, sensing=PatternSensing(1 - PATTERNS))) == ["inverted"]


def test_readings_that_repeat_well_but_fit_no_image_are_from_other_patterns():
    rng = np.random.default_rng(0)
    used, given = (rng.standard_normal((300, 4, 5))[np.append(np.arange(300), [0] * 7)] for _ in range(2))
    readings = read(PatternSensing(used), tool((4, 5)))
    assert kinds(replace(readings, sensing=PatternSensing(given))) == ["wrong-plate"]


@pytest.mark.parametrize("noise", [0, 1])
def test_a_blank_scene_stays_blank(noise):
    result = reconstruct(with_values(500 + noise * np.random.default_rng(0).standard_normal(300)))
    assert [finding.kind for finding in result.findings] == ["no-signal"]
    pixel_noise = 2 / np.sqrt(SCENE.size)
    assert np.ptp(result.image) <= noise * pixel_noise / 100
    assert result.psnr_db == 0


def test_a_finding_leaves_the_preview_its_image():
    readings, memory = FAULTS["clipping"](), Memory()
    *_, preview = (reconstruct(readings.take(np.arange(count)), live=True, memory=memory) for count in (50, 300))
    assert [finding.kind for finding in preview.findings] == ["clipping"]
    assert psnr(preview.image, SCENE) > 15


def test_a_correction_is_not_advised_twice():
    mended = corrected(FAULTS["lag"]())
    assert kinds(replace(mended, values=np.roll(mended.values, 1))) != ["lag"]
    assert "lag" in kinds(replace(mended, values=np.roll(mended.values, 1), corrected=()))


def test_a_to_and_fro_raster_that_lags_by_part_of_a_pixel_is_corrected():
    places = np.indices(SCENE.shape).transpose(1, 2, 0)
    places[1::2] = places[1::2, ::-1]
    sound = read(SpotSensing.settled(SCENE.shape, places.reshape(-1, 2)), SCENE, 35)
    steps = np.arange(len(sound))
    lagged = replace(sound, values=np.interp(steps - 1.5, steps, sound.values))
    before, after = reconstruct(lagged), reconstruct(corrected(lagged))
    assert [finding.kind for finding in before.findings] == ["lag"]
    assert np.allclose(before.image, lagged.sensing.adjoint(lagged.values), atol=0.02)
    assert not after.findings
    assert psnr(after.image, SCENE) > 30 > psnr(before.image, SCENE) + 10


def test_dark_pixels_that_count_no_photon_are_not_clipping():
    sensing = SpotSensing.settled(SCENE.shape, np.indices(SCENE.shape).reshape(2, -1).T)
    counts = np.random.default_rng(0).poisson(40 * sensing.forward(SCENE))
    assert kinds(Measurements(sensing, 1.0 * counts)) == []


@pytest.mark.parametrize("order", ["progressive", "raster", "random", "equal"])
@pytest.mark.parametrize("snr_db", [5, 40])
def test_sound_readings_raise_no_alarm(order, snr_db):
    assert kinds(scan(SCENE, 300, snr_db, order)) == []


def test_a_random_two_level_texture_is_a_signal():
    assert kinds(scan(np.random.default_rng(0).choice([0.3, 0.8], PLATE.shape), 300)) == []


def test_a_coarse_converter_is_not_clipping():
    step = SOUND.values.std() / 4
    assert kinds(with_values(step * np.round(SOUND.values / step))) == []


def test_sound_readings_have_no_correction():
    with pytest.raises(InputError, match="no fault"):
        corrected(SOUND)


def test_the_lag_in_a_published_run_is_found(outside_data):
    def first_readings(name):
        with np.load(outside_data / "measured" / name) as run:
            return Measurements(PatternSensing(run["patterns"][:600]), run["readings"][:600])

    sound, lagged = first_readings("band_random.npz"), first_readings("band_random_lagged.npz")
    assert kinds(sound) == []
    assert kinds(lagged)[0] == "lag"
    mended, expected = (reconstruct(readings, "direct").image.ravel() for readings in (corrected(lagged), sound))
    assert np.corrcoef(mended, expected)[0, 1] > 0.95
