"""The middle of the Scan page: the image, or the reason why there is none."""

from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.display import Display
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.desk.scan.layers import IN_PLACE, OTHER
from maskraster.app.desk.scan.recipes import METHOD_HINTS
from maskraster.app.desk.scan.review import Review
from maskraster.app.desk.scan.viewed_scan import ViewedScan
from maskraster.app.gui.background import Background
from maskraster.app.gui.scan.canvas import Canvas
from maskraster.app.gui.scan.export_button import ExportButton, Shown
from maskraster.app.gui.scan.file_question import FileQuestion
from maskraster.app.gui.scan.focus_bar import FocusBar
from maskraster.app.gui.scan.message import Message
from maskraster.app.gui.scan.move_button import MoveButton
from maskraster.app.gui.scan.replay_bar import ReplayBar
from maskraster.app.gui.widgets import (
    GAP,
    MARGIN,
    STRETCH,
    Card,
    Choice,
    OneLine,
    button,
    column,
    holder,
    row,
    say,
    stack,
    with_tip,
)
from maskraster.config.errors import UserError
from maskraster.recon.limits import READINGS_TO_PREVIEW

if TYPE_CHECKING:
    from maskraster.app.export.graphs import Curves
    from maskraster.app.imaging.picture import Picture

_REMARKS_HEIGHT = 24


