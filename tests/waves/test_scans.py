"""Through the drivers, the files and the front ends."""

import json

import h5py
import numpy as np
import pytest
import scans
import tifffile
from waves.optics import GAP_MM, PITCH_MM, PLATE, WAVELENGTH_MM, across, error_of, fine_scene, pixels, read

import maskraster.app as mr
from maskraster.app.cli.main import app
from maskraster.app.pipeline import picture_of, read_dataset
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.rig import Instrument

ANALYSER = {"driver": "scpi", "address": "TCPIP::vna::5025::SOCKET", "query": "CALC:DATA? SDAT", "quadrature_field": 2}


def coherent_rig(**tables):
    return scans.rig("simulated-coherent", waves={"gap_mm": 8.0}).with_settings(**tables)


def save_table(path, readings, header="row,col,value,quadrature"):
    table = np.c_[readings.sensing.positions, readings.values.real, readings.values.imag]
    np.savetxt(path, table, "%d,%d,%.9g,%.9g", header=header, comments="")
    return path


def test_a_network_analyser_finds_a_gap_that_the_rig_has_wrong_and_saves_it(tmp_path, capsys):
    rig = changed(coherent_rig(simulation={"waves": {"gap_mm": 11.0}}), detector=Instrument(**ANALYSER))
    mr.save_rig(rig, tmp_path / "rig.toml")
    truth = mr.scan(tmp_path / "a.scan", rig, readings=130).arrays["truth"]
    outputs = [word for suffix in ("npy", "tiff", "nxs") for word in ("-o", tmp_path / f"a.{suffix}")]
    words = (
        tmp_path / "a.scan",
        "--gap",
        "AUTO",
        "--save-gap",
        tmp_path / "rig.toml",
        "--uncertainty",
        tmp_path / "u.npy",
    )
    app(["reconstruct", *map(str, (*words, *outputs))], standalone_mode=False)
    assert "found from the readings" in capsys.readouterr().err
    saved, image, std = (
        mr.load_rig(tmp_path / "rig.toml").waves,
        np.load(tmp_path / "a.npy"),
        np.load(tmp_path / "u.npy"),
    )
    assert (saved.gap_mm, saved.y_sense) == (pytest.approx(11, abs=1), -1)
    assert saved.phase_zero_deg == pytest.approx(-40, abs=2)
    assert error_of(image, truth) < 0.1 * np.abs(truth).max()
    assert 0.5 < np.sqrt(np.mean(std**2)) / error_of(np.abs(image), np.abs(truth)) < 2
    with tifffile.TiffFile(tmp_path / "a.tiff") as tiff:
        assert json.loads(tiff.pages[0].description)["pages"] == ["Amplitude", "Phase", "Real part", "Imaginary part"]
        assert np.allclose(tiff.asarray(), [np.abs(image), np.angle(image), image.real, image.imag], 1e-4, 1e-12)
    with h5py.File(tmp_path / "a.nxs") as root:
        assert np.array_equal(root["entry/phase/image"], np.angle(image))
        assert root["entry/phase/image"].attrs["units"] == "rad"


