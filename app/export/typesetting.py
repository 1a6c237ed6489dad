"""Setting text of any length into the fixed space of a page."""

import re
from functools import lru_cache
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from maskraster.app.common.formatting import printable
from maskraster.app.export.provenance import Fact

_SIZES = (8, 7, 6)
_LEADING, _ROW_GAP = 1.25, 0.55
"""In font sizes."""
_LABEL_WIDTH = 72


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


def draw_facts(page: Figure, box: Box, facts: list[Fact]) -> None:
    """Two columns, in the largest type that fits. In the smallest, the longest entries are cut short."""
    size, entries = _fitted(facts, box)
    from_top = Affine2D().scale(1 / 72, -1 / 72).translate(0, page.get_figheight()) + page.dpi_scale_trans
    top = box.top
    for fact, lines in zip(facts, entries, strict=True):
        rule = (box.left, box.left + box.width), (top, top)
        page.add_artist(Line2D(*rule, transform=from_top, color="0.85", linewidth=0.4))
        baseline = top + size * (1 + _ROW_GAP / 2)
        page.text(box.left, baseline, fact.label, transform=from_top, size=size, color="0.35")
        for index, line in enumerate(lines):
            page.text(box.left + _LABEL_WIDTH, baseline + index * size * _LEADING, line, transform=from_top, size=size)
        top += size * (len(lines) * _LEADING + _ROW_GAP)


def wrapped(text: str, width: float, size: float, max_lines: int) -> list[str]:
    """Lines no wider than `width` points, broken at spaces where there are any. An ellipsis marks a cut."""
    rest = re.sub(r"\s*\n\s*", "\n", printable(text[: 400 * max_lines]).strip())
    lines: list[str] = []
    while rest and len(lines) < max_lines:
        paragraph = rest.partition("\n")[0]
        end = _fitting(paragraph, width / size - _width("…"))
        if end < len(paragraph) and (space := paragraph.rfind(" ", 0, end + 1)) > end / 2:
            end = space
        lines.append(paragraph[:end])
        rest = rest[end:].lstrip()
    return [*lines[:-1], lines[-1] + "…"] if rest else lines or [""]


def _fitted(facts: list[Fact], box: Box) -> tuple[float, list[list[str]]]:
    def entries(size: float, max_lines: int) -> list[list[str]]:
        return [wrapped(fact.text, box.width - _LABEL_WIDTH, size, max_lines) for fact in facts]

    for size in _SIZES:
        room = int((box.height / size - len(facts) * _ROW_GAP) / _LEADING)
        whole = entries(size, room)
        if sum(map(len, whole)) <= room:
            return size, whole
    fits = (cap for cap in range(room, 0, -1) if sum(min(len(lines), cap) for lines in whole) <= room)
    return size, entries(size, next(fits, 1))


def _fitting(line: str, width: float) -> int:
    """How many characters fit in `width` font sizes."""
    for count, character in enumerate(line):
        width -= _width(character)
        if width < 0:
            return max(count, 1)
    return len(line)


@lru_cache(4096)
def _width(character: str) -> float:
    def measured(text: str) -> float:
        return text_to_path.get_text_width_height_descent(text, FontProperties(size=1), ismath=False)[0]

    return measured(f"|{character}|") - measured("||")
