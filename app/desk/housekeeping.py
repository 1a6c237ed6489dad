"""The library's three folders, and changes to scans that the desk may still need. Everything here touches files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from maskraster.app.common.file_names import BIN, CALIBRATIONS, made_folder, next_scan_path
from maskraster.app.desk.desk import Desk
from maskraster.app.files.housekeeping import edit_scan, move_scan
from maskraster.config.errors import UserError

FOLDERS = {"": "Scans", CALIBRATIONS: "Calibration scans", BIN: "Bin"}
"""By their place in the scan folder."""
Moves = dict[Path, Path]
"""The path that each changed scan had, and the one it has now."""


def calibration_path(desk: Desk, sample: str) -> Path:
    return next_scan_path(made_folder(desk.settings.scan_folder / CALIBRATIONS), sample)


def edit(desk: Desk, path: Path, sample: str, notes: str) -> Moves:
    return _each(desk, [path], lambda path: edit_scan(path, sample=sample, notes=notes))


def move(desk: Desk, paths: Sequence[Path], folder: str) -> Moves:
    """To one of `FOLDERS`."""
    return _each(desk, paths, lambda path: move_scan(path, desk.settings.scan_folder / folder))


def _each(desk: Desk, paths: Sequence[Path], change: Callable[[Path], Path]) -> Moves:
    """A scan that is refused stays as it is, and a notice says why."""
    moves = {}
    for path in paths:
        try:
            if path == desk.series or (desk.job and desk.runner.scanning and desk.job.path == path):
                raise UserError(f"{path.name} is being scanned. Wait for its end, or stop it.")
            if any(entry.begun == str(path) for entry in desk.queue.entries):
                raise UserError(f"The queue is going to resume {path.name}. Skip or remove its entry first.")
            moves[path] = change(path)
        except UserError as error:
            desk.board.complain(str(error))
    return moves
