import csv
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from files.made_up import PLATE, a_rig, a_scan
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from maskraster.app.common import table
from maskraster.app.common.numerals import parse_numeral
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.loading import load_dataset
from maskraster.app.export.tables import save_positions, save_readings
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe, Region
from maskraster.recon.orders import plan_positions

CLEAN = "row,col,value,time_s\n0,0,1234.5,0.5\n3,12,-0.25,1\n10,4,1.5e-06,90\n"
POSITIONS = [[0, 0], [3, 12], [10, 4]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(text, plate=PLATE, rig=None):
        path = tmp_path / "run.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(path, plate, rig)

    return load


FORMS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Windows code page": ("Größe; 5 µm\n" + GERMAN).encode("cp1252"),
    "decimal comma": GERMAN,
    "grouped": GERMAN.replace("1234", "1.234"),
    "grouped by spaces": GERMAN.replace("1234", "1\u202f234"),
    "quoted groups": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal comma": "\n".join('"' + line.replace(";", '","') + '"' for line in GERMAN.splitlines()),
    "tabs": GERMAN.replace(";", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("value", "value (V)"),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "title": 'sep=,\n"Run 7, 5" disc\n,,,\n' + CLEAN,
    "empty rows and columns": "".join(f",{line},,\n,,,\n\n" for line in CLEAN.splitlines()),
    "headings": CLEAN.replace("row,col,value,time_s", " Row ,COLUMN,Signal [mV],Time (s)"),
    "row of units": CLEAN.replace("time_s\n", "time\n,,V,s\n"),
    "other columns": "n,row,col,X (V),value,time_ms,note\n"
    '1,0,0,9,1234.5,500,"two\nlines"\n2,3,12,9,-0.25,1000\n3,10,4,9,1.5E-6,90000,ok\n',
    "title naming the columns": "Columns are row, col and value\n" + CLEAN,
    "comments": CLEAN.replace("\n3", '\n# moved the 2" lens\n3'),
    "typed": CLEAN.replace("-0.25", " −.25 ").replace("\n3,", "\n+3.0,"),
    "sorted by value": "\n".join(CLEAN.splitlines()[line] for line in (0, 2, 3, 1)),
    "header repeated": CLEAN.replace("\n10", "\nrow,col,value,time_s\n10"),
}


@pytest.mark.parametrize("form", FORMS)
def test_readings_load_however_they_were_saved(load, form):
    found = load(FORMS[form]).measurements
    assert found.values.tolist() == [1234.5, -0.25, 1.5e-6]
    assert found.times_s.tolist() == [0.5, 1, 90]
    assert found.sensing.positions.tolist() == POSITIONS


@pytest.mark.parametrize(
    ("heading", "unit"), [("value", ""), ("Value (mV)", "mV"), ("value_K", "K"), ("value / V", "V")]
)
def test_the_unit_in_a_heading_is_kept(load, heading, unit):
    assert load(CLEAN.replace("value", heading)).unit == unit


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ("0;0;1,234\n1;1;2,500", [1.234, 2.5]),
        ("0;0;1.234\n1;1;0.500", [1.234, 0.5]),
        ("0;0;1.234\n1;1;1.234.567", [1234, 1234567]),
        ("0;0;1.234\n1;1;1.234,5", [1234, 1234.5]),
        ("0;0.5;1.234\n1;1;987", [1.234, 987]),
    ],
)
def test_the_other_numbers_settle_what_three_digits_after_a_mark_mean(load, rows, values):
    assert load("row;col;value\n" + rows).measurements.values.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row;col;value\n0;0;987\n1;1;1.234", "Line 3: value is '1.234', which may mean 1.234 or 1234"),
        ('row,col,value\n0,0,"1,234"', "Line 2: value is '1,234', which may mean"),
        ("row,col,value\n0,0,1,5", "Line 2 is '0,0,1,5': 4 cells under 3 headings.*semicolons"),
        (CLEAN.replace("-0.25", "NaN"), "Line 3: value is empty or NaN. Correct or delete"),
        (CLEAN.replace("-0.25", "1e999"), "Line 3: value is inf"),
        (CLEAN.replace("-0.25", "#N/A"), "Line 3: value is '#N/A', which is not a number"),
        (CLEAN.replace("\n3,", "\n#DIV/0!,"), "Line 3: row is '#DIV/0!'"),
        (CLEAN.replace(",0.5", ",n/a"), "Line 2: time_s is 'n/a'"),
        (CLEAN[:-9], "Line 4: time_s is empty"),
        (CLEAN.replace("3,12", "3,-1"), "Line 3: row 3, col -1 is outside .* rows 0 to 10 and cols 0 to 12"),
        ("row,col,value\n1,1,5\n11,13,6", "Line 3: .* counts from 1"),
        ("row,col,value\n0,1,5\n12,3,6", "swapped"),
        ('row,col,value,note\n0,0,1,"open\n1,1,2,\n', "Line 2 opens a quote"),
        ("row,col,value,Value\n0,0,1,2", "Both 'value' and 'Value'"),
        ("x,y,value\n0,0,1", "x and y have no unit.* --position-unit mm"),
        ("0,0,1\n1,1,2", "No columns are named as positions.* --columns .x_mm,y_mm,value"),
        ("row,col,value\n", "no readings"),
        ("row,col,value,excluded\n0,0,1,1", "Every reading is marked as excluded"),
        ("row,col,value\n" + "\n" * 3_000_000 + "0,0,1", "past the limit of 1,400,000 rows"),
    ],
    ids=range(19),
)
def test_a_fault_is_named_by_line_value_and_fix(load, text, message):
    with pytest.raises(UserError, match=f"run.csv: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    "column",
    [
        "time_s\n0,0,1,\n1,1,2,",
        "T\n0,0,1,21\n1,1,2,20",
        "time\n0,0,1,3\n1,1,2,3",
        "Time\n0,0,1,12:00:01\n1,1,2,12:00:02",
    ],
)
def test_a_column_that_holds_no_elapsed_times_is_passed_over(load, column):
    found = load("row,col,value," + column).measurements
    assert (found.values.tolist(), found.times_s) == ([1, 2], None)


