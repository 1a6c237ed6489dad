"""The light and the dark look. Widgets take their colours from here, by role."""

from collections.abc import Iterator
from pathlib import Path
from string import Template
from weakref import WeakSet

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from maskraster.app.gui.background import BREATH_MS

_DONE = object()
_COLOURS = {
    "window": ("#eef0f3", "#14171c"),
    "panel": ("#ffffff", "#1d2128"),
    "field": ("#ffffff", "#14171c"),
    "hover": ("#eef0f3", "#2a303a"),
    "border": ("#dcdfe5", "#303640"),
    "edge": ("#c2c8d1", "#454d5a"),
    "text": ("#1b2028", "#e4e7ec"),
    "muted": ("#5b6573", "#9aa4b2"),
    "faint": ("#9aa2ae", "#646d7a"),
    "accent": ("#1f66d0", "#62a2ff"),
    "action": ("#1f66d0", "#2b6fd6"),
    "action_hover": ("#1853ab", "#4484e6"),
    "good": ("#17703f", "#55c58a"),
    "warning": ("#a85b00", "#f2b04a"),
    "danger": ("#c01f1f", "#ff7b72"),
    "open": ("#f4f5f7", "#aab3c0"),
    "closed": ("#4a5361", "#14171c"),
    "accent_wash": ("#e1ecfc", "#1c3150"),
    "warning_wash": ("#fdf1d3", "#42341a"),
    "danger_wash": ("#fce4e2", "#482223"),
}
_PALETTE = {
    QPalette.ColorRole.Window: "window",
    QPalette.ColorRole.WindowText: "text",
    QPalette.ColorRole.Base: "panel",
    QPalette.ColorRole.AlternateBase: "window",
    QPalette.ColorRole.Text: "text",
    QPalette.ColorRole.PlaceholderText: "faint",
    QPalette.ColorRole.Button: "panel",
    QPalette.ColorRole.ButtonText: "text",
    QPalette.ColorRole.Highlight: "accent_wash",
    QPalette.ColorRole.HighlightedText: "text",
}


class Theme(QObject):
    """Each part of the window has its own style sheet: restyling them all at once would hold the event loop up."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.dark = False
        self._choice, self._sheet = "system", ""
        self._parts: WeakSet[QWidget] = WeakSet()
        self._steps: Iterator[None] = iter(())

    def colour(self, role: str) -> QColor:
        """text, muted, faint, border, panel, accent, good, warning, danger and so on."""
        return QColor(_COLOURS[role][self.dark])

    def choose(self, choice: str) -> None:
        """light, dark, or system to follow the desktop."""
        self._choice = choice
        self._apply()

    def dress(self, *parts: QWidget) -> None:
        """These and all their children follow the theme from now on."""
        for part in parts:
            self._parts.add(part)
            part.setStyleSheet(self._sheet)

    def _apply(self) -> None:
        hints, first = QApplication.styleHints(), not self._sheet
        dark = hints.colorScheme() == Qt.ColorScheme.Dark if self._choice == "system" else self._choice == "dark"
        if dark == self.dark and not first:
            return
        self.dark, sheet = dark, Path(__file__).with_suffix(".qss")
        colours = {name: pair[dark] for name, pair in _COLOURS.items()}
        self._sheet = Template(sheet.read_text("utf-8")).substitute(colours, folder=sheet.parent.as_posix())
        if first:
            QApplication.setStyle("Fusion")
            font = QApplication.font()
            font.setPixelSize(13)
            QApplication.setFont(font)
            hints.colorSchemeChanged.connect(self._apply)
        palette = QPalette(self.colour("panel"), self.colour("window"))
        for role, name in _PALETTE.items():
            palette.setColor(role, self.colour(name))
        QApplication.setPalette(palette)
        self._steps = self._restyling([part for part in self._parts if isValid(part)])
        self._step(self._steps)

    def _restyling(self, parts: list[QWidget]) -> Iterator[None]:
        windows = {part.window() for part in parts}
        for window in windows:
            window.setUpdatesEnabled(False)
        for part in parts:
            # Replacing one style sheet by another takes Qt longer than these two steps together.
            for sheet in ("", self._sheet):
                yield
                if isValid(part):
                    part.setStyleSheet(sheet)
        yield
        self.changed.emit()
        yield
        for window in filter(isValid, windows):
            window.setUpdatesEnabled(True)

    def _step(self, steps: Iterator[None]) -> None:
        if steps is self._steps and next(steps, _DONE) is not _DONE:
            QTimer.singleShot(BREATH_MS, self, lambda: self._step(steps))


theme = Theme()
