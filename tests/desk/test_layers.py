from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskraster.app.common.file_names import next_scan_path
from maskraster.app.desk.rig.fields import fields_of
from maskraster.app.desk.scan.layers import Layer, read_out
from maskraster.config.geometry import Geometry

ROWS, COLS = np.indices((4, 6))
RAMP = Layer((COLS + 10.0 * ROWS) * 1e-6, "Signal", "V", (0, 35e-6), "signal", (10.0, 20.0), 0.5, "sample")


def test_a_profile_follows_the_pixel_centres_and_is_blank_off_the_image():
    distances, values = RAMP.profile((10.25, 20.75), (14.25, 20.75))
    assert distances[-1] == 4
    assert np.interp([0, 1.25, 2.5], distances, values) == pytest.approx([10e-6, 12.5e-6, 15e-6])
    assert np.isnan(values[distances > 2.75]).all()


def test_statistics_take_the_pixels_whose_centres_are_inside():
    found = RAMP.statistics((10.4, 20.4), (11.4, 21.4))
    assert (found.pixels, found.mean, found.low, found.high) == pytest.approx((4, 16.5e-6, 11e-6, 22e-6))
    assert RAMP.statistics((0, 0), (5, 5)) is None


def test_the_read_out_keeps_the_digits_that_tell_pixels_apart():
    raised = replace(RAMP, values=RAMP.values + 1, levels=(1, 1 + 35e-6))
    text = read_out({"Image": RAMP, "Raised": raised}, RAMP, RAMP.grid.pixel_at(11.3, 21.9))
    assert text == "x 11.25, y 21.75 mm  ·  Image 32.0 µV  ·  Raised 1.0000320 V"


@given(st.text())
def test_any_sample_name_gives_a_new_file_in_the_folder(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp("scans")
    (first := next_scan_path(folder, sample)).touch()
    second = next_scan_path(folder, sample.swapcase())
    assert first.parent == second.parent == folder
    assert first.name.casefold() < second.name.casefold()
    assert not set(first.name) & set('<>:"/\\|?*$` ')


@given(st.floats(allow_nan=False, allow_infinity=False, width=32), st.sampled_from(".,"))
def test_a_field_reads_either_decimal_mark(number, mark):
    field = next(field for field in fields_of(Geometry) if field.name == "magnification")
    assert field.parsed(field.text(number).replace(".", mark)) == pytest.approx(number, rel=1e-9)
