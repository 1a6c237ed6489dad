"""Numbers as people and spreadsheets write them: with either decimal mark, and with thousands grouped or not."""

import re
from typing import NamedTuple

_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_WORDS = {"": "nan", "true": "1", "false": "0"}
_PLAIN = re.compile(r"[+-]?(?:(?=[.,]?\d)\d*(?:(?P<decimal>[.,])\d*)?(?:e[+-]?\d+)?|nan|inf|infinity)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[., '])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d*)?")


class Numeral(NamedTuple):
    value: float
    decimal_mark: str = ""
    group_mark: str = ""
    """A spelling such as 1,234 has the same mark in both fields, and `value` takes it for a decimal one."""

    @property
    def doubtful(self) -> bool:
        return bool(self.decimal_mark) and self.decimal_mark == self.group_mark


def parse_numeral(cell: str) -> Numeral | None:
    """None for anything but a number. An empty cell is NaN."""
    text = cell.lower() if cell.isascii() else cell.lower().translate(_TYPOGRAPHY)
    text = _WORDS.get(text, text)
    grouped = _GROUPED.fullmatch(text)
    group_mark = grouped["group"] if grouped else ""
    if grouped and not _PLAIN.fullmatch(text):
        text = text.replace(group_mark, "")
    plain = _PLAIN.fullmatch(text)
    return Numeral(float(text.replace(",", ".")), plain["decimal"] or "", group_mark) if plain else None