class Viewer(Card):
    drawn = Signal()
    """The image or its style has changed."""
    laid_out = Signal(bool)
    """The layout has changed: whether it is now that for traces."""

    def __init__(self, desk: Desk, viewed: ViewedScan) -> None:
        super().__init__()
        self._desk, self._viewed = desk, viewed
        self.frame = Frame()
        self.picture: Picture | None = None
        """The frame's, or for traces the view of it that was chosen."""
        self.traces: Any = None
        self._has_traces = False
        self.title, self.subtitle = OneLine(role="title"), OneLine(role="caption")
        self.back = button("Back to the running scan", viewed.follow, "primary")
        self.compare = button("Compare…", tip="Show another scan beside this one")
        self.method = Choice({name: f"Method: {name}" for name in METHOD_HINTS}, hints=METHOD_HINTS)
        with_tip(self.method, "Reconstruct by another method")
        self.method.setFixedWidth(158)
        self.export = ExportButton(desk, self._shown, self._curves)
        self.recipe = button("Next scan", tip="Show or hide the recipe of the next scan")
        self.recipe.setCheckable(True)
        self.recipe.setChecked(True)
        self.recipe.hide()
        self.canvas, self.message, self.question = Canvas(), Message(), FileQuestion()
        self.findings = ""
        """Of the image on show, in full. The line above the image has room only to point to them."""
        self.note, self.code = OneLine(role="warning"), OneLine(role="code")
        self.correct = button("Apply the correction", self._correct, "offer", "The scan's file stays as it is")
        self.move_by_click = MoveButton(desk, self.canvas.main)
        remarks = holder(row(self.code, self.note, STRETCH, self.correct, self.move_by_click))
        remarks.setFixedHeight(_REMARKS_HEIGHT)
        self.replay, self.focus = ReplayBar(desk), FocusBar(desk, viewed)
        self._solved: Picture | None = None
        """What `picture` is a part or a sketch of."""
        self._stack = stack(self.message, self.canvas)
        self._importing, self._placing = Background(self), Background(self)
        actions = row(self.back, self.method, self.compare, self.export)
        top = row(self.recipe, (column(self.title, self.subtitle, gap=0), 1), actions)
        self._upper = row((self._stack, 1), gap=MARGIN)
        self._graphs = column((self._upper, 3), gap=4)
        self._pages = stack(holder(self._graphs), self.question)
        self.question.given_up.connect(lambda: setattr(viewed, "opening", None))
        self.body.addLayout(column(top, remarks, gap=2))
        self.body.addWidget(self._pages, 1)
        self.body.addWidget(self.focus)
        self.body.addWidget(self.replay)
        self.body.setContentsMargins(MARGIN, GAP, MARGIN, GAP)
        self.body.setSpacing(4)
        self.replay.hide()
        self.method.activated.connect(self._pick_method)
        self.focus.moved.connect(self.redraw)
        self.show_frame(self.frame)

    def refresh(self, drawn: bool) -> None:
        subject = self._viewed.subject
        self.back.setVisible(self._viewed.away_from_live)
        review = subject if isinstance(subject, Review) else None
        self.replay.refresh(review if review and (review.scan or review.total > READINGS_TO_PREVIEW) else None, drawn)
        self.move_by_click.refresh(review.scan if review and self.picture else None)
        provisional = (review and review.working) or (self._has_traces and self.traces.is_sketch)
        is_sketch = self.picture and self._solved and self.picture.gap_mm != self._solved.gap_mm
        self.export.setEnabled(self.picture is not None and not provisional and not is_sketch)
        if (opening := self._viewed.opening) and opening is not self.question.opening:
            self.question.ask(opening)
        self._pages.setCurrentIndex(opening is not None)
        self.subtitle.setText(self._viewed.subtitle(self.frame))

    def show_frame(self, frame: Frame, another_scan: bool = False) -> None:
        before, self.frame = self.frame, frame
        if another_scan:
            self.picture = self._solved = None
            if self.traces:
                self.traces.forget()
            self.canvas.beside = OTHER if self._viewed.other else self.canvas.beside
        subject = self._viewed.subject
        self.title.setText(self._viewed.title(frame))
        if subject and not self.method.view().isVisible():
            self.method.select(subject.method)
        has_traces = frame.picture is not None and frame.picture.dataset.has_traces
        if self.traces and (frame.picture or frame.failure) and has_traces != self._has_traces:
            self._has_traces = self.canvas.compact = has_traces
            self.recipe.setVisible(has_traces)
            self.laid_out.emit(has_traces)
        if has_traces and (frame.picture is not before.picture or another_scan):
            self._show_traces()
        if not has_traces and (frame.picture is not self._solved or not frame.picture):
            self._show_picture(frame.picture)

    def redraw(self) -> None:
        self._show_picture(self._solved)

    def _show_picture(self, solved: Picture | None, placing: bool = True) -> None:
        self._solved, picture = solved, solved and self._viewed.focus.shown(solved, self._viewed.subject)
        self.focus.show_picture(solved)
        self.picture, shown = picture, Display.of(self._viewed, picture, self.frame.failure)
        self._stack.setCurrentWidget(self.canvas if shown.layers else self.message)
        self.canvas.names = self._viewed.file_names
        self.canvas.show_layers(shown.layers, self._desk.settings.colour_map)
        self.message.show_display(shown)
        text = picture.reconstruction.text if picture else None
        self.findings = shown.remark if shown.layers else ""
        say(self.note, "▲ Read the findings on the Monitor tab before you rely on this image." if self.findings else "")
        say(self.code, f"QR code: {text}" if text else "")
        self.correct.setVisible(shown.can_correct)
        self.method.setEnabled(self._viewed.subject is not None)
        self.compare.setEnabled(picture is not None)
        self.compare.setText("End comparison" if self._viewed.other else "Compare…")
        self.export.has_zooms = self._viewed.placed is not None
        self.drawn.emit()
        if placing:
            self._place(picture)

    def _place(self, picture: Picture | None) -> None:
        """A survey and its zooms follow the picture, since a zoom grows and the view of traces changes."""
        viewed, subject, scan = self._viewed, self._viewed.subject, picture.dataset.scan if picture else None

        def show(placed: Picture | None) -> None:
            if subject is viewed.subject and (placed or viewed.placed):
                if scan and scan.recipe.survey and not viewed.placed and not viewed.other:
                    self.canvas.beside = IN_PLACE
                viewed.placed = placed
                self._show_picture(self._solved, placing=False)

        if picture and subject and scan and scan.recipe.region:
            # A scan to go with it may lack the view.
            self._placing.run(lambda: viewed.in_place(subject.path, picture), show, lambda _: show(None))

    def _arrange(self, paired: bool) -> None:
        """A second image takes the depth slice's place, and the curves of a single trace take the image's."""
        of_traces = self.picture is not None and self.picture.dataset.has_traces
        single = of_traces and self.picture is not None and self.picture.image.size == 1
        self.traces.beside.setVisible(single or (of_traces and not paired))
        self.traces.below.setVisible(of_traces)
        self._stack.setVisible(not single)

    def _show_traces(self) -> None:
        if self.traces:
            self.traces.show_picture(self.frame.picture)
        elif not self._importing.busy:
            panel = "maskraster.app.gui.tds.panel:TdsPanel"
            self._importing.run(lambda: resolve_name(panel), self._add_traces, self._desk.board.complain)

    def _add_traces(self, make: Any) -> None:
        self.traces = make(self, self.canvas.marks)
        self.traces.folder = self._desk.settings.scan_folder
        self.traces.picture_ready.connect(self._show_view)
        self.canvas.main.clicked.connect(self.traces.select_pixel)
        self._upper.addWidget(self.traces.beside, 1)
        self._graphs.addWidget(self.traces.below, 2)
        self.canvas.paired.connect(self._arrange)
        self._arrange(False)
        frame, self.frame = self.frame, Frame()
        self.show_frame(frame)

    def _show_view(self, picture: Picture) -> None:
        if self.frame.picture and self.frame.picture.dataset.has_traces:
            self._show_picture(picture)

    def _pick_method(self) -> None:
        if subject := self._viewed.subject:
            subject.method = self.method.value

    def _correct(self) -> None:
        if isinstance(review := self._viewed.subject, Review):
            review.corrected = True

    def _shown(self) -> Shown:
        assert self.picture and self._viewed.subject
        return self.picture, self._viewed.subject.path, self._viewed.levels

    def _curves(self) -> dict[str, Curves]:
        assert self.picture
        curves: dict[str, Curves] = self.traces.exports() if self._has_traces else {}
        if self.canvas.marks.line.isVisible():
            with suppress(UserError):  # the line may lie off the image
                curves["Line profile"] = self.picture.profile(*self.canvas.marks.ends)
        return curves | self.frame.graphs(self.picture)