def test_a_file_past_the_size_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(UserError, match="past the limit"):
        load(CLEAN)


@pytest.mark.parametrize(
    ("name", "message"), [("absent.csv", "Cannot read .*absent.csv"), ("run.docx", "are read from .scan, .thz")]
)
def test_a_file_that_cannot_be_opened_is_named(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        load_dataset(tmp_path / name, PLATE)


def test_the_plate_comes_from_the_rig_or_is_asked_for(load):
    assert load(CLEAN, None, a_rig()).measurements.sensing.plate == PLATE
    with pytest.raises(UserError, match="--plate"):
        load(CLEAN, None)


@pytest.mark.parametrize(("header", "per_mm"), [("x_mm,y_mm", 1), ("Stage X (µm),Stage Y (µm)", 1000)])
def test_stage_positions_go_through_the_rigs_geometry(load, header, per_mm):
    rig = a_rig(swap_axes=True, y_sense=-1)
    stage = [(10.004, 20.003), (13.75, 5.0), (22.5, 14.375)]
    text = f"{header},value\n" + "".join(f"{x * per_mm},{y * per_mm},1\n" for x, y in stage)
    assert load(text, None, rig).measurements.sensing.positions.tolist() == [[0, 0], [3, 12], [10, 4.5]]
    with pytest.raises(UserError, match=r"Line 3: .* is row -12, col 3, which is outside .* origin_mm"):
        load(text, None, a_rig())
    for unplaced in (None, a_rig(origin_mm=None)):
        with pytest.raises(UserError, match=r"stage millimetres\. Give --rig"):
            load(text, PLATE, unplaced)


@pytest.mark.parametrize("simulated", [True, False])
def test_an_export_reads_back_as_the_scan(tmp_path, simulated):
    scan = a_scan(simulated)
    save_readings(scan, tmp_path / "run.csv")
    assert np.loadtxt(tmp_path / "run.csv", delimiter=",", skiprows=1).shape[0] == 60
    assert (tmp_path / "run.csv").read_text().startswith("row,col,value,time_s,")
    original, back = Dataset.of_scan(scan), load_dataset(tmp_path / "run.csv", PLATE)
    for part in ("values", "times_s", "segments"):
        assert np.array_equal(getattr(back.measurements, part), getattr(original.measurements, part))
    assert np.array_equal(back.measurements.sensing.matrix(), original.measurements.sensing.matrix())
    assert (back.simulated, back.excluded, len(back.measurements)) == (simulated, 2, 58)


def test_a_raster_export_needs_no_plate(tmp_path):
    scan = replace(a_scan(), plate=None, recipe=Recipe(region=Region(width_mm=14, height_mm=12, step_mm=1)))
    save_readings(scan, tmp_path / "run.csv")
    assert load_dataset(tmp_path / "run.csv", rig=a_rig()).rig is None
    sensing = load_dataset(tmp_path / "run.csv").measurements.sensing
    assert np.array_equal(sensing.matrix(), Dataset.of_scan(scan).measurements.sensing.matrix())
    assert sensing.shape == (13, 15)


def test_positions_are_written_in_order_with_the_stage_beside_them(tmp_path):
    save_positions(np.array(POSITIONS), tmp_path / "plan.csv")
    assert (tmp_path / "plan.csv").read_text() == "row,col\n0,0\n3,12\n10,4\n"
    save_positions(np.array(POSITIONS), tmp_path / "plan.csv", a_rig())
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text().splitlines()))
    assert rows[1] == {"row": "3", "col": "12", "x_mm": "25.0", "y_mm": "23.75"}


