from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
from files.made_up import PLATE
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib.path import Path as Polygon
from PIL import Image

from maskraster.app.export.outlines import outlines
from maskraster.app.export.plates import save_plate
from maskraster.app.files.plates import load_plate
from maskraster.config.errors import UserError
from maskraster.recon.plates import Plate

ROWS = [",".join(map(str, row)) for row in PLATE.cells]
CLEAN = "\n".join(ROWS) + "\n"
ISLAND = Plate(np.array([[1, 1, 1, 0, 0], [1, 0, 1, 0, 1], [1, 1, 1, 1, 0]]))


def written(tmp_path, text):
    path = tmp_path / "plate.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def inside(loops, x, y):
    """By the even-odd rule, as a cutter sees it."""
    points = np.column_stack((x.ravel(), y.ravel()))
    return sum((Polygon(loop).contains_points(points) for loop in loops), np.zeros(x.size)).reshape(x.shape) % 2


def test_a_plate_csv_is_bare_zeros_and_ones(tmp_path):
    save_plate(PLATE, tmp_path / "plate.csv", 1.24)
    assert (tmp_path / "plate.csv").read_text() == CLEAN
    assert load_plate(tmp_path / "plate.csv") == PLATE


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace("0", "0,0").replace("1", "1,0"),
        CLEAN.replace("0", "0.000e+00").replace("1", "1.000e+00"),
        CLEAN.replace("0", "FALSE").replace("1", "TRUE"),
        CLEAN.replace("0", '"0"').replace("1", ' "1"'),
        "Plate 11 x 13, cut 2021\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        "".join(f",{row}\n" for row in ROWS),
        "," + ",".join(map(str, range(25))) + "\n" + "".join(f"{index},{row}\n" for index, row in enumerate(ROWS)),
    ],
    ids=range(11),
)
def test_a_plate_loads_however_it_was_saved(tmp_path, text):
    assert load_plate(written(tmp_path, text)) == PLATE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("O" + CLEAN[1:], "Line 1, column 1 is 'O'"),
        ("\n".join([*ROWS[:3], "2" + ROWS[3][1:], *ROWS[4:]]), "Line 4, column 1 is '2'"),
        ("\n".join([*ROWS[:3], ROWS[3][1:], *ROWS[4:]]), "Line 4, column 1 is empty"),
        (CLEAN[2:], "Line 1 has 24 cells where most have 25"),
        ("\n".join(ROWS[1:]), "this one has 20 x 25"),
        ("1,1,1\n" * 3, "all open"),
        ("", "It is empty"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        (("0,1," * 200 + "1\n") * 401, "past the limit"),
    ],
    ids=range(9),
)
def test_a_bad_plate_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(UserError, match=f"plate.csv: .*{message}"):
        load_plate(written(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "pitch_mm", "message"),
    [
        ("a.stl", 1, ".svg or .dxf"),
        ("a.svg", 0, "pitch is 0"),
        ("a.dxf", np.nan, "pitch is nan"),
        ("no/a.png", 1, "folder"),
    ],
)
def test_a_plate_that_cannot_be_written_leaves_no_file(tmp_path, name, pitch_mm, message):
    with pytest.raises(UserError, match=message):
        save_plate(PLATE, tmp_path / name, pitch_mm)
    assert not list(tmp_path.iterdir())


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_outlines_enclose_the_open_cells_and_cut_no_line_twice(cells):
    loops = [np.array(loop) for loop in outlines(cells)]
    y, x = np.indices(cells.shape) + 0.5
    assert np.array_equal(inside(loops, x, y), cells)
    padded = np.pad(cells, 1)
    boundary = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    assert sum(np.abs(loop - np.roll(loop, 1, axis=0)).sum() for loop in loops) == boundary


@pytest.mark.parametrize("plate", [PLATE, ISLAND])
def test_a_dxf_is_closed_outlines_at_true_scale_with_y_up(tmp_path, plate):
    save_plate(plate, tmp_path / "plate.dxf", 1.24)
    document = ezdxf.readfile(tmp_path / "plate.dxf")
    assert document.units == ezdxf.units.MM
    assert not document.audit().has_errors
    assert all(entity.closed for entity in document.modelspace())
    layers = {
        name: [np.array(entity.get_points("xy")) for entity in entities]
        for name, entities in document.modelspace().groupby("layer").items()
    }
    rows, cols = plate.cells.shape
    assert layers["OUTLINE"][0].max(axis=0) == pytest.approx(((cols + 16) * 1.24, (rows + 16) * 1.24))
    down, across = np.indices(plate.cells.shape) + 8.5
    assert np.array_equal(inside(layers["OPENINGS"], across * 1.24, (rows + 16 - down) * 1.24), plate.cells)
    x, y = layers["MARK"][0].T
    assert x.max() < 8 * 1.24
    assert y.min() > (rows + 8) * 1.24


def test_an_svg_is_in_millimetres_with_y_down(tmp_path):
    save_plate(PLATE, tmp_path / "plate.svg", 0.5)
    svg = ElementTree.parse(tmp_path / "plate.svg").getroot()
    assert (svg.get("width"), svg.get("height"), svg.get("viewBox")) == ("20.5mm", "18.5mm", "0 0 20.5 18.5")
    outline = svg.find("*[@id='OPENINGS']/*").get("d")
    loops = [
        np.array(loop.strip(" \nM").replace("L", " ").split(), float).reshape(-1, 2) for loop in outline.split("Z")[:-1]
    ]
    y, x = (np.indices(PLATE.cells.shape) + 8.5) * 0.5
    assert np.array_equal(inside(loops, x, y), PLATE.cells)
    assert svg.find("*[@id='MARK']/*") is not None


def test_a_png_prints_at_true_scale(tmp_path):
    save_plate(PLATE, tmp_path / "plate.PNG", 1.24)
    with Image.open(tmp_path / "plate.PNG") as picture:
        zoom = picture.width // 25
        assert np.array_equal(np.array(picture)[::zoom, ::zoom], PLATE.cells)
        assert 25.4 * picture.width / picture.info["dpi"][0] == pytest.approx(25 * 1.24, rel=1e-4)


@pytest.mark.parametrize("suffix", [".png", ".svg", ".dxf"])
def test_a_drawing_given_as_the_plate_is_refused_by_name(tmp_path, suffix):
    save_plate(PLATE, tmp_path / f"plate{suffix}", 1.0)
    with pytest.raises(UserError, match=r"is a drawing.*Give its \.csv"):
        load_plate(tmp_path / f"plate{suffix}")
