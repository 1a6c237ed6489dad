"""Reading dotTHz files, as loosely as other programs write them."""

from contextlib import suppress

import h5py
import numpy as np
import pytest
from files.foreign import DELAYS_PS, pulse, save_thz, trace
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydotthz import DotthzFile, DotthzMetaData

import maskraster.app as mr
from maskraster.app.pipeline import read_dataset
from maskraster.config.errors import UserError

STRENGTHS = np.arange(1.0, 7).reshape(2, 3)
CUBE = STRENGTHS.T[..., None] * pulse()
SIZE = {"width": 3, "height": 2, "dx [mm]": 0.5, "dy [um]": 250, "x_min [mm]": -1, "y_min [mm]": 4}


def peaks(path, **options):
    return mr.cube(path, **options).picture(mr.CubeView(quantity="field", delay_ps=3.8))


@pytest.mark.parametrize(
    ("delays", "cube", "metadata", "remark"),
    [
        (DELAYS_PS, CUBE, {}, ""),
        (DELAYS_PS[::-1], CUBE[..., ::-1], {}, ""),
        (DELAYS_PS, np.moveaxis(CUBE, 2, 0), {}, ""),
        (DELAYS_PS, CUBE[::-1], {"dx [mm]": -0.5, "x_min [mm]": 0}, ""),
        (DELAYS_PS, CUBE.swapaxes(0, 1), {}, "stored as height x width"),
        (DELAYS_PS * 1e-12, CUBE, {}, "in seconds"),
        (DELAYS_PS, CUBE, {"width": "30"}, "gives 30 x 2 pixels, but its cube has 3 x 2"),
        (DELAYS_PS, CUBE, {"x_max [mm]": 9}, "which is not 3 steps of 0.5 mm"),
    ],
    ids=range(8),
)
def test_an_image_keeps_its_place_and_says_where_it_contradicts_itself(
    tmp_path, caplog, delays, cube, metadata, remark
):
    picture = peaks(save_thz(tmp_path / "a.thz", Image=({"time": delays, "dataset": cube}, SIZE | metadata, {})))
    assert picture.image == pytest.approx(STRENGTHS, rel=1e-3)
    assert (picture.grid.centre(0, 0), picture.grid.step) == ((-1, 4), (0.5, 0.25))
    assert remark in caplog.text
    assert bool(remark) == bool(caplog.text)


def test_a_time_axis_of_another_length_is_asked_about(tmp_path):
    path = save_thz(tmp_path / "a.thz", Image=({"time": 0.05 * np.arange(799), "dataset": CUBE}, SIZE, {}))
    with pytest.raises(UserError, match=r"799 delays.* 400 samples\. Give --time-axis start .* or span"):
        mr.cube(path)
    assert [mr.cube(path, time_axis=way).delays_ps[-1] for way in ("start", "span")] == pytest.approx([19.95, 39.9])


PLACES = {
    "position": lambda mm: (f"p{round(10 - 2 * mm)}", {"position [mm]": mm}, {}),
    "x and y": lambda mm: (f"{mm}", {"X (µm)": f"{1000 * mm:g}", "Y (µm)": 7}, {}),
    "at an angle": lambda mm: (f"{mm}", {"x_mm": 0.6 * mm, "y_mm": 0.8 * mm}, {}),
    "attribute": lambda mm: (f"{mm}", {}, {"Stage position": f"{mm} mm"}),
    "name": lambda mm: (f"scan x={mm}mm", {}, {}),
}


@pytest.mark.parametrize("place", PLACES)
def test_one_group_for_each_position_is_a_line(tmp_path, place):
    groups = {}
    for number in range(4):
        name, metadata, attributes = PLACES[place](0.5 * number)
        groups[name] = {"Sample": trace((number + 1) * pulse()).T}, metadata, attributes
    picture = peaks(save_thz(tmp_path / "a.thz", **groups, Reference=({"Sample": trace(pulse())}, {}, {})))
    assert picture.image == pytest.approx(np.array([[1, 2, 3, 4]]), rel=1e-3)
    assert (picture.pixel_mm, picture.cube.own_reference.dataset.name) == (0.5, "Reference")


