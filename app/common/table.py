"""Tables of numbers in text files: read as people and spreadsheets save them, written in one plain form."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, product
from pathlib import Path
from statistics import mode
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from maskraster.app.common.atomic import replacing
from maskraster.app.common.numerals import Numeral, parse_numeral
from maskraster.recon.arrays import Floats, InputError

MAX_BYTES = 256_000_000
MAX_TITLE_LINES = 200
MAX_LINE_LENGTH = 20_000
_COMMENT = re.compile(r"\s*#+([ \d=-]|[A-Z]?[a-z]|$)")
"""Unlike a spreadsheet's #N/A or ####, which stands for a number that is missing."""
_END = "\x03"
_SEPARATORS = "\t;,| "
_SAMPLED_ROWS = 20


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    """Trimmed cells, without the empty ones at the end of a row."""
    lines: list[int]
    """Each row's line in the file, from 1."""
    separator: str

    def take(self, indices: Sequence[int]) -> Table:
        return Table([self.rows[i] for i in indices], [self.lines[i] for i in indices], self.separator)

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def holds_numbers(self, column: int) -> bool:
        return any(map(_is_number, self.cells(column)))

    def numbers(self, column: int, name: str) -> Floats:
        """The column's values, with NaN for an empty cell. `name` stands for the column in messages."""
        cells = self.cells(column)
        spellings = {cell: parse_numeral(cell) for cell in dict.fromkeys(cells)}
        certain = [numeral for numeral in spellings.values() if numeral and not numeral.doubtful]
        decimal_marks = {numeral.decimal_mark for numeral in certain} - {""}
        group_marks = {numeral.group_mark for numeral in certain}

        def value_of(cell: str, numeral: Numeral | None) -> float:
            if numeral is None:
                fault = "which is not a number. Correct it or delete the line"
            elif not numeral.doubtful:
                return numeral.value
            elif numeral.group_mark in group_marks - decimal_marks:
                return round(numeral.value * 1000)
            elif numeral.decimal_mark in (decimal_marks - group_marks or self._decimal_marks):
                return numeral.value
            else:
                fault = (
                    f"which may mean {numeral.value:g} or {numeral.value * 1000:.0f}. "
                    "Save the numbers without thousands separators, and with a fourth decimal if they have three"
                )
            raise InputError(f"Line {self.lines[cells.index(cell)]}: {name} is {quoted(cell)}, {fault}.")

        values = {cell: value_of(cell, numeral) for cell, numeral in spellings.items()}
        return np.array([values[cell] for cell in cells], float)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The one mark that the first rows prove to be decimal, or else the one that goes with the separator."""
        numerals = (parse_numeral(cell) for row in self.rows[:1000] for cell in row)
        proven = {numeral.decimal_mark for numeral in numerals if numeral and not numeral.doubtful} - {""}
        return set() if len(proven) > 1 else proven or {"," if self.separator == ";" else "."}


class Start(NamedTuple):
    """Where a table begins."""

    skipped: int
    """The lines above it."""
    separator: str


def read_table(file: BinaryIO, starts: Callable[[list[str]], bool], max_rows: int, expected: str) -> Table:
    """The rows from the first line whose cells, under one of the usual separators, satisfy `starts`.

    Lines above it are a title. Empty rows and # comments are left out. `expected` says what that line should be.
    """
    lines = read_lines(file, max_rows)
    return table_from(lines, first_line_that(starts, lines), max_rows, expected)


def read_bytes(file: BinaryIO) -> bytes:
    content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"It is past the limit of {MAX_BYTES // 10**6} MB for a table. Delete the columns not needed.")
    return content


def read_lines(file: BinaryIO, max_rows: int) -> list[str]:
    text = read_bytes(file).decode("utf-8-sig", errors="replace").rstrip("\0\x1a")
    if "\0" in text[:20]:
        raise InputError("It is not a UTF-8 text file. In a spreadsheet, save it as CSV UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > 2 * max_rows + MAX_TITLE_LINES:  # even if every other line is empty
        raise too_many_rows(max_rows)
    return text.split("\n")


def first_line_that(starts: Callable[[list[str]], bool], lines: list[str]) -> Start | None:
    heads = _short_lines(lines, MAX_TITLE_LINES)
    # Spaces come last of all, since a title's words could pass for a header.
    for (skipped, line), separator in chain(product(heads, _SEPARATORS[:-1]), product(heads, " ")):
        if starts(_split(line, separator)):
            return Start(skipped, separator)
    return None


def start_of_numbers(lines: list[str], are_units: Callable[[list[str]], bool]) -> Start | None:
    """Where a table with unknown headings, or none, begins: at the words above its first row of numbers.

    The last lines that could be a title are surely rows, so they show the separator and what a row looks like.
    """
    heads = [(index, line) for index, line in _short_lines(lines, MAX_TITLE_LINES + 2 * _SAMPLED_ROWS) if line.strip()]
    rows = [line for _, line in heads if not _COMMENT.match(line) and line.strip(_SEPARATORS)]
    sample = rows[len(rows) // 2 :][-_SAMPLED_ROWS:]
    shapes = {mark: mode([_shape(line, mark) for line in sample] or [()]) for mark in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda mark: (np.mean(shapes[mark] or 0), len(shapes[mark]) > 1))
    if not any(shape := shapes[separator]):
        return None
    # A first row with a slip in it must be reported, and not be skipped as a title.
    shaped = ((index, _shape(line, separator)) for index, line in heads if not _COMMENT.match(line))
    first = next(index for index, own in shaped if own == shape or (len(own) == len(shape) < 2 * sum(own) and own[-1]))
    above = [(index, _split(line, separator)) for index, line in heads if index < first]
    words = [(index, cells) for index, cells in above if cells and not any(map(_is_number, cells))]
    if separator == "," and all(map(parse_numeral, sample)):
        if not words:
            raise InputError(
                f"Line {first + 1} is {quoted(lines[first])}, which may be one number with a decimal comma, or "
                "two. Put a header above it that names each column."
            )
        if len(words[-1][1]) == 1:
            separator, shape = ";", (True,)
    headers = [(index, cells) for index, cells in words if len(cells) >= max(len(shape) - 1, min(len(shape), 2))]
    if len(headers) > 1 and are_units(headers[-1][1]):
        headers.pop()
    return Start(headers[-1][0] if headers else first, separator)


def table_from(lines: list[str], start: Start | None, max_rows: int, expected: str) -> Table:
    if start is None:
        first = next((line for line in lines if line.strip()), None)
        raise InputError((f"It begins with {quoted(first, 80)}" if first else "It is empty") + f". {expected}")
    found = list(islice(_rows(lines, *start), max_rows + 1))
    if len(found) > max_rows:
        raise too_many_rows(max_rows)
    return Table([row for _, row in found], [number for number, _ in found], start.separator)


def too_many_rows(max_rows: int) -> InputError:
    return InputError(f"It is past the limit of {max_rows:,} rows for a file of this kind.")


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Floats are written in the shortest form that reads back exactly."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def quoted(text: str, length: int = 40) -> str:
    return repr(text if len(text) <= length else text[:length] + "...")


def _short_lines(lines: list[str], count: int) -> list[tuple[int, str]]:
    return [(index, line) for index, line in enumerate(lines[:count]) if len(line) < MAX_LINE_LENGTH]


def _split(line: str, separator: str) -> list[str]:
    return _trimmed(next(csv.reader(_spaced([line], separator), **_dialect(separator))))


def _shape(line: str, separator: str) -> tuple[bool, ...]:
    """Which cells are numbers."""
    return tuple(map(_is_number, _split(line, separator)))


def _is_number(cell: str) -> bool:
    return bool(cell and parse_numeral(cell))


def _rows(lines: list[str], skipped: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Comments are blanked first, since a lone quote in one would swallow the lines below it.
    below = ("" if _COMMENT.match(line) else line for line in islice(lines, skipped + 1, None))
    # A last line of its own shows whether every quote was closed.
    reader = csv.reader(_spaced(chain([lines[skipped]], below, [_END]), separator), **_dialect(separator))
    number = skipped + 1
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if row := _trimmed(cells):
                yield number, row
            last, number = number, skipped + reader.line_num + 1
        number = last
    raise InputError(f"Line {number} opens a quote that is never closed, or is far too long. Correct or delete it.")


def _spaced(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (" ".join(line.split()) for line in lines) if separator == " " else lines


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": separator, "skipinitialspace": separator != " "}


def _trimmed(cells: list[str]) -> list[str]:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row
