"""Readings in and out: scans and other programs' files to a `Dataset`, and scans and plans to CSV."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix, opened
from maskraster.app.common.formatting import printable
from maskraster.app.common.table import write_table
from maskraster.app.datasets.array_files import list_mat, list_npz
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.positioned import PositionedReadings
from maskraster.app.datasets.readings_arrays import read_readings_arrays
from maskraster.app.datasets.readings_table import read_readings_table
from maskraster.app.files.plates import load_plate
from maskraster.app.files.scan import Scan
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate
from maskraster.recon.sensing import StageSensing

DATASET_SUFFIXES = (".scan", ".csv", ".tsv", ".txt", ".dat", ".npz", ".mat")


def load_dataset(path: Path | str, plate: Plate | Path | str | None = None, rig: Rig | None = None) -> Dataset:
    """Readings at positions need `plate`, or else take the rig's. For a scan, either replaces what it recorded."""
    path = Path(path)
    name = printable(path.stem)
    suffix = checked_suffix(path, DATASET_SUFFIXES, "Readings are read from")
    if isinstance(plate, Path | str):
        plate = load_plate(plate)
    if suffix == ".scan":
        return _scan_dataset(path, name, plate, rig)
    found: Measurements | PositionedReadings
    with opened(path) as file:
        if suffix == ".npz":
            found = read_readings_arrays(list_npz(file), matlab=False)
        elif suffix == ".mat":
            found = read_readings_arrays(list_mat(file), matlab=True)
        else:
            found = read_readings_table(file)
        return Dataset(name, found, rig) if isinstance(found, Measurements) else found.dataset(name, plate, rig)


def save_readings(scan: Scan, path: Path | str) -> None:
    """Every reading, raw and in the order taken. Each cell is a number, so that any program can load the table."""
    path = Path(path)
    checked_suffix(path, (".csv",), "Readings are written as")
    columns = scan_columns(scan) | _effective_columns(scan)
    constants = {"simulated": int(scan.rig.simulated)}
    if "delays_ps" in scan.arrays:
        constants["peak_to_peak"] = 1
    if scan.plate is None:
        constants |= {"raster_rows": scan.shape[0], "raster_cols": scan.shape[1]}
    rows = ((*row, *constants.values()) for row in zip(*columns.values(), strict=True))
    write_table(path, [(*columns, *constants), *rows])


def scan_columns(scan: Scan) -> dict[str, list[float]]:
    """The planned readings of a scan, flagged ones too, by column."""
    readings = [reading for reading in scan.readings if reading.step is not None]
    return {
        "row": _cells(reading.row for reading in readings),
        "col": _cells(reading.col for reading in readings),
        "value": [reading.value for reading in readings],
        "time_s": [reading.time_s for reading in readings],
        "segment": [reading.segment for reading in readings],
        "excluded": [int(reading.flags) for reading in readings],
        "x_mm": [reading.read_back.x_mm for reading in readings],
        "y_mm": [reading.read_back.y_mm for reading in readings],
        "commanded_x_mm": [reading.commanded.x_mm for reading in readings],
        "commanded_y_mm": [reading.commanded.y_mm for reading in readings],
    }


def save_positions(positions: np.ndarray, path: Path | str, rig: Rig | None = None) -> None:
    """With a rig, each (row, col) is followed by its stage position."""
    path = Path(path)
    checked_suffix(path, (".csv",), "Positions are written as")

    def stage_mm(row: float, col: float) -> list[float]:
        return [round(mm, 6) for mm in rig.geometry.to_stage(row, col, rig.plate.pitch_mm)] if rig else []

    header = ("row", "col", "x_mm", "y_mm") if rig else ("row", "col")
    write_table(path, [header, *((*_cells(cell), *stage_mm(*cell)) for cell in np.asarray(positions).tolist())])


def _effective_columns(scan: Scan) -> dict[str, list[float]]:
    """Where readings that had not fully settled were centred, given the plate's path and the detector's memory."""
    if all(np.isinf(reading.rest_s) for reading in scan.usable_readings()):
        return {}
    sensing = Dataset.of_scan(scan).measurements.sensing
    assert isinstance(sensing, StageSensing)
    positions = np.array([(reading.row, reading.col) for reading in scan.readings], float)
    positions[[not reading.flags for reading in scan.readings]] = sensing.positions.round(5)
    rows, cols = positions[[reading.step is not None for reading in scan.readings]].T.tolist()
    return {"effective_row": rows, "effective_col": cols}


def _cells(cells: Iterable[float]) -> list[float]:
    return [int(cell) if float(cell).is_integer() else cell for cell in cells]


def _scan_dataset(path: Path, name: str, plate: Plate | None, rig: Rig | None) -> Dataset:
    from maskraster.app.files.scanfile import read_scan

    scan = read_scan(path)
    if plate:
        if scan.plate is None or plate.shape != scan.shape:
            taken = "without a plate" if scan.plate is None else "with a plate of another size"
            raise UserError(f"{path} was scanned {taken}. Leave out --plate: a scan holds all that it needs.")
        scan = replace(scan, plate=plate)
    dataset = Dataset.of_scan(scan, name)
    return replace(dataset, rig=rig) if rig else dataset
