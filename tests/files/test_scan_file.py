import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import kills
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scans import misfit, rig

import maskraster.app as mr
from maskraster.app.files.scan import Flag, Reading, Scan
from maskraster.app.files.scan_writer import ScanWriter, create_scan_file
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.recipe import Recipe
from maskraster.recon.plates import make_plate

FORMAT_1 = Path(__file__).with_name("format-1.scan")


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path / "run.scan"))


def test_a_killed_process_has_stored_every_reading_it_reported_and_resumes_to_the_end(tmp_path):
    path = tmp_path / "killed.scan"
    assert kills.kill_once(path, "1200", after_s=0.02) == 0
    killed = mr.read_scan(path)
    assert killed.outcome == "interrupted"
    assert 0 < len(killed.readings) < 1200
    resumed = mr.resume(path)
    assert resumed.readings[: len(killed.readings)] == killed.readings
    assert [reading.step for reading in resumed.usable_readings()] == list(range(1200))
    assert misfit(resumed) < 0.15


def test_format_1_opens_whole_and_can_be_extended(path):
    scan = mr.read_scan(path)
    assert (scan.recipe.sample, scan.outcome, scan.shape) == ("Käfer", "finished", (11, 13))
    assert len(scan.usable_readings()) == 80
    assert {Flag.OVERLOAD, Flag.CHECK, Flag.POSITION_DOUBTFUL} <= {reading.flags for reading in scan.readings}
    assert np.corrcoef(mr.reconstruct(scan).image.ravel(), scan.arrays["truth"].ravel())[0, 1] > 0.9
    assert len(mr.resume(path, readings=90).usable_readings()) == 90


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut short"),
        (lambda path: path.write_bytes(b""), "not a scan file"),
        (lambda path: path.write_text("row,col,value\n" * 20), "not a scan file"),
        (lambda path: run_sql(path, "PRAGMA application_id = 7"), "another program"),
        (lambda path: run_sql(path, "PRAGMA user_version = 3"), "format 3.*Update"),
        (lambda path: run_sql(path, "DELETE FROM header WHERE name = 'rig'"), "damaged"),
        (lambda path: run_sql(path, "DELETE FROM arrays WHERE name = 'plate'"), "damaged"),
    ],
)
def test_a_truncated_foreign_or_newer_file_gets_a_message_and_is_left_untouched(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    for use in (mr.read_scan, mr.resume, mr.reconstruct):
        with pytest.raises(UserError, match=message):
            use(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_reader_holds_a_commit_up_but_costs_no_reading(path):
    scan = mr.read_scan(path)
    count = len(scan.readings)
    with closing(sqlite3.connect(path)) as reader, closing(ScanWriter(path, scan, lambda _: None)) as writer:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM readings").fetchone()
        writer.append(scan.readings[0])
        assert len(writer.snapshot().readings) == count
        reader.rollback()
    assert len(mr.read_scan(path).readings) == count + 1


numbers = st.floats(allow_nan=False)
points = st.builds(Point, numbers, numbers)
flags = st.integers(0, 31).map(Flag)
readings = st.builds(
    Reading,
    numbers,
    numbers,
    points,
    points,
    numbers,
    numbers,
    flags,
    st.integers(0, 9),
    st.integers(0, 9),
    rest_s=numbers,
)


@given(st.lists(readings, max_size=5), st.text())
def test_whatever_is_written_reads_back_exactly(tmp_path_factory, taken, notes):
    path = tmp_path_factory.mktemp("scan") / "run.scan"
    scan = Scan(rig(), Recipe(notes=notes), make_plate(3), "now", "0", arrays={"plan": np.zeros((1, 2), int)})
    create_scan_file(path, scan)
    with closing(ScanWriter(path, scan, lambda _: None)) as writer:
        for reading in taken:
            writer.append(reading)
    back = mr.read_scan(path)
    assert (back.readings, back.recipe, back.rig, back.plate) == (taken, scan.recipe, scan.rig, scan.plate)
