from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.linalg import hadamard
from waves.optics import GAP_MM, PITCH_MM, PLATE, WAVELENGTH_MM, across, error_of, fine_scene, pixels, read

from maskraster.recon import InputError, Measurements, Memory, PatternSensing, PlateSensing, SpotSensing
from maskraster.recon.waves.apart import moved_back, solved_apart
from maskraster.recon.waves.field import Waves
from maskraster.recon.waves.phase import has_second_phase, signal_phase, turned
from maskraster.recon.waves.pipeline import reconstruct_field

UNKNOWN = Waves(PITCH_MM, WAVELENGTH_MM)
KNOWN = replace(UNKNOWN, gap_mm=GAP_MM)
SCENE = fine_scene()
PHASE_OBJECT = np.exp(3j * SCENE)


def kinds(field):
    return [finding.kind for finding in field.whole.findings]


def test_gap_phase_and_sense_are_found_in_spite_of_drift_and_a_spike():
    readings, truth = read(across(SCENE)), pixels(SCENE)
    values = readings.values * (1 + (0.01 + 0.02j) * np.linspace(-1, 1, len(readings)))
    values[50] += 30j * values.std()
    field = reconstruct_field(replace(readings, values=1e-6 * np.exp(2j) * values.conj()), UNKNOWN)
    assert field.focus.gap_mm == pytest.approx(GAP_MM, abs=min(3 * field.focus.error_mm, 0.9))
    assert (field.waves.sense, kinds(field), np.flatnonzero(field.whole.rejected).tolist()) == (-1, [], [50])
    assert field.waves.phase_zero_deg == pytest.approx(-np.degrees(2), abs=2)
    assert error_of(1e6 * field.image, truth) < 0.06
    assert 0.5 < 1e6 * field.whole.error_rms / error_of(1e6 * field.image, truth) < 2


def test_a_phase_object_is_not_taken_for_one_phase_and_a_wrong_gap_is_noticed():
    readings, truth = read(across(PHASE_OBJECT)), pixels(PHASE_OBJECT)
    apart = reconstruct_field(readings)
    right = reconstruct_field(readings, KNOWN, live=True)
    wrong = reconstruct_field(readings, replace(KNOWN, gap_mm=1.4 * GAP_MM))
    assert error_of(right.image, truth) < 0.5 * error_of(apart.image, truth)
    assert not wrong.one_phase
    assert kinds(wrong) == ["wrong-gap"]
    assert wrong.whole.error_rms > 0.6 * error_of(wrong.image, truth)


def test_previews_of_a_growing_scan_work_from_the_first_readings_and_without_a_rim():
    readings, memory = read(across(1 - SCENE, continued=True)), Memory()
    for count in (1, 4, 30, 126, 128, 130):
        field = reconstruct_field(readings.take(np.arange(count)), KNOWN, live=True, memory=memory)
        assert np.isfinite([field.part(part).std for part in ("amplitude", "phase", "real", "imaginary")]).all()
    assert error_of(field.image, pixels(1 - SCENE)) < 0.07


@pytest.mark.parametrize("spread", [0, 1])
def test_readings_without_a_sample_claim_no_gap(spread):
    noise = spread * np.random.default_rng(0).standard_normal((130, 2)) @ (1, 1j)
    field = reconstruct_field(replace(read(pixels(SCENE)), values=noise), UNKNOWN)
    assert {"no-signal", "gap-unsure"} & set(kinds(field))
    assert np.abs(field.image).max() < 0.02


def test_a_raster_is_refocused_whatever_its_sense():
    sample = np.exp(2j * fine_scene((24, 26)))
    readings = read(
        across(sample, continued=True).conj(), SpotSensing.settled((24, 26), np.argwhere(np.ones((24, 26))))
    )
    field = reconstruct_field(readings, UNKNOWN)
    assert (field.waves.sense, kinds(field)) == (-1, [])
    assert field.focus.gap_mm == pytest.approx(GAP_MM, abs=0.9)
    assert error_of(field.image, pixels(sample)) < 0.3 * error_of(readings.values.conj(), pixels(sample).ravel())


