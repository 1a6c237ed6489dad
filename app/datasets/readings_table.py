"""Readings from a CSV file."""

from itertools import zip_longest
from typing import BinaryIO

from maskraster.app.common.numerals import parse_numeral
from maskraster.app.common.table import Table, quoted, read_table
from maskraster.app.datasets.columns import NEEDED, Column, columns_of, has_readings
from maskraster.app.datasets.positioned import PositionedReadings
from maskraster.recon.arrays import InputError
from maskraster.recon.limits import MAX_READINGS

MAX_ROWS = MAX_READINGS * 5 // 4
"""The longest scan, with room for its checks and retaken readings."""


def read_readings_table(file: BinaryIO) -> PositionedReadings:
    table = read_table(file, has_readings, MAX_ROWS, NEEDED)
    header = table.rows[0]
    body = [index for index, row in enumerate(table.rows) if row != header]
    headings = _rejoined(header) if table.separator == " " else header
    if body and not any(cell and parse_numeral(cell) for cell in table.rows[body[0]]):
        headings = _with_units(headings, table.rows[body.pop(0)])
    table = table.take(body)
    _check_widths(table, len(headings))
    columns = {role: column for role, column in columns_of(headings).items() if not _says_nothing(table, role, column)}
    numbers = {role: table.numbers(column.place, column.heading) for role, column in columns.items()}
    return PositionedReadings(columns, numbers, lambda index: f"Line {table.lines[index]}")


def _says_nothing(table: Table, role: str, column: Column) -> bool:
    """An optional column left empty, or a time column of dates, which tell no more than the order does."""
    if role in ("row", "col", "x", "y", "value"):
        return False
    filled = filter(None, table.cells(column.place))
    return not any(map(parse_numeral, filled) if role == "time" and not column.unit else filled)


def _rejoined(words: list[str]) -> list[str]:
    """Headings that were split at spaces, each with its bracketed unit again and without a comment sign."""
    headings: list[str] = []
    for word in words:
        if headings and word.startswith(("(", "[")):
            headings[-1] += f" {word}"
        elif word not in ("#", "%"):
            headings.append(word)
    return headings


def _with_units(headings: list[str], units: list[str]) -> list[str]:
    """Origin and its like put the units in a second row."""
    bare = (unit.strip("()[]-= ") for unit in units)
    return [
        f"{heading} ({unit})" if unit and heading.isalpha() else heading
        for heading, unit in zip_longest(headings, bare, fillvalue="")
    ]


def _check_widths(table: Table, width: int) -> None:
    for line, row in zip(table.lines, table.rows, strict=True):
        if any(cell and parse_numeral(cell) for cell in row[width:]):
            remedy = "Name every column in the header"
            if table.separator == ",":
                remedy += ", or, if the numbers have decimal commas, separate the columns with semicolons"
            text = quoted(table.separator.join(row), 80)
            raise InputError(f"Line {line} is {text}: {len(row)} cells under {width} headings. {remedy}.")
