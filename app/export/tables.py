"""Readings and planned positions as CSV tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app.common.access import checked_suffix
from maskraster.app.common.table import write_table
from maskraster.app.datasets.footprints import footprints_of
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.rig import Rig


def save_readings(scan: Scan | Path | str, path: Path | str) -> None:
    """Write every reading, raw and in the order taken. Each cell is a number, so that any program can load the table.

    Parameters
    ----------
    scan
        A scan, or its file.
    path
        A .csv file.

    Raises
    ------
    UserError
        If the scan cannot be read, or the table cannot be written.
    """
    scan, path = scan if isinstance(scan, Scan) else read_scan(scan, traces=False), Path(path)
    checked_suffix(path, (".csv",), "Readings are written as")
    columns = scan_columns(scan) | _effective_columns(scan)
    constants = {"simulated": int(scan.rig.simulated)}
    if "delays_ps" in scan.arrays:
        constants["peak_to_peak"] = 1
    if scan.plate is None:
        constants |= {"raster_rows": scan.shape[0], "raster_cols": scan.shape[1]}
    rows = ((*row, *constants.values()) for row in zip(*columns.values(), strict=True))
    write_table(path, [(*columns, *constants), *rows])


def scan_columns(scan: Scan) -> dict[str, list[Any]]:
    """The planned readings of a scan, flagged ones too, by column."""
    readings = [reading for reading in scan.readings if reading.step is not None]
    return {
        "row": _cells(reading.row for reading in readings),
        "col": _cells(reading.col for reading in readings),
        "value": [reading.value for reading in readings],
        **({"quadrature": [reading.channels.imag for reading in readings]} if scan.is_complex else {}),
        "time_s": [reading.time_s for reading in readings],
        "segment": [reading.segment for reading in readings],
        "excluded": [int(reading.flags) for reading in readings],
        "x_mm": [reading.read_back.x_mm for reading in readings],
        "y_mm": [reading.read_back.y_mm for reading in readings],
        "commanded_x_mm": [reading.commanded.x_mm for reading in readings],
        "commanded_y_mm": [reading.commanded.y_mm for reading in readings],
    }


def save_positions(positions: np.ndarray, path: Path | str, rig: Rig | None = None) -> None:
    """Write planned positions as a table.

    Parameters
    ----------
    positions
        (row, col) in visiting order, as `positions_for` gives them.
    path
        A .csv file.
    rig
        With a rig, each position is followed by its stage coordinates.

    Raises
    ------
    UserError
        If the file cannot be written.
    """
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
    centres = scan.geometry.sensing(footprints_of(scan)[0]).positions
    positions = np.array([(reading.row, reading.col) for reading in scan.readings], float)
    positions[[not reading.flags for reading in scan.readings]] = centres.round(5)
    rows, cols = positions[[reading.step is not None for reading in scan.readings]].T.tolist()
    return {"effective_row": rows, "effective_col": cols}


def _cells(cells: Iterable[float]) -> list[float]:
    return [int(cell) if float(cell).is_integer() else cell for cell in cells]