def test_of_several_measurements_the_first_is_used_and_any_can_be_chosen(tmp_path, caplog):
    shifted = DELAYS_PS + 0.025
    path = save_thz(
        tmp_path / "a.thz",
        run10=({"Sample": trace(3 * pulse(delays_ps=shifted), shifted)}, {}, {}),
        run9=({"Sample": trace(pulse())}, {}, {}),
    )
    assert peaks(path).image.item() == pytest.approx(1, rel=1e-3)
    assert "Give --measurement run9, run10 or all" in caplog.text
    assert [peaks(path, measurement=name).image.item() for name in (2, "RUN10")] == pytest.approx([3, 3], rel=1e-3)
    assert peaks(path, measurement="all").image == pytest.approx(np.array([[1, 3]]), rel=5e-3)
    with pytest.raises(UserError, match="no measurement named 'run3'"):
        mr.cube(path, measurement="run3")


@pytest.mark.parametrize(
    ("names", "metadata", "reference", "thickness_mm"),
    [
        ("ds1:Sample, ds2:Ref", {"Thickness (mm)": [0.5]}, "Ref", 0.5),
        ("Sample,Reference,Baseline", {"Sample thickness [µm]": "500", "Reference Thickness (mm)": 2}, "Baseline", 0.5),
        ("Sample,Reference", {"Reference Thickness (mm)": 2, "thickness_mm": "0,5"}, None, 0.5),
        ("", {"thickness": 500}, "ds2", None),
    ],
)
def test_the_reference_is_the_open_beam_and_a_thickness_needs_its_unit(
    tmp_path, names, metadata, reference, thickness_mm
):
    datasets = {str(number): trace(pulse()) for number in range(max(len(names.split(",")), 2))}
    attributes = {"dsDescription": np.array([names], h5py.string_dtype()), "coordinates": h5py.Empty("f8")}
    setup = read_dataset(save_thz(tmp_path / "a.thz", one=(datasets, metadata, attributes))).setup
    assert (setup.reference and setup.reference.name, setup.thickness_mm) == (reference, thickness_mm)


def test_a_file_that_pydotthz_wrote_opens(tmp_path):
    with DotthzFile(tmp_path / "a.thz", "w") as file:
        metadata = DotthzMetaData(mode="THz-TDS/Reflection")
        metadata.add_field("thickness_mm", 0.52)
        file["one"].set_metadata(metadata)
        file["one"]["Sample"] = trace(pulse())
    cube = mr.cube(tmp_path / "a.thz")
    assert (cube.setup.arrangement, cube.setup.thickness_mm) == ("reflection", 0.52)
    assert cube.trace(0, 0) == pytest.approx(pulse(), abs=1e-5)


def test_a_cube_past_the_limit_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "a.thz", "w") as file:
        file["Image/ds1"] = DELAYS_PS
        file.create_dataset("Image/ds2", (1200, 1200, 400), "f4")
    with pytest.raises(UserError, match="1200 x 1200 pixels is past the limit"):
        mr.cube(tmp_path / "a.thz")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from([0, 1, 2, 3, 20]), max_size=4), max_size=3),
    st.lists(st.sampled_from(["time", "Sample", "Ref", "delay", ""]), max_size=3),
    st.dictionaries(st.sampled_from([*SIZE, "x_max", "thickness (mm)"]), st.floats() | st.text("01.,-e m", max_size=4)),
)
def test_any_layout_gives_traces_or_a_message(tmp_path, shapes, names, metadata):
    datasets = {str(n): np.arange(float(np.prod(shape))).reshape(shape) for n, shape in enumerate(shapes)}
    save_thz(tmp_path / "a.thz", one=(datasets, metadata, {"dsDescription": ",".join(names)}))
    with suppress(UserError):
        dataset = read_dataset(tmp_path / "a.thz")
        assert dataset.measurements.values.shape[1:] == dataset.setup.delays_ps.shape
        assert min(dataset.grid.step) > 0


def test_real_files_open(outside_data):
    line = mr.cube(outside_data / "cases/line.thz").picture(mr.CubeView(quantity="peak"))
    assert line.image[0] == pytest.approx([1] * 4 + [0.1] * 4, rel=1e-3)
    with pytest.raises(UserError, match=r"contradicts itself.* 100 x 100 pixels.* 4001 delays"):
        mr.cube(outside_data / "tds/test_image.thz")
