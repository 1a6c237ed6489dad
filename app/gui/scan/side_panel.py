"""The tabs beside the image. Only the one on show is kept up to date."""

from PySide6.QtWidgets import QTabWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.desk.scan.viewed_scan import ViewedScan
from maskraster.app.gui.background import Background
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.records import Records
from maskraster.app.gui.scan.inspector import Inspector
from maskraster.app.gui.scan.monitor import Monitor
from maskraster.app.gui.widgets import MARGIN, Card


class SidePanel(Card):
    def __init__(self, desk: Desk, viewed: ViewedScan, view: ImageView) -> None:
        super().__init__()
        self._desk, self._view, self._frame = desk, view, Frame()
        self.monitor, self.inspector = Monitor(), Inspector(desk, viewed, view)
        self.details, self.log = Records("How the image was made shows here."), Records("Nothing has happened yet.")
        self.tabs = QTabWidget(usesScrollButtons=False)
        tabs = {"Monitor": self.monitor, "Inspect": self.inspector, "Details": self.details, "Log": self.log}
        for name, tab in tabs.items():
            self.tabs.addTab(tab, name)
        self.body.addWidget(self.tabs)
        self.body.setContentsMargins(MARGIN, 5, MARGIN, MARGIN // 2)
        self._gathering = Background(self)
        self.tabs.currentChanged.connect(lambda: self.show_frame(self._frame))

    def show_frame(self, frame: Frame) -> None:
        self._frame, tab = frame, self.tabs.currentWidget()
        if tab is self.monitor:
            self.monitor.show_frame(frame)
        elif tab is self.inspector:
            self.inspector.show_layer(self._view.layer)
        elif tab is self.details:
            self._gathering.run(frame.facts, self.details.show_pairs, self._desk.board.complain)
        else:
            self.log.show_pairs(frame.log())
