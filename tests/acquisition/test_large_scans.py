"""Scans that are too large to be solved as a whole, or to have all their traces in memory."""

from dataclasses import replace

import numpy as np
import pytest
from instant import InstantStage, own_rig
from rasters import Spot, region_of, scene_of, write_swept, write_table

import maskraster.app as mr
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files import scanfile, trace_store
from maskraster.app.pipeline import picture_of
from maskraster.config.errors import UserError
from maskraster.recon import Measurements, SpotSensing, stored_traces
from maskraster.recon.tds import levelling

SIDE = 131


def scan(path, side, traces=False, **settings):
    own = {"stage": (stage := InstantStage()), "detector": Spot(stage, side, traces)}
    return mr.scan(path, own_rig(), region=region_of(side), **own, **settings)


def test_an_adaptive_scan_keeps_its_count_and_returns_to_its_reference(tmp_path):
    taken = scan(tmp_path / "a.scan", SIDE, readings=2400)
    places, visits = np.unique(taken.usable_readings().table[["row", "col"]], return_counts=True)
    assert (taken.recipe.order, visits.sum()) == ("adaptive", 2400)
    assert places[visits > 1].tolist() == [(SIDE // 2, SIDE // 2)]
    result = picture_of(Dataset.of_scan(taken), live=True).reconstruction
    assert np.std(result.image - scene_of(taken.shape)) < 1.3 * result.error_rms < 0.1


def test_a_sweep_is_unmixed_and_its_previews_change_no_final_image(tmp_path):
    write_swept(path := tmp_path / "a.scan", SIDE)
    whole, scene = mr.read_scan(path), scene_of((SIDE, SIDE))
    for count in (4001, 9000):
        preview = picture_of(Dataset.of_scan(replace(whole, readings=whole.readings[:count])), live=True)
        assert preview.reconstruction.method == "interpolated"
    after_previews, fresh = mr.reconstruct(whole), mr.reconstruct(path)
    assert np.array_equal(after_previews.image, fresh.image)
    assert fresh.dataset.delay_s == pytest.approx(0.008, abs=0.002)
    assert np.std(fresh.image - scene) < min(1.3 * fresh.error_rms, 0.04)
    assert (fresh.reconstruction.method, fresh.reconstruction.findings) == ("measured", ())

    mr.save_readings(whole, tmp_path / "a.csv")
    assert np.std(mr.reconstruct(tmp_path / "a.csv").image - scene) < 0.05


@pytest.mark.parametrize("turn", [0, 3])
def test_x_and_y_give_a_complex_image_only_if_the_phase_varies(turn):
    scene, random = scene_of((SIDE, SIDE)), np.random.default_rng(0)
    field = scene * np.exp(1j * turn * np.linspace(0, 1, SIDE))
    sensing = SpotSensing.settled(scene.shape, np.argwhere(np.ones(scene.shape)))
    picture = mr.reconstruct(Measurements(sensing, field.ravel() + random.normal(0, 0.005, (scene.size, 2)) @ (1, 1j)))
    assert picture.is_complex == bool(turn) and np.std(picture.image - scene) < 0.01


def test_a_long_table_is_read_alike_in_any_spelling_and_a_bad_line_is_named(tmp_path):
    write_table(path := tmp_path / "a.csv", SIDE)
    plain, lines = mr.reconstruct(path), path.read_text().splitlines()
    assert (plain.image.shape, plain.pixel_mm) == ((SIDE, SIDE), 0.1)
    path.write_text("\r\n".join(lines).replace(",", ";").replace(".", ","))
    assert np.array_equal(mr.reconstruct(path).image, plain.image)
    for cell, cause in (("nan", "empty or NaN"), ("oops", "not a number")):
        path.write_text("\n".join([*lines[:5000], "", f"0,0,{cell}", *lines[5000:]]))
        with pytest.raises(UserError, match=f"Line 5002.*{cause}"):
            mr.reconstruct(path)


def test_traces_that_stay_in_their_file_give_the_same_cube(tmp_path, monkeypatch):
    path, view = tmp_path / "a.scan", mr.CubeView(quantity="height")
    scan(path, 12, True)
    held = mr.cube(path)
    for module in (stored_traces, scanfile, trace_store):
        monkeypatch.setattr(module, "HELD_BYTES", 200_000)
    monkeypatch.setattr(stored_traces, "BATCH", 50)
    stored = scan(tmp_path / "b.scan", 12, True, live=True)
    cube = mr.cube(stored)
    assert isinstance(cube.dataset.measurements.values, stored_traces.StoredTraces)
    assert np.allclose(cube.traces(), held.traces(), atol=1e-4)
    assert np.allclose(mr.trace_graph(cube.picture())["field"], mr.trace_graph(held.picture())["field"], atol=1e-4)

    monkeypatch.setattr(levelling, "_SAMPLED", 40)
    assert np.allclose(mr.cube(path).picture(view).image, held.picture(view).image, atol=0.5)

    own = {"stage": (stage := InstantStage()), "detector": Spot(stage, 12, True)}
    assert len(mr.resume(tmp_path / "b.scan", readings=160, home=True, **own).usable_readings()) == 160
    monkeypatch.undo()
    mr.save_cube(cube, tmp_path / "a.thz")
    assert np.allclose(mr.cube(tmp_path / "a.thz").traces(), held.traces(), atol=1e-4)

    monkeypatch.setattr("maskraster.app.acquisition.conditions.timestamp", lambda: "2030-01-01T00:00:00+00:00")
    scan(tmp_path / "b.scan", 3, True, overwrite=True)
    with pytest.raises(UserError, match="replaced by another scan"):
        mr.cube(stored)
