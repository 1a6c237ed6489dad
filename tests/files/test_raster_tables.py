"""Tables of x, y and a value, from text files, workbooks and LabVIEW."""

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import maskraster.app as mr
from maskraster.app.datasets.raster_grid import find_grid
from maskraster.app.pipeline import read_dataset
from maskraster.config.errors import UserError

IMAGE = np.random.default_rng(0).normal(size=(4, 5)).round(4)
ROWS, COLS = np.indices(IMAGE.shape).reshape(2, -1)
COLUMNS = {"x": 0.5 * COLS - 1, "y": 2 + 0.25 * ROWS, "v": IMAGE.ravel(), "n": np.arange(20), "0": 0 * ROWS}
COLUMNS |= {
    "X": 1000 * COLUMNS["x"],
    "Y": 1000 * COLUMNS["y"],
    "w": np.cos(ROWS + COLS).round(4),
    "1": COLUMNS["n"] + 1,
}


def text(header, layout="xyv", separator=",", order=slice(None)):
    rows = np.column_stack([COLUMNS[key] for key in layout])[order]
    return "\n".join([*filter(None, [header]), *(separator.join(f"{cell:g}" for cell in row) for row in rows)])


@pytest.fixture
def load(tmp_path):
    def load(content, name="a.csv", **options):
        (tmp_path / name).write_text(content, "utf-8")
        return read_dataset(tmp_path / name, **options)

    return load


def assert_right(dataset, in_mm=True):
    measurements = dataset.measurements
    assert measurements.sensing.adjoint(measurements.values.real) == pytest.approx(IMAGE)
    assert (dataset.grid.centre(0, 0), dataset.grid.step) == (((-1, 2), (0.5, 0.25)) if in_mm else ((0, 0), (1, 1)))


