"""Layers, slices and material constants, and the cube's way through a dotTHz file."""

import h5py
import numpy as np
import pytest
from files import foreign
from tds import samples
from tds.scanning import rig, scanned
from typer.testing import CliRunner

import maskraster.app as mr
from maskraster.app import CubeView
from maskraster.app.cli.main import app
from maskraster.app.export import report
from maskraster.app.mistakes import MISTAKES
from maskraster.app.tds.truth import Truth
from maskraster.config.recipe import Region
from maskraster.config.tds import TdsBench
from maskraster.simulators.tds.sample import LayeredSample

LONG_PS = 0.05 * np.arange(1200)


@pytest.fixture
def layered(tmp_path):
    """3 x 3 noisy traces of the simulated sample with a mirror's, as another program would save them."""

    def layered(*layers, noise=0.2, reference=True):
        bench = TdsBench(layers=[{"thickness_um": um, "index": index} for um, index in layers], height_um=200)
        random, delays_ps = np.random.default_rng(1), samples.DELAYS_PS
        cube = random.normal(LayeredSample(bench, random.random((3, 3))).cube(delays_ps), noise)
        mirror = random.normal(LayeredSample(bench, np.ones((1, 1)), mirror=True).cube(delays_ps)[0, 0], noise)
        datasets = {"time": delays_ps, "dataset": cube} | (
            {"mirror": foreign.trace(mirror, delays_ps)} if reference else {}
        )
        return mr.cube(foreign.save_thz(tmp_path / "a.thz", Image=(datasets, {}, {"mode": "Reflection"})))

    return layered


@pytest.mark.parametrize(
    ("um", "noise", "reference"), [(800, 0.2, False), (800, 2, True), (60, 0.2, True), (60, 2, True)]
)
def test_a_layers_thickness_is_right_within_its_error(layered, um, noise, reference):
    picture = layered((um, 1.6), noise=noise, reference=reference).picture(CubeView(quantity="thickness", index=1.6))
    assert picture.image == pytest.approx(np.full((3, 3), um), abs=1.5)
    assert np.sqrt(np.mean((picture.image - um) ** 2)) < 1.5 * picture.error_rms < 2


def test_two_layers_are_told_from_the_bounces_within_them(layered):
    cube = layered((90, 1.5), (400, 2.2))
    views = [("thickness", 1), ("thickness", 2), ("interface", 2), ("echo", 1)]
    found = [cube.picture(CubeView(quantity=name, layer=layer, index="1,5:2,2")).image for name, layer in views]
    assert np.median(found, axis=(1, 2)) == pytest.approx([90, 400, 490, 0.96 * 0.7 / 3.7], rel=0.05)
    assert cube.picture(CubeView(quantity="thickness")).label == "Optical thickness of layer 1"
    with pytest.raises(MISTAKES, match="bottom of layer 3"):
        cube.picture(CubeView(quantity="thickness", layer=3))


@pytest.mark.parametrize(
    ("layers", "reference"), [((), True), ([(15, 1.6)], True), ([(60, 1.6)], False), ([(160, 1.6)], False)]
)
def test_a_layer_that_cannot_be_seen_gets_no_thickness(layered, layers, reference):
    with pytest.raises(MISTAKES, match="No trace shows an echo" if reference else "--reference"):
        layered(*layers, reference=reference).picture(CubeView(quantity="thickness"))


@pytest.mark.parametrize(
    ("um", "index", "absorption", "setup", "settings"),
    [
        (500, 1.55, 20, {}, {}),
        (80, 3.4, 1, {}, {}),
        (2000, 3.4, 0.5, {}, {}),
        (300, 2.0, 5, {"angle_deg": 40, "p": True}, {"incidence_deg": 40, "polarisation": "p"}),
        (600, 1.6, 5, {"behind": 1}, {"backing": "air"}),
        (150, 1.6, 5, {"behind": 1e6, "angle_deg": 30}, {"backing": "metal", "incidence_deg": 30, "polarisation": "s"}),
        (1500, 1.6, 2, {"behind": 3.4}, {"backing": 3.4}),
        (2000, 2.5, 3, {"behind": 1}, {"backing": "unseen"}),
    ],
    ids=range(8),
)
def test_index_and_absorption_are_right_within_their_errors(tmp_path, um, index, absorption, setup, settings):
    field = foreign.slab(um, index, absorption, delays_ps=LONG_PS, **setup)
    mode = "Reflection" if "behind" in setup else "Transmission"
    path = foreign.save_pair(tmp_path / "a.thz", field, mode, delays_ps=LONG_PS, **{"Thickness (um)": um})
    found = mr.material(path, **settings)
    assert found.band_thz == (0.2, pytest.approx(3, abs=0.7))
    for column, truth in (("index", index), ("absorption_per_cm", absorption * found.frequency_thz)):
        misses = np.abs(found[column] - truth) / found[f"{column}_error"]
        assert np.nanmean(misses < 2) > 0.9
    row = found.at(1)
    assert row["index"] == pytest.approx(index, abs=0.004)
    assert row["index_error"] < 0.03 * index
    assert settings.get("backing") == "unseen" or row["absorption_per_cm"] == pytest.approx(absorption, abs=0.3)


