"""Writes that fail, and text that a file or a font cannot hold."""

import errno
import logging
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scans
from files.made_up import a_picture, a_scan

from maskraster.app.common.access import write_file
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.desk.notices import Board, WarningHandler
from maskraster.app.export.formats import MAP_SUFFIXES, save_picture
from maskraster.app.export.report import save_report
from maskraster.app.files import scanfile
from maskraster.app.files.scan_writer import ScanWriter, StorageError, create_scan_file
from maskraster.config.errors import UserError
from maskraster.config.model import changed

NOT_UTF_8 = b"Gr\xf6\xdfe".decode(errors="surrogateescape")
IN_NO_FONT = "\U00013000"


@pytest.mark.parametrize(
    ("number", "remedy"),
    [
        (errno.ENOSPC, "Free some space"),
        (errno.EACCES, "Close the file if another program has it open"),
        (errno.EROFS, "a drive that can be written to"),
        (errno.ENAMETOOLONG, "a shorter name"),
        (errno.EIO, "the drive is connected"),
    ],
)
def test_a_failed_write_gets_the_remedy_for_its_cause(tmp_path, monkeypatch, number, remedy):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(UserError, match=f"{os.strerror(number)}.*{remedy}") as caught:
        write_file(tmp_path / "a.csv", b"1")
    assert ("space" in str(caught.value).rpartition(": ")[2]) == (number == errno.ENOSPC)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_the_way_is_named(tmp_path):
    with pytest.raises(UserError, match="a folder has that name"):
        write_file(tmp_path, b"1")


def an_empty_scan_file(path, **changes):
    scan = replace(a_scan(sample=NOT_UTF_8, notes=NOT_UTF_8), readings=[], arrays={"plan": np.zeros((1, 2))}, **changes)
    create_scan_file(path, scan)
    return scan


def test_a_scan_file_that_another_program_holds_is_not_called_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(scanfile, "BUSY_TIMEOUT_S", 0)
    scan = an_empty_scan_file(path := tmp_path / "a.scan")
    with closing(ScanWriter(path, scan, lambda _: None)) as writer, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        writer.log("note", "Held up")
        with pytest.raises(StorageError, match=r"locked\. Close the other program"):
            writer.flush()


def test_text_that_is_not_utf_8_stops_no_scan_and_no_export(tmp_path):
    rig = a_scan().rig
    rig = changed(rig, simulation=changed(rig.simulation, scene=f"{NOT_UTF_8}.png"))
    scan = an_empty_scan_file(path := tmp_path / "a.scan", rig=rig)
    with closing(ScanWriter(path, scan, lambda _: None)) as writer:
        writer.log("note", f"Cannot read {NOT_UTF_8}")
        for reading in a_scan().readings:
            writer.append(reading)
    picture = a_picture(dataset=Dataset.of_scan(scanfile.read_scan(path)))
    for suffix in MAP_SUFFIXES:
        save_picture(picture, tmp_path / f"image{suffix}")
    with h5py.File(tmp_path / "image.nxs") as file:
        assert file["entry/sample/name"].asstr()[()] == "Gr??e"
    assert "Sample: Gr??e" in scans.command("info", path).stdout


@pytest.mark.parametrize(
    ("save", "name", "sample", "warned"),
    [
        (save_picture, "a.png", f"Größe {IN_NO_FONT}", True),
        (save_report, "a.pdf", f"Größe {IN_NO_FONT}", True),
        (save_picture, "a.svg", f"Größe {IN_NO_FONT}", False),
        (save_picture, "a.pdf", "Größe, 5 µm, Образец", False),
    ],
)
def test_characters_that_print_as_boxes_are_named_once(tmp_path, monkeypatch, save, name, sample, warned):
    board = Board()
    monkeypatch.setattr(logging.getLogger("maskraster.app"), "handlers", [WarningHandler(board)])
    save(a_picture(dataset=Dataset.of_scan(a_scan(sample=sample))), tmp_path / name)
    assert [f"characters {IN_NO_FONT} print as boxes" in notice.text for notice in board.notices] == [True] * warned
