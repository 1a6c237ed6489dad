"""Reading a plate from its table of zeros and ones."""

from pathlib import Path

import numpy as np

from maskraster.app.common.access import opened
from maskraster.app.common.numerals import parse_numeral
from maskraster.app.common.table import Table, quoted, read_table
from maskraster.config.errors import UserError
from maskraster.recon import InputError, Plate
from maskraster.recon.limits import MAX_PIXELS

PLATE_SUFFIXES = (".csv", ".png", ".svg", ".dxf")
_EXPECTED = "A plate file has rows of 0 (closed) and 1 (open), separated by commas."


def load_plate(path: Path | str) -> Plate:
    """Read a plate.

    Parameters
    ----------
    path
        A table of 0 (closed) and 1 (open), with (2p - 1) x (2q - 1) cells.

    Returns
    -------
    The plate for an image of p x q pixels.

    Raises
    ------
    UserError
        If the file cannot be read, or is no such table. The message names the line.
    """
    path = Path(path)
    if path.suffix.lower() in PLATE_SUFFIXES[1:]:
        raise UserError(f"{path} is a drawing, and a plate is read from a table. Give its .csv file. {_EXPECTED}")
    with opened(path) as file:
        table = read_table(file, _is_plate_row, MAX_PIXELS, _EXPECTED)
        return Plate(_cells(table))


def _bit(cell: str) -> int | None:
    numeral = parse_numeral(cell)
    return int(numeral.value) if numeral and numeral.value in (0, 1) else None


def _is_plate_row(cells: list[str]) -> bool:
    """Most cells suffice, so that a slip in the first row is reported instead of being skipped as a title."""
    filled = [cell for cell in cells if cell]
    return sum(_bit(cell) is not None for cell in filled) > max(2, len(filled) / 2)


def _cells(table: Table) -> np.ndarray:
    if sum(map(len, table.rows)) > 8 * MAX_PIXELS:
        raise InputError(f"It is far past the limit of a plate for {MAX_PIXELS:,} pixels (255 x 259 cells).")
    margin = _margin(table)
    width = int(np.median([len(row) for row in table.rows])) - margin
    cells = []
    for line, row in zip(table.lines, table.rows, strict=True):
        bits = [_bit(cell) for cell in row[margin:]]
        if None in bits:
            column = margin + bits.index(None)
            found = quoted(row[column]) if row[column] else "empty"
            raise InputError(f"Line {line}, column {column + 1} is {found}. {_EXPECTED}")
        if len(bits) != width:
            raise InputError(f"Line {line} has {len(bits)} cells where most have {width}. Make every row as long.")
        cells.append(bits)
    return np.array(cells)


def _margin(table: Table) -> int:
    """How many leading columns are empty or number the rows."""
    margin = min(next(column for column, cell in enumerate(row) if cell) for row in table.rows)
    counts = ([str(first + index) for index in range(len(table.rows))] for first in (0, 1))
    return margin + (len(table.rows) > 2 and table.cells(margin) in counts)
