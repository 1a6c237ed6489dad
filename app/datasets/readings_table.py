"""The columns of a text table, a workbook or a LabVIEW measurement file."""

import re
from functools import cache
from io import BytesIO
from itertools import zip_longest
from typing import BinaryIO

import numpy as np

from maskraster.app.common import table as tables
from maskraster.app.common.numerals import parse_numeral
from maskraster.app.common.table import Start, Table, quoted
from maskraster.app.datasets.array_files import damage_explained
from maskraster.app.datasets.columns import NEEDED, Column, NamedColumns, are_units, has_readings, name_and_unit
from maskraster.app.datasets.options import AmbiguityError, FileOptions, OpenChoice, number_among
from maskraster.recon.arrays import InputError

MAX_ROWS = 1_400_000
"""The largest raster, with room for its revisits and retaken readings."""
_EXAMINED_LINES = 2000


def read_text_table(file: BinaryIO, _: FileOptions) -> NamedColumns:
    lines = tables.read_lines(file, MAX_ROWS)
    return _columns(lines, _start(lines))


def read_workbook(file: BinaryIO, options: FileOptions) -> NamedColumns:
    """A sheet is read as the table that it would be saved as."""
    from python_calamine import CalamineWorkbook

    def lines_of(name: str) -> list[str]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height > MAX_ROWS + tables.MAX_TITLE_LINES:
            raise tables.too_many_rows(MAX_ROWS)
        rows = sheet.to_python(skip_empty_area=False)
        return ["\t".join(" ".join(str(cell).replace('"', "″").split()) for cell in row) + "\t" for row in rows]

    with damage_explained():
        book = CalamineWorkbook.from_filelike(BytesIO(tables.read_bytes(file)))
        names = book.sheet_names
        names = [names[number_among(names, options.sheet, "sheet")]] if options.sheet else names
        sheets = {name: lines_of(name) for name in names}
    starts = {name: start for name, lines in sheets.items() if (start := _start(lines))}
    named = [name for name in starts if tables.first_line_that(has_readings, sheets[name])]
    first, *others = named or list(starts) or names
    if others and starts:
        raise AmbiguityError(OpenChoice.among("sheet", "Several sheets hold tables.", [first, *others]))
    return _columns(sheets[first], Start(starts[first].skipped, "\t") if starts else None)


def read_labview(file: BinaryIO, _: FileOptions) -> NamedColumns:
    """The channels of all segments, one segment after the other."""
    import lvm_read

    lines = tables.read_lines(file, MAX_ROWS)
    if not lines[0].startswith("LabVIEW Measurement"):  # LabVIEW can also write the bare table
        return _columns(lines, _start(lines))
    with damage_explained():
        # An empty line begins a segment, so one among the numbers would lose all those below it.
        text = re.sub(r"\n\s*\n(?=[\t,]?[-+\d])", "\n", "\n".join(line.rstrip(" ") for line in lines)).rstrip()
        content = lvm_read.read_str(text)  # `read` would unpickle a file that lies beside this one
        segments = [content[number] for number in range(content["Segments"])]
        names, units = segments[0]["Channel names"], segments[0].get("Y_Unit_Label", [])
        if any(segment["Channel names"] != names for segment in segments):
            raise InputError("Its segments have different channels. Save each kind of segment in a file of its own.")
        # The units stand above the channels, and so begin one column after an X_Value.
        units = [""] * (names[0] == "X_Value") + units
        places = [place for place, name in enumerate(names) if name not in ("X_Value", "Comment", "")]
        numbers = np.vstack([segment["data"][:, places] for segment in segments])
    headings = _with_units(names, units[: len(names)])
    return NamedColumns([headings[place] for place in places], lambda place: numbers[:, place], lambda _: True)


def _start(lines: list[str]) -> Start | None:
    return tables.first_line_that(has_readings, lines) or tables.start_of_numbers(lines, are_units)


def _columns(lines: list[str], start: Start | None) -> NamedColumns:
    return (start and _plain_columns(lines, start)) or _any_columns(lines, start)


def _plain_columns(lines: list[str], start: Start) -> NamedColumns | None:
    """A long table that goes on as nothing but plain numbers is read ten times as fast. None for any other."""
    rest = lines[_EXAMINED_LINES:]
    # Beside semicolons, a point may as well group thousands.
    if start.separator == ";" or len(lines) > MAX_ROWS or not any(map(str.strip, rest)):
        return None
    try:
        numbers = np.loadtxt(rest, comments=None, delimiter=start.separator.strip(" ") or None, ndmin=2)
        head = _any_columns(lines[:_EXAMINED_LINES], start)
        first = np.column_stack([head.numbers(place) for place in range(len(head.headings))])
        numbers = np.vstack([first, numbers])
    except ValueError, InputError:
        return None

    def place(index: int) -> str:
        if index < len(first):
            return head.place(index)
        filled = [number for number, line in enumerate(rest, _EXAMINED_LINES + 1) if line.strip()]
        return f"Line {filled[index - len(first)]}"

    return NamedColumns(head.headings, lambda column: numbers[:, column], lambda _: True, place)


def _any_columns(lines: list[str], start: Start | None) -> NamedColumns:
    table = tables.table_from(lines, start, MAX_ROWS, NEEDED)
    header = table.rows[0]
    if any(cell and parse_numeral(cell) for cell in header) and not has_readings(header):
        headings = [f"column {place + 1}" for place in range(len(header))]
    else:
        body = [index for index, row in enumerate(table.rows) if row != header]
        headings = _rejoined(header) if table.separator == " " else header
        if body and not any(cell and parse_numeral(cell) for cell in table.rows[body[0]]):
            headings = _with_units(headings, table.rows[body.pop(0)])
        table = table.take(body)
        headings = [""] * _has_unnamed_index(table, len(headings)) + headings
    if not table.rows:
        raise InputError("It holds no readings.")
    _check_widths(table, len(headings))

    def holds_numbers(column: Column) -> bool:
        """A word where a number is due must be reported, unless the column's heading promises none."""
        promised = column.role and (column.role != "time" or column.unit)
        return any(table.cells(column.place)) if promised else table.holds_numbers(column.place)

    numbers = cache(lambda place: table.numbers(place, headings[place] or f"column {place + 1}"))
    return NamedColumns(headings, numbers, cache(holds_numbers), lambda index: f"Line {table.lines[index]}")


def _has_unnamed_index(table: Table, width: int) -> bool:
    """R writes the rows' numbers without a heading."""
    rows = table.rows
    return len(rows) > 2 and all(len(row) == width + 1 and row[0] == str(number) for number, row in enumerate(rows, 1))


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
        f"{heading} ({unit})" if unit and not are_units([name_and_unit(heading)[0][1] or "?"]) else heading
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


TABLE_FILES = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), read_text_table),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), read_workbook),
    ".lvm": read_labview,
}
