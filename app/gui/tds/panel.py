"""Chooses the view of a time-domain scan, and shows one pixel's trace and spectrum."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from maskraster.app.gui import widgets
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.tds.span_plot import SpanPlot
from maskraster.app.pipeline import cube
from maskraster.app.tds.cube import Cube, CubePicture
from maskraster.app.tds.curves import PixelCurves, pixel_curves
from maskraster.app.tds.view import SPECTRAL, CubeView
from maskraster.config.errors import UserError
from maskraster.config.model import changed

_QUANTITIES = {
    "gate": "Gated field",
    "peak": "Peak amplitude",
    "time-of-flight": "Time of flight",
    "amplitude": "Band amplitude",
    "phase": "Band phase",
    "height": "Height",
}
_REFERENCES = {None: "None", "choose": "Choose a scan…"}


class TdsPanel(QWidget):
    picture_ready = Signal(object)
    """The newest cube's picture in the chosen view."""

    def __init__(self) -> None:
        super().__init__()
        self.view = CubeView()
        self.folder = Path.cwd()
        """Where the search for a reference scan starts."""
        self._newest: CubePicture | None = None
        self._shown: CubePicture | None = None
        self._reference: Cube | None = None
        self._pixel: tuple[int, int] | None = None
        self._picturing, self._tracing, self._loading = Background(self), Background(self), Background(self)

        self.quantity, self.references = widgets.Choice(_QUANTITIES), widgets.Choice(_REFERENCES)
        self.gate, self.band = QLineEdit(), QLineEdit()
        self.status = widgets.OneLine(role="caption")
        self.trace_plot = SpanPlot("Delay (ps)", "Field")
        self.spectrum_plot = SpanPlot("Frequency (THz)", "Amplitude (dB)")
        self._typical, self.trace = self.trace_plot.line("faint"), self.trace_plot.line()
        self.spectrum = self.spectrum_plot.line()

        self.quantity.activated.connect(lambda: self._choose(quantity=self.quantity.value))
        self.references.activated.connect(self._pick_reference)
        self._join("gate_ps", self.gate, self.trace_plot)
        self._join("band_thz", self.band, self.spectrum_plot)
        fields = {"Show": self.quantity, "Gate (ps)": self.gate, "Band (THz)": self.band, "Reference": self.references}
        controls = widgets.holder(widgets.column(widgets.form(fields), self.status, widgets.STRETCH))
        controls.setFixedWidth(228)
        self.setLayout(widgets.row(controls, (self.trace_plot, 5), (self.spectrum_plot, 4)))

    def show_picture(self, picture: CubePicture) -> None:
        """Takes a cube's default picture, live or final, and answers with `picture_ready`."""
        before, self._newest = self._newest, picture
        if before is None or before.cube.scan.started != picture.cube.scan.started:
            self._picturing.cancel()
            self._pixel = None
            self.trace_plot.follow()
        if before and before.cube.field.window_ps != picture.cube.field.window_ps:
            self._choose(gate_ps=None)
        else:
            self._render()

    def select_pixel(self, row: int, col: int) -> None:
        self._pixel = row, col
        self._draw_pixel()

    def use_reference(self, path: Path) -> None:
        self.folder = path.parent
        self._say(f"Reconstructing {path.name}…")
        self._loading.run(lambda: cube(path), lambda made: self._set_reference(made, path.stem), self._complain)

    def _join(self, setting: str, field: QLineEdit, plot: SpanPlot) -> None:
        def typed() -> None:
            if field.isModified():
                field.setModified(False)
                plot.follow()
                self._choose(**{setting: field.text().strip() or None})

        widgets.with_tip(field, "Type start:end, or drag the shaded span. Left empty, it is chosen from the data.")
        field.editingFinished.connect(typed)
        plot.dragged.connect(lambda start, end: self._choose(**{setting: (round(start, 2), round(end, 2))}))

    def _choose(self, **changes: Any) -> None:
        try:
            self.view = changed(self.view, "The view", **changes)
        except UserError as error:
            self._complain(str(error))
            return
        for field, span in ((self.gate, self.view.gate_ps), (self.band, self.view.band_thz)):
            field.setText("{:g}:{:g}".format(*span) if span else "")
        self._say("")
        self._render()

    def _pick_reference(self) -> None:
        picked = self.references.value
        if picked is None:
            self._loading.cancel()
            self._set_reference(None)
        elif picked == "choose":
            self.references.select("chosen" if self._reference else None)
            choose_file(self, "Reference scan", self.folder, {"Scans": [".scan"]}, self.use_reference)

    def _set_reference(self, reference: Cube | None, name: str = "") -> None:
        self._reference = reference
        self.references.offer(({"chosen": name} if reference else {}) | _REFERENCES)
        self.references.select("chosen" if reference else None)
        self._choose()

    def _render(self) -> None:
        newest, view, reference = self._newest, self.view, self._reference
        if newest is not None:
            self._picturing.run(
                lambda: newest if view == CubeView() and not reference else newest.cube.picture(view, reference),
                self._show,
                self._fall_back,
            )

    def _fall_back(self, message: str) -> None:
        """A view that cannot be made is dropped, so that the image never freezes during a scan."""
        if self.view.gate_ps or self.view.band_thz:
            self._choose(gate_ps=None, band_thz=None)
        elif self._reference:
            self._set_reference(None)
        else:
            self.quantity.select("gate")
            self._choose(quantity="gate")
        self._complain(message)

    def _show(self, picture: CubePicture) -> None:
        self._shown = picture
        view, unit = picture.view, picture.cube.dataset.unit
        assert view.gate_ps and view.band_thz
        self.gate.setPlaceholderText("auto {:.1f}:{:.1f}".format(*view.gate_ps))
        self.band.setPlaceholderText("auto {:.2f}:{:.2f}".format(*view.band_thz))
        self.gate.setEnabled(view.quantity != "height")
        self.band.setEnabled(view.quantity in SPECTRAL)
        self.trace_plot.set_labels("Delay (ps)", f"Field ({unit})" if unit else "Field")
        self.spectrum_plot.set_labels("Frequency (THz)", "Ratio (dB)" if picture.reference else "Amplitude (dB)")
        self._draw_pixel()
        self.picture_ready.emit(picture)

    def _draw_pixel(self) -> None:
        if (picture := self._shown) is None:
            return
        row, col = self._pixel or (picture.cube.shape[0] // 2, picture.cube.shape[1] // 2)

        draw = partial(self._draw, picture.view, row, col)
        self._tracing.run(lambda: pixel_curves(picture, row, col), draw, self._complain)

    def _draw(self, view: CubeView, row: int, col: int, curves: PixelCurves) -> None:
        self._typical.setData(curves.delays_ps, curves.typical)
        self.trace.setData(curves.delays_ps, curves.trace)
        self.spectrum.setData(curves.thz, curves.decibels)
        gate_ps = (self.view.gate_ps or view.gate_ps) if self.gate.isEnabled() else None
        band_thz = (self.view.band_thz or view.band_thz) if self.band.isEnabled() else None
        self.trace_plot.show_span(gate_ps, (curves.delays_ps[0], curves.delays_ps[-1]))
        self.trace_plot.suggest_range(*curves.echoes_ps)
        self.spectrum_plot.show_span(band_thz, (0, curves.thz[-1]))
        self.spectrum_plot.suggest_range(0, curves.thz[-1])
        if self.status.property("role") != "danger" and not self._loading.busy:
            self._say(f"Row {row}, column {col}; in grey, the mean" if self._pixel else "Click a pixel for its trace")

    def _say(self, text: str) -> None:
        widgets.with_role(self.status, "caption").setText(text)

    def _complain(self, message: str) -> None:
        widgets.with_role(self.status, "danger").setText(message)
