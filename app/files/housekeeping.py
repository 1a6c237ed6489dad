"""Renaming, annotating and putting away scans. No reading is changed, and no file is deleted."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

from maskraster.app.common.file_names import BIN, file_stem, made_folder
from maskraster.app.files import scanfile
from maskraster.app.files.scan import Event
from maskraster.app.files.scan_writer import cause_and_remedy, sole_writer, timestamp
from maskraster.app.files.series import SeriesFolder, is_series
from maskraster.config.errors import UserError
from maskraster.config.model import changed


def edit_scan(path: str | Path, *, sample: str | None = None, notes: str | None = None) -> Path:
    """Rename a scan's sample, or replace its notes. The scan's log keeps the earlier text.

    Parameters
    ----------
    path
        The .scan file, or a series.
    sample, notes
        The new text. None leaves it as it is.

    Returns
    -------
    The scan's path. A name that the console gave, such as 2027-03-14_007_pliers.scan, follows the sample's.

    Raises
    ------
    UserError
        If the scan is running, or its file cannot be read or written.
    """
    path = Path(path)
    with sole_writer(path):
        folder = SeriesFolder.read(path) if is_series(path) else None
        before, stored = (folder.recipe, {}) if folder else scanfile.read_recipe(path)
        given = {name: text for name, text in {"sample": sample, "notes": notes}.items() if text is not None}
        after = changed(before, "The recipe", **given)
        edits = {name: getattr(after, name) for name in given if getattr(after, name) != getattr(before, name)}
        if folder:
            for number in folder.numbers():
                edit_scan(folder.scan_path(number), sample=sample, notes=notes)
            replace(folder, recipe=after).write()
        elif edits:
            # The other settings stay as they were written, so the release that wrote the file can still open it.
            statements = [scanfile.header_statement("recipe", stored | edits)]
            for name in edits:
                event = Event(timestamp(), "edited", f"The {name} changed from “{getattr(before, name)}”.")
                statements.append(scanfile.event_statement(event))
            _commit(path, statements)
        numbered = re.fullmatch(r"(\d{4}-\d\d-\d\d_\d+)_.*", path.stem)
        if numbered and "sample" in edits:
            return _moved(path, path.with_stem(f"{numbered[1]}_{file_stem(after.sample) or 'scan'}"))
    return path


def bin_scan(path: str | Path) -> Path:
    """Move a scan into the folder binned-scans beside it.

    Parameters
    ----------
    path
        The .scan file, or a series.

    Returns
    -------
    Its new path.

    Raises
    ------
    UserError
        If it cannot be moved.
    """
    path = Path(path)
    return path if path.absolute().parent.name == BIN else move_scan(path, path.parent / BIN)


def restore_scan(path: str | Path) -> Path:
    """Move a scan out of the bin.

    Parameters
    ----------
    path
        The .scan file, or a series.

    Returns
    -------
    Its new path.

    Raises
    ------
    UserError
        If it is not in the bin, or cannot be moved.
    """
    path = Path(path)
    if path.absolute().parent.name != BIN:
        raise UserError(f"{path} is not in the bin, which is a folder named {BIN}.")
    return move_scan(path, (path if path.parent.name else path.absolute()).parent.parent)


def move_scan(path: Path, folder: Path) -> Path:
    """A damaged file can be moved too. Where the name is taken, the scan gets a number after it."""
    if not (path.is_dir() if is_series(path) else path.suffix.lower() == ".scan" and path.is_file()):
        raise UserError(f"There is no scan {path}.")
    with sole_writer(path):
        return _moved(path, made_folder(folder) / path.name)


def _moved(path: Path, wanted: Path) -> Path:
    names = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1))
    # Where letter case does not count, the file stands in the way of its own new name.
    new = next(name for name in names if not name.exists() or name.samefile(path))
    try:
        path.rename(new)
        # After a crash the file is whole only together with its journal.
        if (journal := Path(f"{path}-journal")).exists():
            journal.replace(f"{new}-journal")
    except OSError as error:
        raise UserError(f"Cannot move {path}: {error.strerror}. Close any program that has it open.") from None
    return new


def _commit(path: Path, statements: list[scanfile.Statement]) -> None:
    try:
        with closing(scanfile.connect(path)) as connection, scanfile.COMMITTING, connection:
            for statement in statements:
                connection.execute(*statement)
    except sqlite3.Error as error:
        raise UserError(f"Cannot write {path}: {cause_and_remedy(error)}.") from None
