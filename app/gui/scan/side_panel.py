"""The tabs beside the image. Only the one on show is kept up to date."""

from PySide6.QtWidgets import QTabWidget, QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.desk.scan.viewed_scan import ViewedScan
from maskraster.app.gui.background import Background
from maskraster.app.gui.records import Records
from maskraster.app.gui.scan.canvas import Canvas
from maskraster.app.gui.scan.inspector import Inspector
from maskraster.app.gui.scan.monitor import Monitor
from maskraster.app.gui.widgets import MARGIN, Card


class SidePanel(Card):
    def __init__(self, desk: Desk, viewed: ViewedScan, canvas: Canvas) -> None:
        super().__init__()
        self._desk, self._view, self._frame = desk, canvas.main, Frame()
        self.monitor, self.inspector = Monitor(), Inspector(desk, viewed, canvas.marks)
        self.details, self.log = Records("How the image was made shows here."), Records("Nothing has happened yet.")
        self.tabs = QTabWidget(usesScrollButtons=False)
        tabs = {"Monitor": self.monitor, "Inspect": self.inspector, "Details": self.details, "Log": self.log}
        for name, tab in tabs.items():
            self.tabs.addTab(tab, name)
        self.body.addWidget(self.tabs)
        self.body.setContentsMargins(MARGIN, 5, MARGIN, MARGIN // 2)
        self._gathering = Background(self)
        self.tabs.currentChanged.connect(lambda: self.show_frame(self._frame))

    def offer(self, name: str, tab: QWidget, wanted: bool) -> None:
        """A further tab, which comes to the front when it appears."""
        if wanted and self.tabs.indexOf(tab) < 0:
            self.tabs.setCurrentIndex(self.tabs.insertTab(0, tab, name))
        elif not wanted:
            self.tabs.removeTab(self.tabs.indexOf(tab))

    def show_frame(self, frame: Frame) -> None:
        self._frame, tab = frame, self.tabs.currentWidget()
        if tab is self.monitor:
            self.monitor.show_frame(frame)
        elif tab is self.inspector:
            self.inspector.show_layer(self._view.layer)
        elif tab is self.details:
            self._gathering.run(frame.facts, self.details.show_pairs, self._desk.board.complain)
        elif tab is self.log:
            self.log.show_pairs(frame.log())
