"""Renaming, annotating and binning scans."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from maskraster.app import bin_scan, edit_scan, read_scan, restore_scan
from maskraster.app.cli.main import app
from maskraster.app.common.file_names import next_scan_path
from maskraster.app.files.scan_writer import sole_writer
from maskraster.config.errors import UserError

RELEASED = Path(__file__).parent / "release-0.1/raster.scan"


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(RELEASED, next_scan_path(tmp_path, "old")))


def stored(path):
    with closing(sqlite3.connect(path)) as file:
        recipe = file.execute("SELECT key FROM header, json_each(header.json) WHERE name = 'recipe'").fetchall()
        return file.execute("PRAGMA user_version").fetchone(), recipe, file.execute("SELECT * FROM readings").fetchall()


def test_an_edit_changes_the_text_and_the_name_and_nothing_else(path):
    name = "../Zange'; DROP TABLE readings; --"
    edit_scan(path, notes="first")
    renamed = edit_scan(path, sample=name, notes="zwei\nZeilen")
    scan = read_scan(renamed)
    assert list(path.parent.glob("*.scan")) == [path.with_name(path.name.replace("old", "Zange-DROP-TABLE-readings"))]
    assert (scan.recipe.sample, scan.recipe.notes) == (name, "zwei\nZeilen")
    assert "“first”" in scan.events[-1].message
    assert stored(renamed) == stored(RELEASED)


def test_a_file_that_the_user_named_keeps_its_name(path):
    own = path.rename(path.with_name("run.scan"))
    app(["edit", str(own), "--sample", "pliers"], standalone_mode=False)
    assert read_scan(own).recipe.sample == "pliers"


def test_the_bin_overwrites_nothing_and_keeps_a_journal_with_its_scan(path):
    Path(f"{path}-journal").touch()
    first = bin_scan(path)
    assert Path(f"{first}-journal").exists()
    assert "_002_" in next_scan_path(path.parent, "new").name
    path.write_text("damaged")
    second = bin_scan(path)
    app(["bin", "--restore", str(first), str(second)], standalone_mode=False)
    assert sorted(file.read_bytes() for file in path.parent.glob("*.scan")) == [RELEASED.read_bytes(), b"damaged"]


def test_a_running_or_missing_scan_is_refused(path):
    with sole_writer(path):
        for change in (bin_scan, lambda path: edit_scan(path, notes="x")):
            with pytest.raises(UserError, match="is writing"):
                change(path)
    with pytest.raises(UserError, match="not in the bin"):
        restore_scan(path)
    with pytest.raises(UserError, match="no scan"):
        bin_scan(path.parent)
    assert path.read_bytes() == RELEASED.read_bytes()