def test_other_programs_readings_are_refocused_or_told_that_they_need_it(tmp_path):
    truth = pixels(sample := fine_scene())
    table = save_table(tmp_path / "a.csv", read(across(sample)), "Row,Col,Re(S21),Im(S21)")
    blurred = picture_of(read_dataset(table, PLATE), live=True)
    assert [finding.kind for finding in blurred.reconstruction.findings] == ["coherent"]
    typed = {"pitch_mm": f"{PITCH_MM} mm".replace(".", ","), "wavelength_mm": WAVELENGTH_MM, "gap_mm": GAP_MM}
    sharp = picture_of(read_dataset(table, PLATE, **typed), live=True)
    assert error_of(sharp.complex_image, truth) < 0.5 * error_of(blurred.complex_image, truth)
    assert (sharp.pixel_mm, sharp.showing("phase").unit) == (PITCH_MM, "rad")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"wavelength_mm": 1}, "Give --pitch"),
        ({"gap_mm": 5, "pitch_mm": 1}, "needs the wavelength"),
        ({"wavelength_mm": -1}, "wavelength_mm is -1"),
        ({"gap_mm": "far"}, "gap_mm is 'far'"),
        ({"pitch_mm": 2, "rig": scans.rig()}, "pitch is 1.24 mm"),
    ],
)
def test_lengths_that_are_missing_or_wrong_are_named(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        mr.reconstruct(save_table(tmp_path / "a.csv", read(pixels(fine_scene()))), plate=PLATE, **options)


@pytest.mark.parametrize("degrees", [60, 90, -90])
def test_a_radiometers_table_gives_the_same_real_image_at_any_phase(tmp_path, degrees):
    right = read(pixels(fine_scene()))
    wrong = type(right)(right.sensing, right.values * np.exp(1j * np.radians(degrees)))
    expected, found = (
        mr.reconstruct(save_table(tmp_path / "a.csv", each), "wiener", plate=PLATE) for each in (right, wrong)
    )
    assert not found.is_complex
    assert np.allclose(found.image, expected.image, atol=0.005)


def test_a_time_domain_raster_is_refocused(tmp_path):
    rig = scans.rig("simulated-tds", detector={"range_ps": 30}, waves={"gap_mm": 10.0})
    scan = mr.scan(tmp_path / "a.scan", rig, region="13x12", step=1.0, motion="step")
    sharp, blurred = (picture_of(read_dataset(scan, gap_mm=gap), live=True) for gap in ("auto", 0))
    misses = [1 - np.corrcoef(each.image.ravel(), scan.arrays["truth"].ravel())[0, 1] for each in (sharp, blurred)]
    assert misses[0] < 0.3 * misses[1]
    assert sharp.gap_mm == pytest.approx(10, abs=2.5)
    known = rig.with_settings(waves={"wavelength_mm": 1, "y_sense": -1, "phase_zero_deg": 20})
    assert sharp.keeping_gap(known).waves == changed(known.waves, gap_mm=round(sharp.gap_mm, 2))


def test_a_time_domain_cube_through_a_mask_is_refocused(tmp_path):
    rig = scans.rig("simulated-tds", detector={"range_ps": 30}, plate={"rows": 11}, waves={"gap_mm": 10.0})
    scan = mr.scan(tmp_path / "a.scan", rig, readings=110)
    sharp, blurred = (picture_of(read_dataset(scan, gap_mm=gap), live=True) for gap in (None, 0))
    misses = [1 - np.corrcoef(each.image.ravel(), scan.arrays["truth"].ravel())[0, 1] for each in (sharp, blurred)]
    assert misses[0] < 0.6 * misses[1]
    assert np.isfinite(sharp.cube.picture(mr.CubeView(quantity="height")).image).all()


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """The file of a phase object's raster scan, and its rig."""
    path = tmp_path_factory.mktemp("survey") / "survey.scan"
    sample = {"delay_rad": 2.0, "transmission": (1, 1)}
    rig = coherent_rig(simulation={"waves": sample}, waves={"gap_mm": 0, "y_sense": -1})
    return path, mr.scan(path, rig, region="9x9+2+2", step=1.0, motion="step").rig


def test_a_zoom_has_the_phase_of_its_survey(survey):
    path, rig = survey
    mr.scan(zoom := path.with_name("zoom.scan"), rig, survey=path, region="1x1+6+6", step=0.5, motion="step")
    shown = mr.in_place(zoom, "wiener")
    under = np.angle(shown.complex_image[4:6, 4:6].mean())
    assert abs(under) > 0.4
    assert np.angle(shown.insets[0].complex_image.mean()) == pytest.approx(under, abs=0.15)


def test_saving_the_gap_renews_the_zero_or_keeps_the_phase_that_was_chosen(survey):
    path, rig = survey
    stale = rig.with_settings(waves={"phase_zero_deg": 100})

    def picture(rig, **options):
        return picture_of(read_dataset(mr.read_scan(path), rig=rig, **options), "wiener", live=True)

    assert np.angle(picture(picture(stale).keeping_gap(stale)).complex_image.mean()) == pytest.approx(0, abs=0.002)
    chosen = picture(stale, phase_deg=30)
    assert chosen.keeping_gap(stale).waves.phase_zero_deg == -30
    assert np.allclose(picture(chosen.keeping_gap(stale)).complex_image, chosen.complex_image)


def test_another_benchs_gap_is_not_saved(survey):
    path, rig = survey
    picture = picture_of(read_dataset(path), "wiener", live=True)
    for other in (changed(rig, name="Other"), changed(rig, detector=Instrument(**ANALYSER))):
        with pytest.raises(UserError, match="from a rig with another"):
            picture.keeping_gap(other)
    assert picture.keeping_gap(rig.with_settings(geometry={"origin_mm": (1, 2)})).waves.phase_zero_deg