def test_a_thin_slab_ripples_without_its_echoes_and_noise_narrows_the_band(tmp_path):
    path = foreign.save_pair(tmp_path / "a.thz", foreign.slab(80, 3.4), noise=0.01)
    modelled, plain = (mr.material(path, thickness_mm=0.08, echoes=echoes) for echoes in (True, False))
    assert np.nanstd(plain.index) > 4 * np.nanstd(modelled.index)
    assert 1.5 < modelled.band_thz[1] < 2.6
    assert np.nanstd((modelled.index - 3.4) / modelled["index_noise"]) == pytest.approx(0.9, abs=0.35)


def test_what_a_material_lacks_is_named(tmp_path):
    path = foreign.save_pair(tmp_path / "a.thz", foreign.slab(500, 1.5))
    for settings, words in [
        ({}, "Give --thickness MM"),
        ({"thickness_mm": -1}, "greater than 0"),
        ({"thickness_mm": 0.5, "incidence_deg": 30}, "--polarisation s"),
        ({"thickness_mm": 0.5, "arrangement": "reflection"}, "--backing air, metal"),
        ({"thickness_mm": 0.5, "band_thz": "6:7"}, "At no frequency"),
        ({"thickness_mm": 0.5, "channel": "Reference", "reference_trace": "Sample"}, "swapped"),
    ]:
        with pytest.raises(MISTAKES, match=words):
            mr.material(path, **settings)


def test_a_dry_run_in_transmission_gives_maps_that_meet_its_truth(tmp_path):
    def cube(scene):
        on = rig(
            scene=scene, reflectance=(1, 1), layers=[{"thickness_um": 300, "index": 2, "absorption_per_cm_thz": 30}]
        )
        on = on.with_settings(detector={"arrangement": "transmission"})
        return mr.cube(scanned(tmp_path / f"{scene}.scan", on, region=Region(width_mm=1, height_mm=1, step_mm=1)))

    sample, beam = cube("car"), cube("mirror")
    for quantity, truth in (("index", 2), ("absorption", 30), ("thickness", 300)):
        view = CubeView(quantity=quantity, thickness_mm=0.3, index=2, band_thz=(0.9, 1.1))
        picture = Truth().added_to(sample.picture(view, beam))
        assert picture.truth == pytest.approx(truth)
        assert np.all(np.abs(picture.image - truth) < 3 * picture.std)
        assert picture.std.max() < 0.05 * truth


def test_the_truth_follows_the_view(raster, masked):
    truth = Truth()
    for cube, view in [
        (masked, CubeView()),
        *((raster, CubeView.parse(name)) for name in ("height", "field")),
    ]:
        picture = truth.added_to(cube.picture(view))
        assert np.std(picture.image - picture.truth) < 0.15 * np.ptp(picture.truth) + picture.error_rms
        assert np.mean(picture.image) == pytest.approx(np.mean(picture.truth), rel=0.03, abs=1)


def test_a_depth_slice_shows_the_warp_unless_it_is_levelled(raster):
    picture, line = raster.picture(CubeView(quantity="height")), ((2, 1), (11, 10))
    cut, level = (mr.depth_slice(picture, *line, levelled=levelled) for levelled in (False, True))
    top = cut.delays_ps < 869
    heights = -149.9 * cut.delays_ps[cut.field[top].argmax(axis=0)]
    assert np.std(heights - picture.image[tuple(cut.pixels.T)]) < 5 < np.std(heights)
    assert np.ptp(level.field[top].argmax(axis=0)) <= 1
    assert cut.distances[-1] == pytest.approx(9 * 2**0.5)


