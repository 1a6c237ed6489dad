"""What files and the console make of pixels that are too weak to time."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile
from pydotthz import DotthzFile

from maskraster.app import pipeline
from maskraster.app.desk.scan.layers import Layer
from maskraster.app.export.dotthz import save_cube
from maskraster.app.export.formats import save_picture
from maskraster.app.export.report import save_report
from maskraster.app.gui.colour_maps import colour_table, coloured
from maskraster.app.gui.image_view import ImageView
from maskraster.app.tds.view import CubeView
from maskraster.config.model import changed

COUNT = "20 of 130 pixels"


@pytest.fixture(scope="module")
def blocked(raster):
    """A blade lets 1 % of the field through to columns 3 and 4, early."""
    readings = [
        replace(reading, trace=0.01 * np.roll(reading.trace, -60)) if reading.col in (3, 4) else reading
        for reading in raster.scan.readings
    ]
    recipe = changed(raster.scan.recipe, sample="Gr\udcf6\x00")
    return pipeline.cube(replace(raster.scan, readings=readings, recipe=recipe))


@pytest.fixture(scope="module")
def height(blocked):
    return blocked.picture(CubeView(quantity="height"))


def marked_columns(image):
    return sorted(set(np.nonzero(np.isnan(image))[1]))


@pytest.mark.parametrize("quantity", ["time-of-flight", "phase", "height"])
def test_they_are_counted_whether_they_lie_in_the_scan_or_in_its_reference(blocked, raster, quantity):
    view = CubeView(quantity=quantity)
    for picture in (blocked.picture(view), raster.picture(view, blocked)):
        assert marked_columns(picture.image) == marked_columns(picture.std) == [3, 4]
        assert COUNT in picture.reconstruction.findings[-1].message
        assert np.isfinite(picture.error_rms)


def test_a_references_noise_adds_to_the_uncertainty(blocked):
    alone, against = (blocked.picture(CubeView(quantity="height"), reference) for reference in (None, blocked))
    assert against.error_rms == pytest.approx(np.sqrt(2) * alone.error_rms)


def test_every_export_marks_them(blocked, height, tmp_path):
    for suffix in (".npy", ".csv", ".tiff", ".nxs", ".svg"):
        save_picture(height, tmp_path / f"a{suffix}")
    save_report(height, tmp_path / "a.pdf")
    save_cube(blocked, tmp_path / "a.thz")
    with h5py.File(tmp_path / "a.nxs") as nexus, DotthzFile(tmp_path / "a.thz") as cube:
        arrays = [nexus["entry/data/image"][()], cube["Image"].datasets["height"][()].T]
        assert cube["Image"].metadata["pixels too weak to time"] == 20
    arrays += [np.load(tmp_path / "a.npy"), np.loadtxt(tmp_path / "a.csv", delimiter=",")]
    assert [marked_columns(array) for array in (*arrays, tifffile.imread(tmp_path / "a.tiff"))] == [[3, 4]] * 5
    assert f"Hatched: too weak to time ({COUNT})" in (tmp_path / "a.svg").read_text("utf-8")
    assert COUNT.encode() in (tmp_path / "a.pdf").read_bytes().replace(b"\0", b"")


def test_the_console_hatches_them_and_leaves_them_out_of_the_colour_range(qtbot, height):
    layer = Layer.of(height)
    assert layer.levels == (np.nanmin(height.image), np.nanmax(height.image))
    assert layer.text(layer.values[0, 3]) == "too weak to time"
    tile = coloured(layer.values, layer.levels, colour_table("gray"))
    assert [tile.pixelColor(col, 0).alpha() for col in (2, 3)] == [255, 0]
    qtbot.addWidget(view := ImageView())
    view.resize(600, 400)
    view.show()
    view.show_picture(height)
    screen = view.grab().toImage()

    def colours_in(col):
        centre = view.mapFromScene(view.image.mapToScene(col + 0.5, 5.5))
        return len({screen.pixel(centre.x() + step, centre.y()) for step in range(-8, 8)})

    assert (colours_in(2), colours_in(3) > 1) == (1, True)
