"""What the columns of a readings file mean, going by their headings."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from maskraster.recon.arrays import InputError

MILLIMETRES = {"mm": 1.0, "um": 1e-3, "μm": 1e-3, "cm": 10.0, "m": 1e3, "in": 25.4, "inch": 25.4}
SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "min": 60.0, "h": 3600.0}
_FACTORS = {"x": MILLIMETRES, "y": MILLIMETRES, "time": SECONDS}
_OTHER_NAMES = {
    "row": ("rows",),
    "col": ("cols", "column", "columns"),
    "value": ("values", "readings", "signal", "voltage"),
    "time": ("t", "times"),
    "x": ("stagex", "xposition"),
    "y": ("stagey", "yposition"),
}
_EXPORTED = ("excluded", "simulated", "rasterrows", "rastercols", "effectiverow", "effectivecol", "peaktopeak")
"""Columns that this program's own export adds."""
_ROLES = {*_OTHER_NAMES, "quadrature", "segment", *_EXPORTED}
_BRACKETED_UNIT = re.compile(r"([^(\[/]*)[(\[/]([^)\]]*)[)\]]?")
_TRAILING_UNIT = re.compile(r"(.*?)[ _-](?:in )?([^ _-]+)")
_SIGNAL_UNIT = re.compile(r"[pnuμmk]?[vawk]|counts", re.IGNORECASE)

NEEDED = (
    "A readings file needs the columns row, col and value, or x_mm, y_mm and value for stage positions. "
    "Name them so in a header."
)


class Column(NamedTuple):
    place: int
    heading: str
    unit: str
    factor: float
    """To millimetres or seconds."""


def has_readings(headings: Iterable[str]) -> bool:
    return _position_roles({meaning[0] for meaning in map(_meaning, headings) if meaning}) is not None


def columns_of(headings: Iterable[str]) -> dict[str, Column]:
    """The columns to read, by role. A role's own name outranks its other names, and row and col outrank x and y."""
    candidates: dict[tuple[str, bool], list[Column]] = {}
    for place, heading in enumerate(headings):
        if meaning := _meaning(heading):
            role, own_name, unit = meaning
            factor = _FACTORS[role][unit.lower()] if role in _FACTORS else 1.0
            candidates.setdefault((role, own_name), []).append(Column(place, heading, unit, factor))
    roles = {role for role, _ in candidates}
    position = _position_roles(roles)
    if position is None:
        raise InputError(NEEDED)
    columns = {}
    for role in sorted(roles - ({"row", "col", "x", "y"} - position)):
        first, *others = candidates.get((role, True)) or candidates[role, False]
        if others:
            raise InputError(f"Both {first.heading!r} and {others[0].heading!r} could be the {role}. Rename one.")
        columns[role] = first
    return columns


def _position_roles(roles: set[str]) -> set[str] | None:
    return next((pair for pair in ({"row", "col"}, {"x", "y"}) if pair | {"value"} <= roles), None)


def _meaning(heading: str) -> tuple[str, bool, str] | None:
    """The role, whether the heading uses the role's own name, and the unit."""
    text = unicodedata.normalize("NFKC", heading[:100]).strip(" #%*:")
    bracketed, trailing = _BRACKETED_UNIT.fullmatch(text), _TRAILING_UNIT.fullmatch(text)
    splits = [(match[1], match[2].strip()), (text, "")] if (match := bracketed or trailing) else [(text, "")]
    for words, unit in splits:
        name = re.sub(r"[\W_]", "", words.lower())
        role = next((role for role, others in _OTHER_NAMES.items() if name in others), name)
        if role in _FACTORS:
            fits = unit.lower() in _FACTORS[role] and bool(unit or name != "t")  # a bare T may be a temperature
        else:
            fits = bool(not unit or bracketed or (role == "value" and _SIGNAL_UNIT.fullmatch(unit)))
        if role in _ROLES and fits:
            return role, name == role, unit
    return None
