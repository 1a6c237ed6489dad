"""The two bars that every page shares: which rig and Halt above, the scan's controls and progress below."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QTabBar

from maskraster.app.desk.activity import Activity, rig_badge
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.review import Review
from maskraster.app.gui.halt_key import HALT_KEY_NAME
from maskraster.app.gui.widgets import GAP, MARGIN, OneLine, button, label, row, with_role

_PROGRESS_STEPS = 1000


class Header(QFrame):
    def __init__(self, desk: Desk, pages: Iterable[str]) -> None:
        super().__init__()
        self._desk = desk
        self.pages = with_role(QTabBar(), "pages")
        self.pages.setDrawBase(False)
        self.pages.setUsesScrollButtons(False)
        for name in pages:
            self.pages.addTab(name)
        self.rig_name, self.badge = OneLine(role="muted"), label()
        self.rig_name.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.halt = button(f"HALT   {HALT_KEY_NAME}", role="halt", tip="Stop the stage at once, even in mid-move")
        self.halt.pressed.connect(desk.halt)
        self.halt.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        title = label("maskraster", "title")
        parts = row(title, MARGIN, self.pages, (self.rig_name, 1), self.badge, GAP, self.halt, gap=MARGIN)
        parts.setAlignment(self.pages, Qt.AlignmentFlag.AlignBottom)
        parts.setAlignment(self.badge, Qt.AlignmentFlag.AlignVCenter)
        parts.setContentsMargins(MARGIN + 4, 0, MARGIN, 0)
        with_role(self, "header").setLayout(parts)

    def refresh(self) -> None:
        simulated, word, name = rig_badge(self._desk)
        with_role(self.badge, "simulated" if simulated else "real").setText(word)
        self.rig_name.setText(name)


class Footer(QFrame):
    def __init__(self, desk: Desk, start: Callable[[], None]) -> None:
        super().__init__()
        self._desk = desk
        self.start = button("Start", start, "primary", "F5")
        self.start.setShortcut(Qt.Key.Key_F5)
        self.pause = button("Pause", desk.pause_or_go_on, tip="Hold after the current reading")
        self.stop = button("Stop", desk.stop, tip="End after the current reading, and keep the image")
        self.state, self.detail = label(role="heading"), OneLine(role="muted")
        self.progress = QProgressBar(maximum=_PROGRESS_STEPS, textVisible=False)
        either = self.fontMetrics().horizontalAdvance("Continue") + 2 * MARGIN + GAP
        widths = {self.start: 124, self.pause: either, self.stop: either, self.state: 120, self.progress: 200}
        for widget, width in widths.items():
            widget.setFixedWidth(width)
        parts = row(self.start, self.pause, self.stop, MARGIN, row(self.state, self.progress), GAP, (self.detail, 1))
        parts.setContentsMargins(MARGIN, GAP, MARGIN, GAP)
        with_role(self, "footer").setLayout(parts)

    def refresh(self, start_caption: str, can_start: bool, shown: Review | None) -> None:
        activity = Activity.at(self._desk, shown)
        if self.start.text() != start_caption:
            self.start.setText(start_caption)
            self.start.setShortcut(Qt.Key.Key_F5)
        self.start.setEnabled(can_start and not self._desk.busy)
        self.pause.setText("Continue" if activity.paused and activity.can_pause else "Pause")
        self.pause.setEnabled(activity.can_pause)
        self.stop.setEnabled(activity.can_stop)
        self.state.setText(activity.state)
        self.detail.setText(activity.detail)
        self.progress.setValue(round(activity.share * _PROGRESS_STEPS))
