"""The console as a process: its event loop, and its end."""

import gc
import logging
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QLocale
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from maskraster.app.acquisition.switching import SWITCH_INTERVAL_S
from maskraster.app.common.signals import on_being_told_to_end
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.notices import WarningHandler, explain
from maskraster.app.gui.window import Console

_MODULES_AT_A_TIME = 50


class _LibrarySparer:
    """Keeps the garbage collector off the objects that imports leave: a pass over them holds every thread up."""

    def __init__(self) -> None:
        self._modules = len(sys.modules)

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] and len(sys.modules) > self._modules + _MODULES_AT_A_TIME:
            self._modules = len(sys.modules)
            gc.freeze()


def open_console(path: Path | None) -> Console:
    """Once in a process, since it sets the process up for a responsive window."""
    # The event loop waits this long for each turn beside a thread that computes.
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # Messages, files and graphs all write 1.5, so fields do too. They read 1,5 as well.
    QLocale.setDefault(QLocale.c())
    console = Console(Desk())
    logging.getLogger("maskraster.app").addHandler(WarningHandler(console.desk.board))
    gc.freeze()
    gc.callbacks.append(_LibrarySparer())
    console.setWindowIcon(QIcon(str(Path(__file__).with_name("icon.svg"))))
    if not console.desk.settings.layout and console.screen().availableSize().width() <= console.width():
        console.resize(console.screen().availableSize())
        console.showMaximized()
    else:
        console.show()
    if path:
        console.open_files([path])
    return console


def show_console(path: Path | None) -> int:
    app = QApplication.instance() or QApplication(["maskraster"])
    console = open_console(path)
    desk = console.desk

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        desk.board.complain(explain(error))

    def end_at_once(*_: object) -> None:
        desk.halt()
        console.close_anyway()

    sys.excepthook = report
    on_being_told_to_end(end_at_once)
    try:
        return app.exec()
    finally:
        desk.halt()
        desk.close()