@pytest.mark.parametrize(("contrast", "noise"), [(1, 0.05), (1, 0.2), (1, 0.5), (0, 0.1)])
def test_noise_does_not_move_a_raster_out_of_focus(contrast, noise):
    sample, waves = np.pad(np.full((7, 14), contrast), ((8, 15), (8, 8))) + 1.0, Waves(0.5, 1.0)
    values = sample.ravel() + noise * np.random.default_rng(1).standard_normal((900, 2)) @ (1, 1j)
    readings = Measurements(SpotSensing.settled(sample.shape, np.argwhere(sample)), values)
    at_spot = solved_apart(readings, "wiener", True, None)
    found, given = (moved_back(at_spot, replace(waves, gap_mm=gap_mm), checks=True) for gap_mm in (None, 0))
    assert (found.waves.gap_mm, found.sense, given.sense) == (pytest.approx(0, abs=0.1), 1, 1)
    assert ("gap-unsure" in kinds(found)) == (noise > contrast / 3)
    assert "wrong-gap" not in kinds(given)


def test_a_rasters_gap_is_called_wrong_only_where_that_blurs_it():
    sample = ndimage.gaussian_filter(np.pad(np.ones((8, 15)), ((7, 15), (7, 8))), 1)
    values = sample.ravel() + 0.03 * np.random.default_rng(0).standard_normal((sample.size, 2)) @ (1, 1j)
    readings = Measurements(SpotSensing.settled(sample.shape, np.argwhere(np.ones(sample.shape))), values)
    at_spot = solved_apart(readings, "auto", True, None)
    near, far = (moved_back(at_spot, Waves(0.5, 1.0, gap_mm), checks=True) for gap_mm in (0.2, 3))
    assert near.focus.contradicts(0.2, near.waves.depth_of_focus_mm)
    assert (kinds(near), kinds(far)) == ([], ["wrong-gap"])


@pytest.mark.parametrize(("own", "other"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_two_fields_of_the_same_readings_agree_once_counted_alike(own, other):
    readings = read(pixels(PHASE_OBJECT)[:3, :4], SpotSensing.settled((3, 4), np.argwhere(np.ones((3, 4)))))
    one, two = (
        reconstruct_field(readings, Waves(1, 1, 0, sense, zero_deg), "wiener", live=True)
        for sense, zero_deg in ((own, 70), (other, -25))
    )
    assert np.allclose(one.counted_as(two).image, two.image)


def test_readings_without_y_cannot_be_refocused():
    with pytest.raises(InputError, match="have no Y"):
        reconstruct_field(read(pixels(SCENE)).as_real(), KNOWN)


@settings(max_examples=12, deadline=None)
@given(st.floats(-3.1, 3.1), st.sampled_from([0, 500j]), st.sampled_from([1e-9, 1e4]), st.sampled_from([15, 40]))
def test_a_signal_of_one_phase_shows_it_in_spite_of_pick_up_and_spikes(angle, pick_up, unit, snr_db):
    readings = read(pixels(SCENE), snr_db=snr_db)
    values = readings.values + pick_up
    values[[3, 70]] += 1e4 + 3e4j
    found = signal_phase(values := unit * np.exp(1j * angle) * values)
    assert abs(np.sin(found - angle)) < 0.1
    assert not has_second_phase(turned(replace(readings, values=values), found))


@pytest.mark.parametrize(
    "sensing",
    [
        SpotSensing.settled(PLATE.shape, np.argwhere(np.ones(PLATE.shape))),
        PlateSensing.settled(PLATE, np.argwhere(np.ones(PLATE.shape))),
        PatternSensing(hadamard(256, float).reshape(-1, 16, 16)),
    ],
    ids=["raster", "mask", "patterns"],
)
def test_without_repeats_noise_in_y_is_no_image_but_fringes_are(sensing):
    scene = fine_scene(sensing.shape)
    assert not has_second_phase(read(pixels(scene), sensing, snr_db=10))
    fringes = read(across(scene), sensing)
    assert has_second_phase(turned(fringes, signal_phase(fringes.values)))


def test_a_gap_gives_y_an_image_of_its_own():
    readings = read(across(SCENE))
    assert has_second_phase(turned(readings, signal_phase(readings.values)))
