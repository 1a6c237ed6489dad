"""Joins the three panels of the Scan page, and keeps them supplied with frames."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QTimer
from PySide6.QtWidgets import QSplitter

from maskraster.app.datasets.options import FileOptions
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.housekeeping import Moves
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.desk.scan.layers import OTHER
from maskraster.app.desk.scan.review import Review
from maskraster.app.desk.scan.viewed_scan import Live, Other, ViewedScan
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.scan.next_scan import NextScan
from maskraster.app.gui.scan.side_panel import SidePanel
from maskraster.app.gui.scan.viewer import Viewer
from maskraster.app.gui.scan.zoom_box import ZoomBox
from maskraster.app.gui.widgets import MARGIN, say

_WIDTHS = (296, 706, 316)
_GRAPHS_LATER_MS = 25


class ScanPage(QSplitter):
    def __init__(self, desk: Desk) -> None:
        super().__init__(handleWidth=MARGIN, childrenCollapsible=False)
        self._desk, self.viewed = desk, ViewedScan(desk)
        self.next_scan, self.viewer = NextScan(desk), Viewer(desk, self.viewed)
        self.side = SidePanel(desk, self.viewed, self.viewer.canvas)
        self.zoom_box = ZoomBox(desk, self.viewer.replay.zoom, self.viewer.canvas.main, self.next_scan.form)
        self._framing, self._tracing, self._reading, self._settling = (Background(self) for _ in range(4))
        self._subject: Live | Review | None = None
        self._stamp: object = None
        self._quantity: object = None
        for panel in (self.next_scan, self.viewer, self.side):
            self.addWidget(panel)
        self.next_scan.setMinimumWidth(_WIDTHS[0] - 2 * MARGIN)
        self.setStretchFactor(1, 1)
        self.setSizes(list(_WIDTHS))
        self._restore(desk.settings.layout)
        self.next_scan.planned.connect(self.viewer.message.route.show_route)
        self.viewer.drawn.connect(self._inspect)
        self.viewer.drawn.connect(lambda: say(self.side.monitor.findings, self.viewer.findings))
        self.viewer.compare.clicked.connect(self._compare)
        self.viewer.question.answered.connect(lambda path, options: self.open(path, options=options))
        self.viewer.laid_out.connect(self._make_room)
        self.viewer.recipe.toggled.connect(self.next_scan.setVisible)
        self.viewer.replay.zoom.toggled.connect(self._make_room_to_zoom)
        self.side.inspector.restyled.connect(self.viewer.redraw)

    @property
    def up_to_date(self) -> bool:
        subject = self.viewed.subject
        asked = subject is self._subject and (subject is None or subject.stamp == self._stamp)
        return asked and not self._framing.busy and not self._reading.busy

    @property
    def review(self) -> Review | None:
        return subject if isinstance(subject := self.viewed.subject, Review) else None

    def start(self) -> None:
        if recipe := self.next_scan.recipe():
            self._desk.start(recipe)
        else:
            self.viewer.recipe.setChecked(True)  # it says what is wrong

    def open(self, path: Path, other: Path | None = None, *, options: FileOptions | None = None) -> None:
        viewed = self.viewed
        self._reading.run(
            lambda: (viewed.read(path, options), viewed.other_in(other) if other else None),
            lambda both: viewed.choose(*both),
            self.viewer.question.complain if options else self._desk.board.complain,
        )

    def follow_files(self, moves: Moves) -> None:
        """The scans on show are read again, if the library has changed them."""
        shown = [each.path for each in (self.review, self.viewed.other) if each]
        if self.review and moves.keys() & shown:
            self.open(*(moves.get(path, path) for path in shown))

    def keep_up(self) -> None:
        """Also while another page shows."""
        self.viewed.keep_up()
        if self.viewed.has_ended and not self._settling.busy:
            self._settling.run(self.viewed.settle, lambda _: None, self._desk.board.complain)

    def refresh(self) -> None:
        self.zoom_box.refresh(self.review)
        self.next_scan.refresh()
        subject, complain = self.viewed.subject, self._desk.board.complain
        if subject is not self._subject:
            self._turn_to(subject)
        self.viewer.refresh(drawn := self.up_to_date)
        idle = drawn and not self._tracing.busy and not self._desk.busy
        if subject and not self._framing.busy and (stamp := subject.stamp) != self._stamp:
            self._stamp = stamp
            self._framing.run(subject.frame, self._show, complain)
        elif isinstance(subject, Review) and idle and subject.untraced:
            self._tracing.run(subject.trace_further, lambda _: None, complain)

    def layout_state(self) -> dict[str, str]:
        form = self.next_scan.form
        return {
            "panels": self.saveState().toBase64().toStdString(),
            "tab": self.side.tabs.tabText(self.side.tabs.currentIndex()),
            "unfolded": ",".join(fold.title for fold in (form.stopping, form.advanced) if fold.toggle.isChecked()),
        }

    def _restore(self, layout: dict[str, str]) -> None:
        form, tabs = self.next_scan.form, self.side.tabs
        self.restoreState(QByteArray.fromBase64(layout.get("panels", "").encode()))
        tabs.setCurrentIndex(next((i for i in range(tabs.count()) if tabs.tabText(i) == layout.get("tab")), 0))
        for fold in (form.stopping, form.advanced):
            fold.toggle.setChecked(fold.title in layout.get("unfolded", ""))

    def _turn_to(self, subject: Live | Review | None) -> None:
        before, self._subject, self._stamp = self._subject, subject, None
        self._framing.cancel()
        if not (isinstance(before, Live) and subject and before.path == subject.path):
            self.viewer.show_frame(Frame(), another_scan=True)
            self.side.show_frame(Frame())

    def _make_room(self, has_traces: bool) -> None:
        """Four graphs need the width of the recipe, which a button brings back."""
        self.viewer.recipe.setChecked(not has_traces)
        self.side.offer("View", self.viewer.traces.controls, has_traces)

    def _make_room_to_zoom(self, zooming: bool) -> None:
        self.viewer.move_by_click.setChecked(False)
        self.viewer.recipe.setChecked(zooming or self.viewer.recipe.isHidden())

    def _show(self, frame: Frame) -> None:
        self.viewer.show_frame(frame)
        # The graphs are drawn in the next turn of the event loop, so that neither turn is long.
        QTimer.singleShot(_GRAPHS_LATER_MS, self, lambda: self.side.show_frame(self.viewer.frame))

    def _inspect(self) -> None:
        layer = self.viewer.canvas.main.layer
        before, self._quantity = self._quantity, layer and (layer.label, layer.unit)
        if self.viewed.levels and before != self._quantity:
            self.viewed.levels = None
            self.viewer.redraw()
        else:
            self.side.inspector.show_layer(layer)

    def _compare(self) -> None:
        def show(other: Other | None) -> None:
            self.viewed.other = other
            self.viewer.canvas.beside = OTHER
            self.viewer.redraw()

        def load(path: Path) -> None:
            self._reading.run(lambda: self.viewed.other_in(path), show, self._desk.board.complain)

        if self.viewed.other:
            show(None)
        else:
            from maskraster.app.datasets.loading import DATASET_SUFFIXES

            kinds = {"Scans and readings": DATASET_SUFFIXES}
            choose_file(self, "Compare with", self._desk.settings.scan_folder, kinds, load)
