"""What the columns of a readings file mean, going by their headings and, for the readings, by what is left over."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maskraster.app.common.formatting import listed, one_line
from maskraster.app.datasets.options import AmbiguityError, FileOptions, OpenChoice, number_among
from maskraster.recon.arrays import Floats, InputError

MILLIMETRES = {"mm": 1.0, "um": 1e-3, "μm": 1e-3, "nm": 1e-6, "cm": 10.0, "m": 1e3, "in": 25.4, "inch": 25.4}
MILLIMETRES |= {"\ufffdm": 1e-3, "micron": 1e-3, "microns": 1e-3}  # the first is a µ that was not saved as UTF-8
SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "min": 60.0, "h": 3600.0}
_POSITION_NAMES = ("stage{}", "{}stage", "{}position", "position{}", "{}pos", "pos{}", "{}coordinate", "{}axis")
_OTHER_NAMES = {
    "row": ("rows",),
    "col": ("cols", "column", "columns"),
    "value": ("values", "readings", "signal", "voltage", "measurements", "bucket", "real", "re", "inphase"),
    "quadrature": ("imaginary", "imag", "im"),
    "time": ("t", "times"),
    "x": tuple(name.format("x") for name in _POSITION_NAMES),
    "y": tuple(name.format("y") for name in _POSITION_NAMES),
}
_EXPORTED = ("excluded", "simulated", "rasterrows", "rastercols", "effectiverow", "effectivecol", "peaktopeak")
"""Columns that this program's own export adds."""
_ROLES = {*_OTHER_NAMES, "segment", *_EXPORTED}
_BRACKETED_UNIT = re.compile(r"([^(\[/]*)[(\[/]([^)\]]*)[)\]]?")
_TRAILING_UNIT = re.compile(r"(.*?)[ _-](?:in )?([^ _-]+)")
_SIGNAL_UNIT = re.compile(r"[pnuμmk\ufffd]?[vawk](rms)?|volts|counts|a\.u\.", re.IGNORECASE)
_COUNTED_UNIT = re.compile(r"px|pixels?|steps?|index|deg|", re.IGNORECASE)
_FEWEST_TO_JUDGE = 8
"""Fewer readings than this may all rise by chance."""

NEEDED = (
    "A readings file needs the columns x, y and value, or row, col and value, or one column of readings with "
    "--patterns."
)


class Column(NamedTuple):
    place: int
    heading: str
    role: str
    """Empty for a heading that means nothing to this program."""
    unit: str
    has_own_name: bool = False

    @property
    def is_length(self) -> bool:
        return self.unit.lower() in MILLIMETRES

    @property
    def is_signal(self) -> bool:
        return bool(_SIGNAL_UNIT.fullmatch(self.unit))

    @property
    def factor(self) -> float:
        """To millimetres or seconds."""
        return {"x": MILLIMETRES, "y": MILLIMETRES, "time": SECONDS}.get(self.role, {}).get(self.unit.lower(), 1.0)


@dataclass(frozen=True)
class NamedColumns:
    """The numbers of a table, a sheet or a file of vectors. A column is parsed only when it is asked for."""

    headings: list[str]
    numbers: Callable[[int], Floats]
    holds_numbers: Callable[[Column], bool]
    place: Callable[[int], str] = lambda index: f"Reading {index + 1}"
    """Where a reading stands in its file, such as "Line 12"."""

    def renamed(self, headings: tuple[str, ...] | None) -> NamedColumns:
        if headings is None:
            return self
        if len(headings) != len(self.headings):
            raise AmbiguityError(self.which_is_which(f"{len(headings)} columns were named."))
        return replace(self, headings=[heading.strip() for heading in headings])

    @property
    def columns(self) -> list[Column]:
        """Without those that say nothing, such as an optional one left empty, or one of dates."""
        every = (column_of(heading, place) for place, heading in enumerate(self.headings) if heading != "-")
        return [column for column in every if column.role in ("row", "col", "value") or self.holds_numbers(column)]

    def which_is_which(self, doubt: str) -> OpenChoice:
        count, names = len(self.headings), one_line(", ".join(self.headings), 200)
        orders = [("x_mm", "y_mm", "value"), ("row", "col", "value")] * (3 <= count <= 8)
        answers = {",".join([*order, *"-" * (count - 3)]): "" for order in orders}
        question = f"{doubt} The file has {count}: {names}. Name each in its order, with - for one to leave out."
        return OpenChoice("columns", question, answers, "list of headings" if answers else "NAME,NAME,...")


def column_of(heading: str, place: int = 0) -> Column:
    splits = name_and_unit(heading)
    for name, unit in splits:
        role = next((role for role, others in _OTHER_NAMES.items() if name in others), name)
        column = Column(place, heading, role, unit, name == role)
        if role == "time":
            fits = unit.lower() in SECONDS and bool(unit or name != "t")  # a bare T may be a temperature
        elif role in ("x", "y"):
            fits = column.is_length or column.is_signal or bool(_COUNTED_UNIT.fullmatch(unit))
        else:
            fits = not unit or _is_bracketed(heading) or (role in ("value", "quadrature") and column.is_signal)
        if role in _ROLES and fits:
            return column
    unit = splits[0][1]
    if unit.lower() in ("value", *_OTHER_NAMES["value"]):  # as in Z(signal)
        return Column(place, heading, "value", "")
    return Column(place, heading, "", unit if _is_bracketed(heading) or _SIGNAL_UNIT.fullmatch(unit) else "")