@pytest.mark.parametrize("name", ["masked", "raster"])
def test_a_cube_comes_back_from_dotthz_with_the_same_views(name, request, tmp_path, caplog):
    cube = request.getfixturevalue(name)
    mr.save_cube(cube, tmp_path / "a.thz")
    again = mr.cube(tmp_path / "a.thz")
    for quantity in ("gate", "height" if name == "raster" else "thickness"):
        before, after = (each.picture(CubeView(quantity=quantity)) for each in (cube, again))
        assert (after.label, after.unit, after.grid, after.dataset.simulated) == (
            before.label,
            before.unit,
            before.grid,
            True,
        )
        np.testing.assert_allclose([after.image, after.std], [before.image, before.std], rtol=1e-6)

    with h5py.File(tmp_path / "a.thz", "a") as file:
        file["Image/ds2"][...] *= 2
    edited = mr.cube(tmp_path / "a.thz")
    assert edited.traces().std() == pytest.approx(2 * cube.traces().std(), rel=0.02)
    assert ("errors are too small" in caplog.text) == (name == "masked")
    if name == "raster":
        assert np.ptp(edited.removed_delays_ps() - cube.removed_delays_ps()) < 0.01


def test_the_commands_write_every_curve(tmp_path, monkeypatch, layered):
    monkeypatch.chdir(tmp_path)
    layered((800, 1.6))
    foreign.save_pair(tmp_path / "b.thz", foreign.slab(500, 1.5, 10), **{"Thickness (mm)": 0.5})
    curves = "--profile p.csv --trace t.csv --spectrum s.csv --depth-slice d.csv --depth-slice d.svg"
    said = ""
    for line in (
        "material b.thz -o m.csv -o m.svg",
        f"measure a.thz --view thickness --index 1,6 --line 0:1:2:1 --at 0:0:1:2 --above 790 {curves}",
    ):
        done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        said += done.output
    tables = {name: np.genfromtxt(f"{name}.csv", delimiter=",", names=True) for name in "mptsd"}
    assert tables["m"].dtype.names[:3] == ("frequency_thz", "index", "absorption_per_cm")
    assert np.interp(1, tables["m"]["frequency_thz"], tables["m"]["absorption_per_cm"]) == pytest.approx(10, abs=0.1)
    assert tables["p"]["value"] == pytest.approx(800, abs=1)
    assert tables["t"]["field"] == pytest.approx(mr.cube("a.thz").traces()[:, :2].mean(axis=(0, 1)), abs=1e-4)
    assert -8 < np.median(tables["s"]["ratio_db"][20:100]) < -2
    assert len(tables["d"].dtype.names) == 4
    assert "The line is 2 px long" in said
    assert "above 790 µm is 6 pixels" in said
    assert "Absorption (1/cm)" in (tmp_path / "m.svg").read_text("utf-8")
    assert "Along the line" in (tmp_path / "d.svg").read_text("utf-8")


def test_the_report_shows_trace_and_spectrum(tmp_path, monkeypatch, layered):
    pages = []
    monkeypatch.setattr(
        report, "save_figure", lambda page, *_: pages.append({axes.get_title("left") for axes in page.axes})
    )
    monkeypatch.setattr(report, "_solved_by", lambda *_: "Not compared.")
    pair = foreign.save_pair(tmp_path / "b.thz", foreign.slab(500, 1.5), **{"Thickness (mm)": 0.5})
    for picture in (layered((800, 1.6)).picture(), mr.reconstruct(pair)):
        mr.save_report(picture, tmp_path / "a.pdf")
    assert {"Result: measured", "Trace, mean of all 9 pixels", "Spectrum, mean of all 9 pixels"} <= pages[0]
    assert pages[1] == {"Trace", "Spectrum", "Refractive index", "Absorption"}


def test_real_samples_have_their_published_constants(outside_data):
    pvdf = mr.material(outside_data / "tds/PVDF_520um.thz", echoes=False).at(1)
    assert (pvdf["index"], pvdf["absorption_per_cm"]) == pytest.approx((1.55, 22.6), rel=0.005)
    lactose = mr.material(outside_data / "tds/Lactose.thz")
    for line_thz in (0.53, 1.37):
        near = np.abs(lactose.frequency_thz - line_thz) < 0.12
        assert lactose.frequency_thz[near][lactose.absorption_per_cm[near].argmax()] == pytest.approx(
            line_thz, abs=0.011
        )
