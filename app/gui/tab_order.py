"""The Tab key follows the layout. Left to itself, Qt follows the order in which widgets were given their parents."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabWidget, QWidget


def chain_as_laid_out(window: QWidget) -> None:
    for before, after in pairwise(list(_tab_stops(window))):
        QWidget.setTabOrder(before, after)


def _tab_stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value and not isinstance(widget, QTabWidget):
        yield widget
        return
    parts = [
        part for part in widget.children() if isinstance(part, QWidget) and part.isVisible() and not part.isWindow()
    ]
    for part in _in_reading_order(parts):
        yield from _tab_stops(part)


def _in_reading_order(parts: list[QWidget]) -> list[QWidget]:
    """Parts that overlap in height form a line, which is read from the left."""
    lines, top, bottom = {}, 0, -inf
    for part in sorted(parts, key=QWidget.y):
        top = part.y() if part.y() >= bottom else top
        lines[part], bottom = top, max(bottom, part.y() + part.height())
    return sorted(lines, key=lambda part: (lines[part], part.x()))