def name_and_unit(heading: str) -> list[tuple[str, str]]:
    """The ways to read a heading: its letters and digits in lower case, and its unit. The last has no unit."""
    text = unicodedata.normalize("NFKC", heading[:100]).strip(" #%*:")
    match = _BRACKETED_UNIT.fullmatch(text) or _TRAILING_UNIT.fullmatch(text)
    splits = [(match[1], match[2].strip()), (text, "")] if match else [(text, "")]
    return [(re.sub(r"[\W_]", "", words.lower()), unit) for words, unit in splits]


def has_readings(headings: Iterable[str]) -> bool:
    """Whether these headings name both the positions and the readings."""
    roles = {column_of(heading).role for heading in headings}
    return "value" in roles and ({"row", "col"} <= roles or {"x", "y"} <= roles)


def are_units(cells: list[str]) -> bool:
    bare = (unicodedata.normalize("NFKC", cell).strip("()[]-= ") for cell in cells)
    return all(unit.lower() in MILLIMETRES | SECONDS or _SIGNAL_UNIT.fullmatch(unit) for unit in bare)


def position_columns(named: NamedColumns) -> dict[str, Column]:
    """By role, or none. Row and col outrank lengths, and those outrank an x and a y without a unit of length."""
    columns = named.columns
    has_value = any(column.role == "value" for column in columns)
    ranks: list[tuple[tuple[str, str], Callable[[Column], bool]]] = [
        (("row", "col"), lambda column: True),
        (("x", "y"), lambda column: column.is_length),
        (("x", "y"), lambda column: not column.is_signal and len(columns) > 2),
        (("x", "y"), lambda column: has_value),  # the voltages that steer a mirror
    ]
    for roles, fits in ranks:
        if set(roles) <= {column.role for column in columns if fits(column)}:
            return {role: _only(named, role, filter(fits, columns)) for role in roles}
    return {}


def further_columns(named: NamedColumns) -> dict[str, Column]:
    """The optional ones, by role."""
    columns = named.columns
    roles = {column.role for column in columns} - {"", "row", "col", "x", "y", "value"}
    return {role: _only(named, role, columns) for role in sorted(roles)}


def channels_of(named: NamedColumns, positions: Iterable[Column], options: FileOptions) -> list[Column]:
    """The columns that may hold the readings. Where there is no doubt, that is one."""
    taken = {column.place for column in positions}
    spare = [
        column
        for column in named.columns
        if column.place not in taken
        and (column.role in ("", "value") or (column.role in "xy" and not column.is_length))
    ]
    values = [column for column in spare if column.role == "value"]
    lock_in = [column for column in spare if column.role == "x" and _quadrature(named, column, taken)]
    if options.channel and options.channel.casefold() in {column.heading.casefold() for column in spare}:
        channels = spare
    elif values:
        channels = [column for column in values if column.has_own_name] or values
    elif lock_in and (lock_in[0].is_signal or len(spare) == 2):
        channels = lock_in
    else:
        steps = {column: np.diff(named.numbers(column.place)) for column in spare}
        spare = [column for column in spare if len(steps[column]) < 2 or not np.all(steps[column] == 1)]  # an index
        channels = [column for column in spare if _wanders(steps[column])] or spare
    if not channels:
        raise InputError(f"It has no column of readings. {NEEDED}")
    if options.channel:
        return [channels[number_among([column.heading for column in channels], options.channel, "channel")]]
    return channels


def reading_columns(named: NamedColumns, channels: list[Column], positions: Iterable[Column]) -> dict[str, Column]:
    """`value`, and `quadrature` where the value is a lock-in's X."""
    if len(channels) > 1:
        headings = [column.heading for column in channels]
        some = listed([repr(one_line(heading, 40)) for heading in headings]) if len(headings) == 2 else ""
        doubt = f"Both {some}" if some else f"Each of {len(headings)} channels"
        raise AmbiguityError(OpenChoice.among("channel", f"{doubt} could be the readings.", headings))
    (value,), taken = channels, {column.place for column in positions}
    quadrature = _quadrature(named, value, taken) if value.role == "x" else None
    return {"value": value._replace(role="value")} | ({"quadrature": quadrature} if quadrature else {})


def _quadrature(named: NamedColumns, in_phase: Column, taken: set[int]) -> Column | None:
    like = (column for column in named.columns if (column.role, column.unit) == ("y", in_phase.unit))
    return next((column for column in like if column.place not in taken), None)


def _wanders(steps: Floats) -> bool:
    """Unlike a clock or a setting."""
    return bool(steps.any() and (len(steps) < _FEWEST_TO_JUDGE or not np.all(steps > 0)))


def _only(named: NamedColumns, role: str, columns: Iterable[Column]) -> Column:
    """A role's own name outranks its other names."""
    rivals = [column for column in columns if column.role == role]
    first, *others = [column for column in rivals if column.has_own_name] or rivals
    if others:
        raise AmbiguityError(
            named.which_is_which(f"Both columns {first.heading!r} and {others[0].heading!r} could be the {role}.")
        )
    return first


def _is_bracketed(heading: str) -> bool:
    return bool(_BRACKETED_UNIT.fullmatch(heading.strip(" #%*:")))
