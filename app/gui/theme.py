"""The light and the dark look. Widgets take their colours from here, by role."""

from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from maskraster.app.gui.background import BREATH_MS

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
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.dark = self._applied = False
        self._choice = "system"

    def colour(self, role: str) -> QColor:
        """text, muted, faint, border, panel, accent, good, warning, danger and so on."""
        return QColor(_COLOURS[role][self.dark])

    def choose(self, choice: str) -> None:
        """light, dark, or system to follow the desktop."""
        self._choice = choice
        self._apply()

    def _apply(self) -> None:
        app, hints = QApplication.instance(), QGuiApplication.styleHints()
        assert isinstance(app, QApplication)
        dark = hints.colorScheme() == Qt.ColorScheme.Dark if self._choice == "system" else self._choice == "dark"
        first, self._applied = not self._applied, True
        if first:
            app.setStyle("Fusion")
            font = QFont(app.font())
            font.setPixelSize(13)
            app.setFont(font)
            hints.colorSchemeChanged.connect(self._apply)
        elif dark == self.dark:
            return
        self.dark = dark
        if first:
            self._dress()
            return
        # Replacing one style sheet by another takes Qt four times as long as these two steps together.
        for window in app.topLevelWidgets():
            window.setUpdatesEnabled(False)
        app.setStyleSheet("")
        QTimer.singleShot(BREATH_MS, self, self._dress)

    def _dress(self) -> None:
        app, dark = QApplication.instance(), self.dark
        assert isinstance(app, QApplication)
        palette = QPalette(self.colour("panel"), self.colour("window"))
        for role, name in _PALETTE.items():
            palette.setColor(role, self.colour(name))
        app.setPalette(palette)
        sheet = Path(__file__).with_suffix(".qss")
        colours = {name: pair[dark] for name, pair in _COLOURS.items()}
        app.setStyleSheet(Template(sheet.read_text("utf-8")).substitute(colours, folder=sheet.parent.as_posix()))
        self.changed.emit()
        QTimer.singleShot(BREATH_MS, self, self._paint_again)

    def _paint_again(self) -> None:
        for window in QApplication.topLevelWidgets():
            window.setUpdatesEnabled(True)


theme = Theme()
