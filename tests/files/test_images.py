import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
import tifffile
from files.made_up import IMAGE, PLATE, a_picture, a_rig, a_scan
from PIL import Image
from silx.io import nxdata

from maskraster.app.common.formatting import quantity
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.export.formats import MAP_SUFFIXES, save_picture
from maskraster.config.errors import UserError
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import PatternSensing

ODD_NAME = r"$\é$ <b>&=1+1 試料" + "\x00\x1b"


def svg_texts(picture, tmp_path, **options):
    save_picture(picture, tmp_path / "image.svg", **options)
    return [text.text for text in ElementTree.parse(tmp_path / "image.svg").iterfind(".//{*}text")]


def without_a_rig():
    patterns = np.random.default_rng(0).normal(size=(6, *IMAGE.shape))
    return a_picture(IMAGE, Dataset("foreign", Measurements(PatternSensing(patterns), np.arange(6.0))))


def test_csv_and_npy_hold_the_exact_image(tmp_path):
    picture = a_picture(295 + IMAGE * 1e-9 / 3)
    for name in ("image.csv", "image.NPY"):
        save_picture(picture, tmp_path / name)
    assert np.array_equal(np.loadtxt(tmp_path / "image.csv", delimiter=","), picture.image)
    assert np.array_equal(np.load(tmp_path / "image.NPY"), picture.image)


@pytest.mark.parametrize(
    ("image", "kind"), [(IMAGE * 1e-9, np.float32), (1e6 + IMAGE * 1e-3, np.float64), (IMAGE * 1e60, np.float64)]
)
def test_a_tiff_keeps_the_contrast_and_the_pixel_size(tmp_path, image, kind):
    save_picture(a_picture(image), tmp_path / "image.tiff")
    with tifffile.TiffFile(tmp_path / "image.tiff") as file:
        page = file.pages[0]
        assert page.dtype == kind
        assert np.abs(page.asarray() - image).max() < 1e-5 * np.ptp(image)
        assert page.get_resolution(tifffile.RESUNIT.MILLIMETER) == pytest.approx((1 / 1.25, 1 / 1.25))
        assert json.loads(page.description)["unit"] == "V"


def test_silx_shows_the_nexus_image_by_default(tmp_path):
    picture = a_picture(dataset=Dataset.of_scan(a_scan(sample=ODD_NAME, notes="Größe")), probability=IMAGE)
    save_picture(picture, tmp_path / "image.nxs")
    with h5py.File(tmp_path / "image.nxs") as file:
        shown = nxdata.get_default(file)
        assert shown.is_image
        assert np.array_equal(shown.signal, picture.image)
        assert np.array_equal(shown.errors, picture.std)
        assert shown.axes_names == ["y at the mask (mm)", "x at the mask (mm)"]
        assert shown.axes[1][:2] == pytest.approx([0.625, 1.875])
        entry = file["entry"]
        assert nxdata.NXdata(entry["probability"]).is_image
        assert nxdata.NXdata(entry["readings"]).is_curve
        assert np.array_equal(entry["readings/value"], picture.dataset.measurements.values)
        assert np.flatnonzero(entry["scan/excluded"]).tolist() == [5, 9]
        assert np.array_equal(entry["optics/plate"], PLATE.cells)
        assert entry["notes/data"].asstr()[()] == "Größe"
        assert json.loads(entry["reconstruction/provenance/data"][()])["sample"] == ODD_NAME


def test_without_a_rig_no_pixel_size_is_made_up(tmp_path):
    picture = without_a_rig()
    texts = svg_texts(picture, tmp_path)
    assert "Column (pixels)" in texts
    assert not any("mm" in text for text in texts)
    save_picture(picture, tmp_path / "image.tif")
    with tifffile.TiffFile(tmp_path / "image.tif") as file:
        assert file.pages[0].resolutionunit == tifffile.RESUNIT.NONE
    save_picture(picture, tmp_path / "image.nxs")
    with h5py.File(tmp_path / "image.nxs") as file:
        assert nxdata.get_default(file).is_image
        assert "units" not in file["entry/data/x"].attrs
        assert file["entry/optics/patterns"].shape == (6, 11, 13)


@pytest.mark.parametrize(
    ("image", "caption"),
    [
        (IMAGE * 3e-9, "Relative signal (nV)"),
        (1.5 + IMAGE * 3e-8, "Relative signal − 1.5 V (nV)"),
        (IMAGE * 1e-30, "Relative signal (× 10⁻³⁰ V)"),
        (IMAGE * 0, "Relative signal (mV)"),
    ],
)
def test_a_figure_has_axes_a_scale_bar_and_a_readable_colour_bar(tmp_path, image, caption):
    picture = a_picture(image, error_rms=0.04 * np.ptp(image))
    assert {"x at the mask (mm)", "y at the mask (mm)", "2 mm", caption} <= set(svg_texts(picture, tmp_path))


