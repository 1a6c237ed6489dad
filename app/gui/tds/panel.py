"""Joins the image of a time-domain scan to its depth slice, trace, spectrum and material constants."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QWidget

from maskraster.app.datasets.loading import TRACE_SUFFIXES
from maskraster.app.desk.scan.cube_study import CubeStudy, PlaceCurves
from maskraster.app.export.graphs import Curves
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.scan.marks import Marks
from maskraster.app.gui.tds.controls import Controls
from maskraster.app.gui.tds.graph_view import GraphView
from maskraster.app.gui.tds.slice_view import SliceView
from maskraster.app.gui.widgets import MARGIN, OneLine, button, column, holder, label, row, stack
from maskraster.app.imaging.graph import Graph
from maskraster.app.pipeline import cube
from maskraster.app.tds.cube import CubePicture
from maskraster.app.tds.curves import DepthSlice
from maskraster.config.errors import UserError

_AT_REST_MS = 300
"""After the hand has stopped for so long, the sketch gives way to the full picture."""


class TdsPanel(QObject):
    """Its parts are `beside` and `below` the image, and `controls`."""

    picture_ready = Signal(object)
    """The newest cube's picture in the chosen view."""

    def __init__(self, parent: QWidget, marks: Marks) -> None:
        super().__init__(parent)
        self.study, self.folder = CubeStudy(), Path.cwd()
        self._marks, self._another, self._sketched = marks, True, False
        self._newest: CubePicture | None = None
        self._shown: CubePicture | None = None
        self._curves: PlaceCurves | None = None
        self._workers = [Background(self) for _ in range(5)]
        self._picturing, self._sketching, self._tracing, self._cutting, self._loading = self._workers
        self._resting = QTimer(self, singleShot=True, interval=_AT_REST_MS)
        self.controls, self.cut = Controls(), SliceView()
        self.trace, self.spectrum, self.index, self.absorption = GraphView(), GraphView(), GraphView(), GraphView(1)
        self.cursor = self.trace.plot.cursor_line("good", movable=True)
        self.cut_read_out = OneLine(role="caption")
        self.tabs = [
            button(name, lambda material=material: self._turn_to(material), "tile")  # type: ignore[misc]
            for material, name in ((False, "Depth slice"), (True, "Index and absorption"))
        ]
        self._no_material = label(role="muted", wrap=True, alignment=Qt.AlignmentFlag.AlignCenter)
        self._material = column((self.index, 1), (self.absorption, 1), gap=0)
        self._pages = stack(self.cut, holder(self._material), self._no_material)
        self._heading = holder(row(*self.tabs, (self.cut_read_out, 1), gap=4))
        self.beside = holder(column(self._heading, (self._pages, 1), gap=0))
        self.below = holder(row((self.trace, 1), (self.spectrum, 1), gap=MARGIN))
        self.cut_read_out.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        # A read-out that grows must not widen its graph under the pointer.
        for part in (self.beside, self.trace, self.spectrum, self.index, self.absorption):
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        for tab in self.tabs:
            tab.setCheckable(True)
        self._connect()
        self._turn_to(False)

    @property
    def settled(self) -> bool:
        """Whether all that is on show is final, and follows the newest choices."""
        return self._shown is not None and not self._resting.isActive() and not any(each.busy for each in self._workers)

    @property
    def is_sketch(self) -> bool:
        return self._sketched

    def exports(self) -> dict[str, Curves]:
        """The curves on show, by name."""
        curves = self._curves
        named = (
            {"Trace": curves.trace, "Spectrum": curves.spectrum, "Index and absorption": curves.material}
            if curves
            else {}
        )
        every = {**named, "Depth slice": self.cut.cut}
        return {name: each for name, each in every.items() if isinstance(each, Curves)}

    def forget(self) -> None:
        """Another scan follows."""
        for worker in (self._picturing, self._sketching, self._tracing, self._cutting):
            worker.cancel()
        self._resting.stop()
        self._another, self._shown, self._curves, self._sketched = True, None, None, False
        self._show_marks()

    def show_picture(self, picture: CubePicture) -> None:
        """Takes a cube's default picture, live or final, and answers with `picture_ready`."""
        before, self._newest = self._newest, picture
        if self._another:
            self._another, self.study = False, self.study.moved_on(before.cube if before else None, picture.cube)
            for view in (self.trace, self.spectrum, self.index, self.absorption):
                view.plot.follow()
        self._render()

    def select_pixel(self, row: int, col: int) -> None:
        if self._shown:
            self._select(pixel=(row, col), scope="pixel")
            self._marks.lay_line_through(self.study.point(self._shown.cube))

    def use_reference(self, path: Path) -> None:
        def use(made: Any) -> None:
            self.study = replace(self.study, reference=made)
            self._render()

        self.folder = path.parent
        self.controls.status.say(f"Reconstructing {path.name}…", "muted")
        self._loading.run(lambda: cube(path), use, self._complain)

    def _connect(self) -> None:
        controls = self.controls
        self._resting.timeout.connect(self._render)
        controls.changed.connect(self._typed)
        controls.reference_picked.connect(self._pick_reference)
        controls.scope.activated.connect(lambda: self._select(scope=controls.scope.value))
        controls.levelled.toggled.connect(lambda on: self._recut(levelled=on))
        self._marks.line_moved.connect(self._recut)
        self._marks.region_moved.connect(lambda: self._select() if self.study.scope == "region" else None)
        self.trace.plot.dragged.connect(lambda *ends: self._drag(gate_ps=[round(end, 2) for end in ends]))
        self.spectrum.plot.dragged.connect(lambda *ends: self._drag(band_thz=[round(end, 2) for end in ends]))
        self.cursor.sigPositionChanged.connect(lambda: self._drag(delay_ps=round(self.cursor.value(), 2)))
        self.cut.dragged.connect(lambda delay_ps: self._drag(delay_ps=round(delay_ps - self._late_ps, 2)))
        self.cut.picked.connect(self._pick_in_slice)
        self.cut.pointed.connect(self._point_in_slice)
        self.trace.pointed.connect(self.trace.point_at)
        in_frequency = self.spectrum, self.index, self.absorption
        for one in in_frequency:
            for other in in_frequency:
                one.pointed.connect(other.point_at)

    @property
    def _late_ps(self) -> float:
        """How much later the chosen place lies in the depth slice than in its trace."""
        return self._curves.late_ps if self._curves and not self.study.levelled else 0.0

    def _typed(self, name: str, value: object) -> None:
        try:
            self.study = self.study.with_view(**{name: value})
        except UserError as error:
            self._complain(str(error))
            return
        for view in (self.trace, self.spectrum):
            view.plot.follow()
        if name == "quantity" and self.study.view.kind.family == "material":
            self._turn_to(True)
        self._show_marks()
        self._render(sketch=bool(self._newest and self._newest.dataset.measurements.sensing.is_spot))

    def _drag(self, **changes: object) -> None:
        self.study = self.study.with_view(**changes)
        self._show_marks()
        if changes.keys() <= set(self.study.view.kind.settings):
            self._render(sketch=True, dragging=True)

    def _pick_in_slice(self, row: int, col: int, delay_ps: float) -> None:
        self._select(pixel=(row, col), scope="pixel")
        late_ps = 0.0 if self.study.levelled or not self._shown else self._shown.cube.removed_delays_ps()[row, col]
        self._drag(delay_ps=round(delay_ps - late_ps, 2))

    def _point_in_slice(self, under: tuple[float, float, str] | None) -> None:
        self.trace.point_at(under[1] - self._late_ps if under else None)
        if under and self.cut.cut:
            self.cut_read_out.setText(f"{under[0]:.3g} {self.cut.cut.length_unit} · {under[1]:.2f} ps · {under[2]}")
        else:
            self._show_marks()

    def _pick_reference(self, picked: str | None) -> None:
        if picked == "choose":
            self.controls.show_study(self.study, self._shown)
            choose_file(self.controls, "Reference", self.folder, {"Traces": TRACE_SUFFIXES}, self.use_reference)
        elif picked is None:
            self._loading.cancel()
            self.study = replace(self.study, reference=None)
            self._render()

    def _turn_to(self, material: bool) -> None:
        for index, tab in enumerate(self.tabs):
            tab.setChecked(index == material)
        self._select(wants_material=material)

    def _render(self, sketch: bool = False, dragging: bool = False) -> None:
        """A sketch has a worker of its own, so that it never waits for a full picture that is out of date."""
        if not (newest := self._newest) or self._another:
            return

        def show(made: tuple[CubePicture, str]) -> None:
            self._shown, self._sketched, complaint = made[0], sketch, made[1]
            if complaint:
                self._complain(f"{complaint} Until then, the image shows the gated field.")
            elif not self._loading.busy:
                self.controls.status.say("The errors are being worked out…" * sketch, "muted")
            self.picture_ready.emit(self._shown)
            self._marks.fit(self._shown.grid)
            self._select()
            if not dragging:  # or the slice would change its range under the hand
                self._recut()
            if sketch:
                self._resting.start()

        study = self.study
        worker, other = (self._sketching, self._picturing) if sketch else (self._picturing, self._sketching)
        other.cancel()
        self._resting.stop()
        worker.run(lambda: study.picture(newest, sketch), show, self._complain)

    def _select(self, **changes: Any) -> None:
        study = self.study = replace(self.study, region=self._marks.corners, **changes)
        self._show_marks()
        if picture := self._shown:
            self._tracing.run(lambda: study.curves(picture), self._draw, self.trace.read_out.setText)

    def _recut(self, **changes: Any) -> None:
        study = self.study = replace(self.study, line=self._marks.ends, **changes)
        if (picture := self._shown) and picture.image.size > 1:
            self._cutting.run(lambda: study.depth_slice(picture), self._draw_slice, lambda _: self._draw_slice(None))
        else:
            self._draw_slice(None)

    def _draw_slice(self, cut: DepthSlice | None) -> None:
        self.cut.show_slice(cut)
        self._show_marks()

    def _draw(self, curves: PlaceCurves) -> None:
        self._curves, material = curves, curves.material
        self.trace.show_graph(curves.trace)
        self.spectrum.show_graph(curves.spectrum)
        if isinstance(material, Graph):
            self.index.show_graph(material, "Refractive index")
            self.absorption.show_graph(material, "Absorption, in the band that is above the noise")
        self._no_material.setText(material if isinstance(material, str) else "")
        self._pages.setCurrentIndex(0 if material is None else 1 if isinstance(material, Graph) else 2)
        self._show_marks()

    def _show_marks(self) -> None:
        study, picture, marks = self.study, self._shown, self._marks
        is_image = picture is not None and picture.image.size > 1
        marks.want(marks.line, self, is_image and not study.wants_material)
        marks.want(marks.region, self, is_image and study.scope == "region")
        marks.want(marks.point, self, is_image and study.scope == "pixel")
        self.controls.show_study(study, picture)
        if picture is None:
            return
        # A single trace has no image, so its index and absorption lie side by side in the image's place too.
        self._heading.setVisible(is_image)
        self._material.setDirection(QBoxLayout.Direction.TopToBottom if is_image else QBoxLayout.Direction.LeftToRight)
        self._material.setSpacing(0 if is_image else MARGIN)
        point, delay_ps = study.point(picture.cube), study.delay_ps(picture)
        marks.point.setData(pos=[point])
        self.cursor.setVisible(is_image)
        self.cursor.setMovable(not self.trace.plot.region.isVisible())  # or it would take the grip on the gate's middle
        with QSignalBlocker(self.cursor):
            self.cursor.setBounds(picture.cube.field.window_ps)
            if not self.cursor.moving:
                self.cursor.setValue(delay_ps)
        self.cut.show_cursors(point if study.scope == "pixel" else None, delay_ps + self._late_ps)
        self.cut_read_out.setText("" if study.wants_material else f"Cursor: {study.time_text(picture.cube, delay_ps)}")

    def _complain(self, message: str) -> None:
        self.controls.status.say(message, "danger")
