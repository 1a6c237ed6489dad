"""Notices and questions, in strips across the window. Unlike dialogs they hide nothing and block nothing."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from maskraster.app.acquisition.control import Question
from maskraster.app.desk.notices import Notice
from maskraster.app.files.wording import one_line
from maskraster.app.gui.jog_pad import JogPad
from maskraster.app.gui.widgets import GAP, MARGIN, button, column, label, row, with_role

_LONGEST = 900


class Banners(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: list[tuple[Notice, QFrame]] = []
        self._strips = column(gap=0)
        self.setLayout(self._strips)

    def show_notices(self, notices: Sequence[Notice]) -> None:
        for notice, strip in [pair for pair in self.shown if pair[0] not in notices]:
            self.shown.remove((notice, strip))
            strip.hide()
            strip.deleteLater()
        for notice in notices:
            if all(notice != shown for shown, _ in self.shown):
                self.shown.append((notice, strip := _strip(notice)))
                self._strips.addWidget(strip)
                if notice.kind != "info":
                    QApplication.alert(self.window())


def _strip(notice: Notice) -> QFrame:
    text = label(one_line(notice.text, _LONGEST), wrap=True)
    text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    parts = row()
    parts.addWidget(text, 1)
    if notice.jog:
        parts.addWidget(JogPad(notice.jog, one_row=True))
        parts.addSpacing(GAP)
    for index, (name, answer) in enumerate(notice.answers.items()):
        parts.addWidget(made := button(name, answer, "primary" if index == 0 and len(notice.answers) > 1 else ""))
        if isinstance(notice.about, Question):
            # The second half of a double click on one question must not answer the next.
            made.setEnabled(False)
            QTimer.singleShot(QApplication.doubleClickInterval(), made, partial(made.setEnabled, True))
    parts.setContentsMargins(MARGIN + 4, GAP - 1, MARGIN, GAP - 1)
    strip = with_role(QFrame(), notice.kind)
    strip.setLayout(parts)
    return strip