def test_contrast_far_below_the_error_does_not_fill_the_colour_scale():
    low, high = a_picture(IMAGE * 1e-9, error_rms=1e-7).levels
    assert high - low == pytest.approx(4e-7)


def test_a_name_stays_text_in_a_figure(tmp_path):
    assert ODD_NAME[:-2] in svg_texts(a_picture(dataset=Dataset.of_scan(a_scan(sample=ODD_NAME))), tmp_path)


def test_a_figure_takes_the_callers_colours_and_levels_with_row_0_on_top(tmp_path):
    save_picture(a_picture(), tmp_path / "image.png", "bwr", (0.5e-6, 0.6e-6))
    with Image.open(tmp_path / "image.png") as file:
        pixels = np.array(file.convert("RGB"))[:, : file.width * 3 // 4]
    red, blue = (np.argwhere((pixels == colour).all(axis=2)) for colour in ((255, 0, 0), (0, 0, 255)))
    assert len(red) / (len(red) + len(blue)) == pytest.approx((IMAGE == 1).mean(), abs=0.02)
    assert (red.mean(axis=0) < blue.mean(axis=0)).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, ".csv or .thz files"),
        ("a.png", {"colour_map": "x"}, "no colour map"),
        ("a.pdf", {"levels": (1, 0)}, "lower"),
    ],
)
def test_a_wrong_request_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(UserError, match=message):
        save_picture(a_picture(), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".svg", ".tiff", ".nxs", ".csv"])
@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_data_alone_is_marked(tmp_path, suffix, simulated):
    picture = a_picture(dataset=Dataset.of_scan(a_scan(simulated)))
    save_picture(replace(picture, dataset=replace(picture.dataset, name="x")), tmp_path / f"image{suffix}")
    marks = (b"Simulated data", "Simulated data".encode("utf-16-be"), b'"simulated": true')
    assert any(mark in (tmp_path / f"image{suffix}").read_bytes() for mark in marks) == simulated


@pytest.mark.parametrize("suffix", MAP_SUFFIXES)
def test_a_full_disk_gets_a_message_and_keeps_the_earlier_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path, picture = tmp_path / f"image{suffix}", a_picture()
    path.write_text("earlier")
    import maskraster.app.export.figures  # noqa: F401 - Matplotlib may write its font cache on import

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        with pytest.raises(UserError, match=r"Cannot write .*Free some space"):
            save_picture(picture, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_csv_to_npy_loads_no_heavy_library(tmp_path):
    (tmp_path / "run.csv").write_text("row,col,value\n0,0,1\n")
    script = (
        "import sys; from files.made_up import PLATE, a_picture\n"
        "from maskraster.app import save_picture; from maskraster.app.datasets.loading import load_dataset\n"
        f"folder = {str(tmp_path)!r}\n"
        "save_picture(a_picture(dataset=load_dataset(folder + '/run.csv', PLATE)), folder + '/a.npy')\n"
        "print({'matplotlib', 'h5py', 'tifffile', 'ezdxf', 'PIL', 'scipy.io'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.stdout == "set()\n", run.stderr


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1.234e-8, "V", "12.3 nV"),
        (0.9999, "mV", "1 mV"),
        (0, "V", "0 V"),
        (0.25, "", "0.25"),
        (2e-7, "a.u.", "200 × 10⁻⁹ a.u."),
    ],
)
def test_quantities_are_short(value, unit, text):
    assert quantity(value, unit) == text


def test_npy_stays_in_the_equations_units_while_the_rest_follow_the_rig(tmp_path):
    dataset = replace(Dataset.of_scan(a_scan()), rig=a_rig(polarity=-1, inverted=True, magnification=4))
    picture = a_picture(IMAGE, dataset, std=IMAGE / 10)
    for name in ("image.npy", "image.csv"):
        save_picture(picture, tmp_path / name)
    assert np.array_equal(np.load(tmp_path / "image.npy"), IMAGE)
    assert np.array_equal(np.loadtxt(tmp_path / "image.csv", delimiter=","), -IMAGE[::-1, ::-1])
    save_picture(picture.uncertainty_map(), tmp_path / "std.npy")
    assert np.array_equal(np.load(tmp_path / "std.npy"), IMAGE / 10)
    assert {"x at the sample (mm)", "10 mm"} <= set(svg_texts(picture, tmp_path))
    assert "Turned by 180°" in (tmp_path / "image.svg").read_text("utf-8")