LABVIEW = (
    "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\tOne\n***End_of_Header***\t\n"
    "{0}{1}\n{0}{2}\n"
).format(
    "\t\nChannels\t3\t\t\t\nY_Unit_Label\tmm\tmm\tVolts\t\n***End_of_Header***\t\t\t\t\nX_Value\tX\tY\tDetector\tComment\n",
    *(text("", "nxyv", "\t", part).replace(".", ",") for part in (slice(8), slice(8, None))),
)
FORMS = {
    "clean": (text("x_mm,y_mm,value"), {}),
    "backwards": (text("Y (mm),X (mm),Intensity (a.u.)", "yxv", order=slice(None, None, -1)), {}),
    "index": (text(",X [µm],Y [µm],Z", "nXYv"), {}),
    "R": (text('"x.pos (mm)" "y.pos (mm)" "z"', "1xyv", " "), {}),
    "fixed z": (text("No;x/mm;y/mm;z/mm;Power", "1xy0v", ";").replace(".", ","), {}),
    "title and units": ("Scan of a key\nPoints,20\n\n" + text("X,Y,Amplitude\nmm,mm,mV"), {}),
    "lock-in": (text("x_mm,y_mm,X (V),Y (V),R (V)", "xyvww"), {}),
    "no unit": (text("X,Y,Z(signal)"), {"position_unit": "mm"}),
    "no header": (text("", "nxyv", "\t"), {"columns": "-,x_mm,y_mm,value"}),
    "channels": (text("x_mm,y_mm,ch1,ch2", "xywv"), {"channel": 2}),
    "LabVIEW": (LABVIEW, {"name": "a.lvm"}),
    "edited LabVIEW": (LABVIEW.replace("\n3\t", "\n\n3\t") + " \n\n", {"name": "a.lvm"}),
    "bare LabVIEW": (text("x (mm)\ty (mm)\tUntitled", separator="\t"), {"name": "a.lvm"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_grid_comes_from_the_positions_however_they_were_saved(load, form):
    content, options = FORMS[form]
    assert_right(load(content, **options))


def test_a_lock_ins_y_is_kept_and_positions_without_a_unit_count_pixels(load, caplog):
    assert load(FORMS["lock-in"][0]).measurements.values.imag == pytest.approx(COLUMNS["w"])
    assert_right(dataset := load(text("X,Y,Z(signal)")), in_mm=False)
    assert (dataset.unit, "--position-unit mm" in caplog.text) == ("", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMS["no header"][0], '--columns "x_mm,y_mm,value,-"'),
        (FORMS["channels"][0], "Both 'ch1' and 'ch2' could be the readings. Give --channel ch1 or ch2"),
        (text("x_mm,y_mm,value", order=[0, 6, 12, 18, 4, 15]), "Give --mode raster .* or mask"),
        (text("row,col,value", "nnv"), "--mode raster .* --plate"),
        (text("x_mm,y_mm,value", "vwv"), "not lie on an even grid. Give --shape"),
        (text("value", "v"), "Give --patterns hadamard"),
        ("1,25\n2,50\n3,75", "one number with a decimal comma, or two"),
        ("n/a,0,1\n" + text(""), "Line 1: column 1 is 'n/a'"),
        (text("n,x,y", "nxy"), "no column of readings"),
    ],
    ids=range(9),
)
def test_an_open_choice_is_named_with_its_option(load, content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_a_workbook_is_read_as_its_table_and_several_sheets_are_asked_about(tmp_path):
    def save(*names):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            book.add_worksheet("Notes").write_row(0, 0, ["Bias", 12])
            for name in names:
                sheet = book.add_worksheet(name)
                sheet.write(0, 0, 'A 2" wafer')
                for place, (heading, key) in enumerate({"X\n(mm)": "x", "Y (mm)": "y", "Signal": "v"}.items(), 1):
                    sheet.write_column(2, place, [heading, *COLUMNS[key]])
        return tmp_path / "a.xlsx"

    assert_right(read_dataset(save("Scan")))
    with pytest.raises(UserError, match='Give --sheet Scan or "Scan 2"'):
        read_dataset(save("Scan", "Scan 2"))
    assert_right(read_dataset(tmp_path / "a.xlsx", sheet="scan 2"))


@given(
    st.integers(1, 40), st.integers(2, 40), st.floats(1e-3, 1e3), st.sampled_from([0, 0.02, 0.06]), st.integers(0, 99)
)
def test_any_grid_is_found_in_any_order_and_with_jitter(rows, cols, step, jitter, seed):
    random = np.random.default_rng(seed)
    cells = random.permutation(np.argwhere(np.ones((rows + (cols < 4), cols))))
    y, x = (step * (cells * (1.5, 1) + random.normal(0, jitter, cells.shape).round(2) + random.normal(0, 50, 2))).T
    grid = find_grid(x, y)
    assert np.array_equal(grid.positions, cells)
    assert grid.step[0] == pytest.approx(step, rel=2 * jitter + 1e-6)


def test_a_lag_in_a_raster_table_can_be_corrected(tmp_path):
    rows, cols = np.indices((10, 12))
    cols[1::2] = cols[1::2, ::-1]
    values = (np.abs(cols - 5) < 2.5) * (rows % 9 > 0) + np.random.default_rng(0).normal(0, 0.01, rows.shape)
    table = np.column_stack([cols.ravel(), rows.ravel(), np.roll(values.ravel(), 1)])
    np.savetxt(tmp_path / "a.txt", table, header="x_mm y_mm z")
    assert mr.reconstruct(tmp_path / "a.txt", correct=True).image[1:-1, 3:8] == pytest.approx(1, abs=0.1)


def test_a_spot_is_measured_in_millimetres_on_oblong_pixels(tmp_path):
    y, x = (np.indices((10, 17)).reshape(2, -1).T * (0.5, 0.25)).T
    spot = np.exp(-4 * np.log(2) * ((x - 2) ** 2 / 1.5**2 + (y - 2) ** 2 / 2**2))
    np.savetxt(tmp_path / "a.txt", np.column_stack([x, y, 5 - spot]), header="x(mm) y(mm) signal")
    picture = mr.reconstruct(tmp_path / "a.txt")
    assert [picture.profile(*line).width for line in (((0, 2), (4, 2)), ((2, 0), (2, 4.5)))] == pytest.approx(
        [1.5, 2], rel=0.06
    )
    assert picture.profile((0, 0), (3, 4)).length == 5
    assert picture.profile((0, 2), (2, 2)).width is None
    assert 170 / 8 - picture.area_above(4.5) == pytest.approx(np.pi * 1.5 * 2 / 4, rel=0.1)
    with pytest.raises(UserError, match=r"misses the image.* -0.125 to 4.125 mm in x"):
        picture.profile((9, 9), (9, 10))


def test_two_rows_of_which_one_is_unfinished_are_not_taken_for_one_line():
    assert find_grid(np.r_[np.arange(20.0), np.arange(15.0)], np.repeat([0, 0.5], [20, 15])).shape == (2, 20)
