"""Quantities and text made fit to show: 12.3 nV instead of 1.23e-08 V, and no control characters."""

import re
from collections.abc import Mapping, Sequence
from math import floor, isfinite, log10

_PREFIXES = {-15: "f", -12: "p", -9: "n", -6: "µ", -3: "m", 0: "", 3: "k", 6: "M"}
_EXPONENTS = {prefix: exponent for exponent, prefix in _PREFIXES.items()} | {"u": -6, "μ": -6}
_PREFIXED_UNIT = re.compile(r"([fpnuµμmkM]?)([VAWKs])")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def readable_unit(magnitude: float, unit: str) -> tuple[float, str]:
    """The unit in which `magnitude` has one to three digits, after its size in the given unit."""
    exponent = 3 * floor(log10(abs(magnitude)) / 3) if isfinite(magnitude) and abs(magnitude) > 1e-300 else 0
    known = _PREFIXED_UNIT.fullmatch(unit)
    if known and (prefix := _PREFIXES.get(exponent + _EXPONENTS[known[1]])) is not None:
        return 10.0**exponent, prefix + known[2]
    if exponent == 0 or 0.01 <= abs(magnitude) < 10_000:
        return 1.0, unit
    return 10.0**exponent, f"× 10{str(exponent).translate(_SUPERSCRIPTS)} {unit}".strip()


def quantity(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    size, name = readable_unit(rounded, unit)
    return f"{rounded / size:g} {name}".strip()


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.3g} s"


def printable(text: str) -> str:
    """Without the characters that XML, HDF5 or a terminal cannot hold. A byte that was not UTF-8 becomes "?"."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]", " ", text.encode(errors="replace").decode())


def one_line(text: str, length: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= length else line[: length - 1] + "…"


def pairs_in_words(values: Mapping[str, float | str]) -> str:
    """As they are typed."""
    return "; ".join(
        f"{name} = {value if isinstance(value, str) else f'{value:.15g}'}" for name, value in values.items()
    )


def listed(words: Sequence[str], last_joint: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {last_joint} {last}" if others else last