@given(st.floats(allow_nan=False), st.sampled_from(".,"))
def test_any_float_reads_back_exactly(value, mark):
    assert parse_numeral(repr(value).replace(".", mark)).value == value


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(st.sampled_from('019,;.\t \n\r"#-e\x00\x03é(٣'), max_size=9)
)
def test_a_mangled_file_gives_usable_readings_or_a_message(load, start, length, junk):
    with suppress(UserError):
        found = load(CLEAN[:start] + junk + CLEAN[start + length :]).measurements
        assert len(found) > 0
        assert np.isfinite(found.values).all()


def test_the_peak_to_peak_of_traces_is_not_taken_for_readings_through_a_mask(tmp_path):
    save_readings(replace(a_scan(), arrays={"delays_ps": np.arange(9.0)}), tmp_path / "run.csv")
    with pytest.raises(UserError, match=r"Reconstruct from the \.scan file"):
        load_dataset(tmp_path / "run.csv", PLATE)


def table_of(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in np.column_stack(columns).tolist())])


CORNER = np.argwhere(np.ones((5, 6)))
SHORT_PLAN = plan_positions(PLATE.shape, 2)


@pytest.mark.parametrize(
    ("positions", "warning"),
    [
        (CORNER + 1, "begins at row 1, col 1, so the file probably counts from 1"),
        (SHORT_PLAN + 1, "begins at row 6, col 7, so the file probably counts from 1"),
        (CORNER + 3, "does not show whether it counts from 0 or from 1"),
        (CORNER, ""),
        (CORNER + np.array([0, 1]), ""),
        (SHORT_PLAN, ""),
    ],
)
def test_a_partial_scan_that_may_count_from_1_is_read_with_a_warning(load, caplog, positions, warning):
    found = load(table_of("row,col,value", positions, np.arange(len(positions)))).measurements
    assert np.array_equal(found.sensing.positions, positions)
    assert warning in caplog.text
    assert ("subtract 1 from every row and col" in caplog.text) == bool(warning)


RANDOM = np.random.default_rng(0)
EVERYWHERE = np.argwhere(np.ones(PLATE.shape))
CLOCK_MS = np.cumsum(RANDOM.uniform(200, 900, 143))
NO_CLOCKS_MS = {
    "scattered dwell": RANDOM.normal(100, 3, 143),
    "whole milliseconds": RANDOM.integers(98, 103, 143),
    "dwell with the move": RANDOM.uniform(20, 900, 143),
    "few dwells": [101, 99, 100, 102, 98],
    "dwell raised once": np.repeat([100, 300], [70, 73]),
    "clock that starts again": np.r_[500 * np.arange(120), 250 + 500 * np.arange(23)],
}


@pytest.mark.parametrize("name", NO_CLOCKS_MS)
def test_times_that_are_no_clock_leave_the_order_alone(load, caplog, name):
    times = NO_CLOCKS_MS[name]
    order = np.arange(len(times))
    found = load(table_of("row,col,value,time (ms)", EVERYWHERE[order], order, times)).measurements
    assert (found.values.tolist(), found.times_s) == (order.tolist(), None)
    assert "time (ms) does not run like a clock" in caplog.text


@pytest.mark.parametrize("start_ms", [0, 1.8e12])
@pytest.mark.parametrize("order", [RANDOM.permutation(143), np.arange(143)[::-1], np.roll(np.arange(143), 50)])
def test_a_clock_puts_sorted_rows_back_in_order(load, caplog, order, start_ms):
    found = load(table_of("row,col,value,time (ms)", EVERYWHERE, order, start_ms + CLOCK_MS[order])).measurements
    assert found.values.tolist() == list(range(143))
    assert not caplog.text


@pytest.mark.parametrize(("past_mm", "warned"), [(0.03, False), (0.4, True)])
def test_a_read_back_just_past_the_edge_counts_as_the_edge(load, caplog, past_mm, warned):
    stage = [(10 - past_mm, 20), (25 + past_mm, 32.5 + past_mm)]
    found = load(table_of("x_mm,y_mm,value", stage, [1, 2]), None, a_rig()).measurements
    assert found.sensing.positions.tolist() == [[0, 0], [10, 12]]
    assert ("2 of the readings lie up to 0.32 cell past" in caplog.text) == warned
    with pytest.raises(UserError, match="outside the plate's positions"):
        load("x_mm,y_mm,value\n9.3,20,1", None, a_rig())
