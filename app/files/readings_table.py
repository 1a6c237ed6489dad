"""Readings from a CSV file."""

from itertools import zip_longest
from typing import BinaryIO

from maskraster.app.files.columns import NEEDED, columns_of, has_readings
from maskraster.app.files.numerals import parse_numeral
from maskraster.app.files.positioned import PositionedReadings
from maskraster.app.files.table import Table, quoted, read_table
from maskraster.config.recipe import MAX_READINGS
from maskraster.recon.arrays import InputError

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
    columns = columns_of(headings)
    if (time := columns.get("time")) and not time.unit and not parse_numeral("".join(table.cells(time.place)[:1])):
        del columns["time"]  # dates or times of day, which say nothing that the order does not
    numbers = {role: table.numbers(column.place, column.heading) for role, column in columns.items()}
    return PositionedReadings(columns, numbers, lambda index: f"Line {table.lines[index]}")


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
