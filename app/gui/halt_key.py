"""The Halt key. A shortcut would fall silent behind a modal dialog, so it listens to whichever window has the keys."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QWindow

HALT_KEY = Qt.Key.Key_F12
HALT_KEY_NAME = "F12"


class HaltKey(QObject):
    def __init__(self, parent: QObject, halt: Callable[[], None]) -> None:
        super().__init__(parent)
        self._halt = halt
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        # A filter on the whole application would send each event of each widget through Python.
        app.focusWindowChanged.connect(self._listen)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == HALT_KEY and event.type() == QEvent.Type.KeyPress:
            self._halt()
            return True
        return False

    def _listen(self, focused: QWindow | None) -> None:
        if focused:
            focused.installEventFilter(self)
