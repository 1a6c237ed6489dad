import threading
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import scans
from calibration.small_benches import MISALIGNED, PITCH_MM, bench, likeness, picture, scanned, truth
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import Image, ImageOps

from maskraster.app import calibrate, load_rig, reconstruct, save_target
from maskraster.app.acquisition.connection import open_devices
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.calibration.alignment import TargetAlignment
from maskraster.app.files.rigs import dry_run_of
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry
from maskraster.config.model import changed
from maskraster.config.rig import valid_alignment
from maskraster.recon.arrays import InputError
from maskraster.simulators.scenes import load_scene


def at(row, col):
    return scans.rig().geometry.to_stage(row, col, PITCH_MM)


def align(rig, **settings):
    return calibrate("align", rig, readings=160, **settings)


def target_picture(path, change):
    change(Image.fromarray((255 * load_scene("target")).astype(np.uint8))).save(path)
    return str(path)


@pytest.mark.parametrize(
    "geometry",
    [
        {},
        {"y_sense": -1, "origin_mm": at(16, 1.6)},
        {"x_sense": -1},
        {"swap_axes": True, "x_sense": -1, "y_sense": -1, "origin_mm": at(18, 16), "inverted": True, "polarity": -1},
    ],
    ids=["as wired", "reversed", "running off the plate", "everything"],
)
def test_an_aligned_rig_reads_and_shows_the_sample_as_it_is(tmp_path, geometry):
    rig = bench(imperfections=MISALIGNED, geometry=geometry)
    proposal = align(bench(rig, sample_shift_cells=(0.7, -0.6), sample_turn_deg=2))
    proposal.save(tmp_path / "rig.toml")
    aligned = bench(load_rig(tmp_path / "rig.toml"), sample_shift_cells=(0, 0), sample_turn_deg=0)

    after = picture(tmp_path, aligned, readings=330)
    assert scans.misfit(scanned(tmp_path, rig)) > 0.2 > 0.06 > scans.misfit(after.dataset.scan)
    assert likeness(after.image, truth(tmp_path)) > 0.99
    assert aligned.geometry.backlash_mm == pytest.approx((0.25, 0.25), abs=0.07)
    assert aligned.geometry.scale == pytest.approx((1 / 1.01,) * 2, abs=0.004)
    assert any(line.startswith("Aligned to the target") for line in after.corrections)


def test_a_skewed_plate_is_corrected_and_aligning_again_finds_nothing(tmp_path):
    rig = changed(scans.rig(), simulation=changed(scans.rig().simulation, geometry=None))
    first = align(bench(rig, imperfections=MISALIGNED | {"rotation_deg": 0.9}))
    second = align(first.rig)
    assert np.abs(first.rig.geometry.skew) == pytest.approx([np.radians(0.9)] * 2, rel=0.3)
    assert first.found.largest_error > 0.6
    assert second.found.largest_error < 0.15


@pytest.mark.parametrize("flaw", [{"rotation_deg": 0.3}, {"stray_light": 0.15}], ids=["slight skew", "stray light"])
def test_the_stated_accuracy_is_that_of_the_aligned_stage(flaw):
    aligned = align(bench(imperfections=MISALIGNED | flaw, sample_shift_cells=(0.7, -0.6))).rig
    errors = []
    with open_devices(aligned) as devices:
        devices.stage.home()
        positioner = Positioner(devices, threading.Event())
        for position in np.random.default_rng(0).integers((17, 19), size=(40, 2)).tolist():
            positioner.go(*position)
            errors.append(np.subtract(devices.simulator.bench.position(), position))
    true = np.sqrt(np.mean(np.sum(np.square(errors), axis=1)))
    assert 0.5 < valid_alignment(aligned).accuracy_cells / true < 1.7


def test_a_hand_set_origin_keeps_its_mark_and_gains_an_offset(tmp_path):
    aligned = align(
        bench(scans.rig(geometry={"origin_mm": None}, stage={"home_switches": False}), imperfections=MISALIGNED)
    ).rig
    assert aligned.geometry.origin_mm is None
    assert aligned.geometry.offset_mm == pytest.approx((0.4 * PITCH_MM, -0.4 * PITCH_MM), abs=0.2)
    assert scans.misfit(scanned(tmp_path, aligned)) < 0.06


def test_resolution_and_magnification_are_measured(tmp_path):
    def enlarged(image):
        return image.crop((0.04 * image.width, 0.04 * image.height, 0.96 * image.width, 0.96 * image.height))

    rig = bench(scans.rig(geometry={"magnification": 2.0}), imperfections={"blur_mm": 1.0})
    taken = scanned(tmp_path, rig, target_picture(tmp_path / "large.png", enlarged), readings=200)
    proposal = calibrate("align", rig, scans=[taken])
    assert proposal.rig.geometry.magnification == pytest.approx(2 * 0.92, rel=0.02)
    assert proposal.found.fit.blur == pytest.approx(1.0 / PITCH_MM, rel=0.12)
    assert proposal.rig.calibration.alignment.resolution_cells == pytest.approx(2.355 * np.hypot(0.81, 0.29), rel=0.12)
    assert "at the sample" in proposal.facts["Resolution"]
    shown = reconstruct(taken, "wiener")
    assert (shown.plane, shown.pixel_mm) == ("sample", 2 * PITCH_MM)


