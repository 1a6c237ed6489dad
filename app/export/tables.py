"""Readings and planned positions as CSV tables."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix
from maskraster.app.common.table import write_table
from maskraster.app.datasets.footprints import footprints_of
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.rig import Rig

_ROWS_AT_ONCE = 10_000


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
    count = len(columns["row"])
    parts = (_cells(columns, slice(start, start + _ROWS_AT_ONCE)) for start in range(0, count, _ROWS_AT_ONCE))
    rows = ((*row, *constants.values()) for part in parts for row in zip(*part, strict=True))
    write_table(path, chain([(*columns, *constants)], rows))


def scan_columns(scan: Scan) -> dict[str, np.ndarray]:
    """The planned readings of a scan, flagged ones too, by column."""
    table = scan.readings.table[scan.readings.table["step"] >= 0]
    return {
        **{name: table[name] for name in ("row", "col", "value")},
        **({"quadrature": np.nan_to_num(table["quadrature"])} if scan.is_complex else {}),
        **{name: table[name] for name in ("time_s", "segment")},
        "excluded": table["flags"],
        **{name: table[name] for name in ("x_mm", "y_mm", "commanded_x_mm", "commanded_y_mm")},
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
    write_table(path, [header, *((*_whole(cell), *stage_mm(*cell)) for cell in np.asarray(positions).tolist())])


def _effective_columns(scan: Scan) -> dict[str, np.ndarray]:
    """Where readings that had not fully settled were centred, given the plate's path and the detector's memory."""
    table = scan.readings.table
    if np.isinf(table["rest_s"][scan.is_usable]).all():
        return {}
    positions = np.column_stack([table["row"], table["col"]])
    positions[scan.is_usable] = scan.geometry.sensing(footprints_of(scan)[0]).positions.round(5)
    rows, cols = positions[table["step"] >= 0].T
    return {"effective_row": rows, "effective_col": cols}


def _cells(columns: dict[str, np.ndarray], rows: slice) -> list[list[float]]:
    lists = {name: column[rows].tolist() for name, column in columns.items()}
    return [_whole(cells) if name in ("row", "col") else cells for name, cells in lists.items()]


def _whole(cells: Iterable[float]) -> list[float]:
    return [int(cell) if float(cell).is_integer() else cell for cell in cells]
