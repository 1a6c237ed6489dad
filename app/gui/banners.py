"""Notices and questions, in a strip across the window. It is always there, so that no control moves or is covered."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from maskraster.app.acquisition.control import Question
from maskraster.app.common.formatting import one_line
from maskraster.app.desk.notices import Notice, Turns
from maskraster.app.gui.jog_pad import JogPad
from maskraster.app.gui.widgets import GAP, MARGIN, Remarks, button, holder, row, with_role

_LONGEST = 900
_HEIGHT = 40
_TEXT_ROLES = {"quiet": "muted", "caution": "warning"}


class Banners(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.turns = Turns()
        self._shown: Notice | None = None
        self._text, self._answers = Remarks(2, Qt.AlignmentFlag.AlignVCenter), QWidget()
        # At the left, where its coming and going leaves the answers in place.
        self._pager = button("", self.turns.turn, tip="Show the next notice")
        self._parts = row(self._pager, (self._text, 1), self._answers, gap=MARGIN, margins=(MARGIN + 4, 0, MARGIN, 0))
        self.setLayout(self._parts)
        self.setFixedHeight(_HEIGHT)

    def show_notices(self, notices: Sequence[Notice], otherwise: Notice) -> None:
        if any(notice.kind != "info" and notice not in self.turns.waiting for notice in notices):
            QApplication.alert(self.window())
        self.turns.keep_up(notices)
        first = next(iter(self.turns.waiting), otherwise)
        self._pager.setVisible(len(notices) > 1)
        self._pager.setText(f"{len(notices) - 1} more  ▸")
        if first != self._shown:
            self._show(first)

    def _show(self, notice: Notice) -> None:
        # A click that was meant for the notice before, or the second half of one, must not answer this one.
        guarded = isinstance(notice.about, Question) or bool(self._shown and self._shown.answers)
        self._shown, old, self._answers = notice, self._answers, _answers(notice, guarded)
        with_role(self, notice.kind)
        self._text.say(one_line(notice.text, _LONGEST), _TEXT_ROLES.get(notice.kind, ""))
        self._parts.replaceWidget(old, self._answers)
        old.hide()
        old.deleteLater()


def _answers(notice: Notice, guarded: bool) -> QWidget:
    parts = row(JogPad(notice.jog, one_row=True), GAP) if notice.jog else row()
    for index, (name, answer) in enumerate(notice.answers.items()):
        parts.addWidget(made := button(name, answer, "primary" if index == 0 and len(notice.answers) > 1 else ""))
        if guarded:
            made.setEnabled(False)
            QTimer.singleShot(QApplication.doubleClickInterval(), made, partial(made.setEnabled, True))
    return holder(parts)