def test_bright_openings_leave_a_sound_polarity_alone():
    assert align(scans.rig(), bright_openings=True).rig.geometry.polarity == 1


@pytest.mark.parametrize(
    ("scene", "noise_k", "reason"),
    [("car", 2000, "not those of the target"), ("blank", 2000, "signal|not those"), ("target", 1.2e6, "too noisy")],
)
def test_a_scan_that_does_not_show_the_target_is_refused(tmp_path, scene, noise_k, reason):
    rig = bench(radiometer={"system_k": noise_k}, imperfections={"spike_share": 0})
    with pytest.raises(InputError, match=reason):
        align(rig, scans=[] if scene == "target" else [scanned(tmp_path, rig, scene, readings=200)])


def test_a_target_put_in_back_to_front_is_refused(tmp_path):
    taken = scanned(tmp_path, scans.rig(), target_picture(tmp_path / "back.png", ImageOps.mirror), readings=200)
    with pytest.raises(InputError, match="mirrored"):
        calibrate("align", scans.rig(), scans=[taken])


def test_a_plate_half_a_cell_off_is_not_taken_for_a_mirrored_target():
    flaws = {"offset_cells": (0.456, -0.292), "pitch_error": 0.0066, "backlash_mm": 0.037, "rotation_deg": 0.005}
    placing = {"sample_shift_cells": (-1.092, 0.567), "sample_turn_deg": 1.367}
    rig = bench(scans.rig(plate={"rows": 41}), seed=10, imperfections=flaws, **placing)
    assert calibrate("align", rig).found.explained > 0.995


def test_a_correction_that_leaves_the_travel_is_refused_with_the_remedy(tmp_path):
    rig = bench(imperfections={"offset_cells": (0, 2)})
    taken = scanned(tmp_path, rig, "target", readings=160)
    taken.instruments["stage"]["lowest"] = at(-9, -0.4)
    with pytest.raises(UserError, match=r"needs X from .* moves by \+[12]\.\d mm"):
        TargetAlignment().propose(rig, [taken])


def test_too_few_readings_are_refused_before_any_scan(tmp_path):
    with pytest.raises(InputError, match="at least 120"):
        calibrate("align", scans.rig(), readings=50, folder=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_dry_run_of_an_aligned_real_rig_shows_the_sample_as_it_is(tmp_path):
    geometry = {
        "x_sense": -1,
        "origin_mm": at(0, 30),
        "scale": (1.02, 0.99),
        "skew": (0.01, 0),
        "backlash_mm": (0.3, 0.2),
    }
    real = changed(scans.rig(geometry=geometry | {"inverted": True, "polarity": -1}), simulation=None)
    quiet = {"speed": "max", "radiometer": {"system_k": 10}}
    shown = picture(tmp_path, bench(dry_run_of(real), **quiet), readings=330)
    assert likeness(shown.image, truth(tmp_path)) > 0.99
    assert likeness(shown.as_shown(shown.dataset.scan.arrays["truth"]), shown.image) > 0.99


def test_the_drawing_is_the_target_at_the_size_of_the_window(tmp_path):
    rig = scans.rig(plate={"rows": 41}, geometry={"magnification": 2.0})
    save_target(rig, tmp_path / "target.svg")
    save_target(rig, tmp_path / "target.dxf")
    window = 2 * PITCH_MM * np.array([43, 41])
    assert float(ElementTree.parse(tmp_path / "target.svg").getroot().get("width")[:-2]) == pytest.approx(
        1.56 * window[0]
    )

    loops = ezdxf.readfile(tmp_path / "target.dxf").modelspace().query("LWPOLYLINE[layer=='OPENINGS']")
    scene = load_scene("target")[::5, ::5]
    y, x = np.indices(scene.shape).reshape(2, -1) * 5 + 0.5
    height, width = load_scene("target").shape
    points = np.column_stack([0.28 + x / width, 1.28 - y / height]) * window
    cut = sum(Path(list(loop.vertices())).contains_points(points) for loop in loops)
    assert np.mean((cut == 0) == (scene.ravel() > 0.5)) > 0.98


@given(
    st.builds(
        Geometry,
        origin_mm=st.none() | st.tuples(*[st.floats(-99, 99)] * 2),
        offset_mm=st.tuples(*[st.floats(-9, 9)] * 2),
        x_sense=st.sampled_from([1, -1]),
        y_sense=st.sampled_from([1, -1]),
        swap_axes=st.booleans(),
        scale=st.tuples(*[st.floats(0.5, 2)] * 2),
        skew=st.tuples(*[st.floats(-0.1, 0.1)] * 2),
    )
)
def test_cells_and_stage_positions_are_inverses(geometry):
    assert geometry.to_cells(geometry.to_stage(7, 30, PITCH_MM), PITCH_MM) == pytest.approx((7, 30))
