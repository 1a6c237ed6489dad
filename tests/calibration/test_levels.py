from dataclasses import replace

import numpy as np
import pytest
import scans
from calibration.small_benches import MISALIGNED, as_if_aligned, bench, picture, scanned, truth
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from maskraster.app import calibrate, load_rig, reconstruct, save_rig
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.rigs import dry_run_of
from maskraster.app.imaging.stored_levels import difference, packed, unpacked
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.recon.arrays import InputError

REGION = {"width_mm": 9, "height_mm": 8, "step_mm": 0.5}
COLD_BACKED = {"dark_k": 77, "bright_k": 295, "system_k": 20}


@pytest.fixture(scope="module")
def in_kelvin(tmp_path_factory):
    """With an uneven beam and a lock-in phased by 180°, as read back from its file."""
    folder = tmp_path_factory.mktemp("kelvin")
    rig = bench(radiometer=COLD_BACKED | {"beam_edge": 0.5}, geometry={"polarity": -1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKRASTER_HOME", str(folder))
        calibrate("loads", rig, readings=100).save(folder / "rig.toml")
    return load_rig(folder / "rig.toml")


def test_two_loads_give_kelvin_from_the_scan_file_alone(tmp_path, in_kelvin):
    shown = picture(tmp_path, in_kelvin, readings=330)
    error = shown.image - (77 + 218 * truth(tmp_path))
    assert (shown.label, shown.unit, shown.withheld) == ("Brightness temperature", "K", None)
    assert abs(error.mean()) < 2
    assert error.std() < 9
    assert 0.3 < np.median(shown.std) / error.std() < 3
    assert shown.std[0, 0] > 1.5 * shown.std[8, 9]
    assert any("loads of 77 K and 295 K" in line for line in shown.corrections)


def test_without_calibration_the_image_is_relative(tmp_path):
    shown = picture(tmp_path, scans.rig())
    assert (shown.label, shown.unit, shown.withheld, shown.corrections) == ("Relative signal", "V", None, ())
    assert np.array_equal(shown.image, shown.reconstruction.image)


@pytest.mark.parametrize(
    ("table", "settings", "recipe", "reason"),
    [
        ("detector", {"phase_deg": 30.0}, {}, "phase_deg was 0.0 then, and is 30.0"),
        ("detector", {"input": "current-1M"}, {}, "input was a then, and is current-1M"),
        ("plate", {"folding": "helical"}, {}, "another plate"),
        ("plate", {}, {"region": REGION}, "with a mask"),
        ("detector", {"sensitivity_v": 0.5, "time_constant_s": 0.01}, {}, None),
    ],
)
def test_levels_are_withheld_from_a_scan_that_they_do_not_fit(tmp_path, in_kelvin, table, settings, recipe, reason):
    rig = changed(in_kelvin, **{table: changed(getattr(in_kelvin, table), **settings)})
    shown = picture(tmp_path, rig, readings=40, **recipe)
    assert reason in shown.withheld if reason else shown.withheld is None
    assert shown.unit == ("A" if "input" in settings else "V" if reason else "K")


def test_levels_hold_although_they_did_not_record_a_setting(in_kelvin):
    now = in_kelvin.calibration.levels.conditions
    then = now.model_copy(update={"settings": {name: now.settings[name] for name in now.settings.keys() - {"input"}}})
    assert then != now and difference(then, now) is None


def test_a_real_rig_s_levels_reach_neither_its_dry_run_nor_foreign_readings(tmp_path, in_kelvin):
    levels = in_kelvin.calibration.levels
    levels = changed(levels, conditions=changed(levels.conditions, simulated=False))
    real = changed(in_kelvin, simulation=None, calibration={"levels": levels})
    shown = picture(tmp_path, bench(dry_run_of(real), speed="max"), readings=40)
    assert shown.label == "Relative signal"
    assert "made with the real instruments" in shown.withheld
    assert "another program" in reconstruct(Dataset("", shown.dataset.measurements, real), "wiener").withheld


def test_reflectance_stays_tame_and_uncertain_where_the_beam_is_dark(tmp_path):
    rig = bench(radiometer={"beam_edge": 0.01})
    shown = picture(tmp_path, calibrate("mirror", rig, readings=130, mirror_reflectance=0.9).rig, readings=330)
    lit = shown.rescaling.lit
    assert (shown.label, shown.unit) == ("Reflectance", "")
    assert 0.2 < lit.mean() < 0.5
    assert np.abs(shown.image - 0.9 * truth(tmp_path))[lit].mean() < 0.04
    assert -0.15 < shown.image.min() < shown.image.max() < 1.05
    assert shown.std[0, 0] > 0.8 > 0.1 > shown.std[8, 9]
    assert any("beam is too dim" in line for line in shown.corrections)


def test_the_uncertainty_covers_stray_light_around_the_field_stop(tmp_path):
    half_bright = str(tmp_path / "half.png")
    Image.fromarray(np.uint8(255) * (np.indices((68, 76))[1] > 30)).save(half_bright)
    rig = calibrate("mirror", bench(imperfections={"stray_light": 0.1})).rig
    levels = rig.calibration.levels
    assert np.diff(levels.stray_light) / np.median(unpacked(levels.beam)) == pytest.approx(0.1, abs=0.025)
    shown = picture(tmp_path, rig, half_bright, readings="100%")
    error = shown.image - truth(tmp_path, half_bright)
    # The solver takes out nearly all of such strong lines, so the uncertainty is on the cautious side.
    for pixels in (np.s_[:, :], np.s_[:, [0, -1]]):
        assert 0.2 < np.linalg.norm(error[pixels]) / np.linalg.norm(shown.std[pixels]) < 2


def test_raster_levels_hold_for_any_region(tmp_path):
    rig = calibrate("loads", bench(radiometer=COLD_BACKED), region=REGION).rig
    other = {"width_mm": 3, "height_mm": 3, "step_mm": 1}
    assert picture(tmp_path, rig, "cold", region=other, readings=16).image == pytest.approx(77, abs=1.5)
    assert picture(tmp_path, rig, "hot", region=other, readings=16).image == pytest.approx(295, abs=1.5)


@pytest.mark.parametrize(("first", "reason"), [("mirror", "too much alike"), ("target", "outlines of an object")])
def test_references_that_are_not_what_was_asked_for_are_refused(tmp_path, first, reason):
    taken = [
        scanned(tmp_path, scans.rig(), scene, seed=seed, readings=100) for seed, scene in enumerate((first, "mirror"))
    ]
    with pytest.raises(InputError, match=reason):
        calibrate("mirror", scans.rig(), scans=taken)


def test_exchanged_loads_are_refused_once_the_polarity_is_known(tmp_path):
    rig = as_if_aligned(scans.rig())
    taken = [scanned(tmp_path, rig, scene, readings=24, region=REGION) for scene in ("hot", "cold")]
    with pytest.raises(UserError, match="exchanged"):
        calibrate("loads", rig, scans=taken)
    with pytest.raises(UserError, match="does not go with"):
        calibrate("loads", rig, scans=[taken[0], replace(taken[1], instruments={})])


def test_a_large_realignment_removes_the_levels_and_says_so(in_kelvin):
    proposal = calibrate("align", bench(in_kelvin, imperfections=MISALIGNED | {"offset_cells": (2, 0)}), readings=160)
    assert proposal.rig.calibration.levels is None
    assert "saving removes it" in str(proposal)


def test_a_damaged_map_is_named(tmp_path, in_kelvin):
    save_rig(in_kelvin, path := tmp_path / "rig.toml")
    steps = in_kelvin.calibration.levels.beam.steps
    path.write_text(path.read_text(encoding="utf-8").replace(steps, steps[8:]), encoding="utf-8")
    with pytest.raises(UserError, match=r"calibration\.levels\.beam.*do not fill"):
        load_rig(path)


@given(arrays(float, (3, 4), elements=st.floats(-1e3, 1e3)))
def test_a_map_keeps_sixteen_bits(image):
    assert unpacked(packed(image, 0)) == pytest.approx(image, abs=np.ptp(image) / 2**16 + 1e-12)
