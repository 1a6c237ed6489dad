"""How the scan is doing: its figures, positions, convergence and readings."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from maskraster.app.desk.scan.frames import Frame
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.theme import theme
from maskraster.app.gui.tiles import RouteMap, Tile, two_tone
from maskraster.app.gui.widgets import (
    GAP,
    MARGIN,
    NO_VALUE,
    STRETCH,
    OneLine,
    Scrolling,
    column,
    holder,
    label,
    row,
    with_tip,
)
from maskraster.recon.solvers import MEASURED

_MAPS_HEIGHT, _LEAST_HEIGHT = 140, 100
_EMPTY: tuple[list[float], list[float]] = ([], [])


class Monitor(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._frame = Frame()
        self.quality, self.snr, self.solver = (OneLine(NO_VALUE, "figure") for _ in range(3))
        self._quality_caption = label("Quality", "caption")
        self.positions, self.plate = RouteMap(), Tile()
        self.convergence, self.chart = Plot("Readings"), Plot()
        self.curve, self._now = self.convergence.line(), self.convergence.dots(size=7)
        self._goal = self.convergence.line("good", dashed=True)
        self.readings, self.drift = self.chart.dots(size=2.5), self.chart.line("warning")
        self.rejected, self.flagged = self.chart.dots("danger", 8, "x"), self.chart.dots("danger", 7, "t1")
        self._chart_caption = OneLine("Readings", "caption")
        self._legend = {
            "drift": label("— drift", "drift_key"),
            "rejected": label(role="fault_key"),
            "flagged": label(role="fault_key"),
        }

        figures = row()
        captions = (self._quality_caption, label("Reading SNR", "caption"), label("Solver", "caption"))
        for caption, figure in zip(captions, (self.quality, self.snr, self.solver), strict=True):
            figures.addLayout(column(caption, figure, gap=0), 1)
        self._plate_cell = holder(column(label("Plate window", "caption"), self.plate, gap=4))
        maps = row(holder(column(label("Positions", "caption"), self.positions, gap=4)), self._plate_cell, gap=MARGIN)
        self.findings = label(role="findings", wrap=True)
        self.findings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.findings.hide()
        for part in (self.convergence, self.chart):
            part.setMinimumHeight(_LEAST_HEIGHT)
        self._maps = holder(maps)
        self._maps.setFixedHeight(_MAPS_HEIGHT)
        curve = column(label("Estimated PSNR (dB)", "caption"), self.convergence, gap=0)
        chart = column(row(self._chart_caption, STRETCH, *self._legend.values()), self.chart, gap=0)
        layout = column(figures, self.findings, self._maps, (curve, 4), (chart, 4), gap=MARGIN)
        layout.setContentsMargins(0, GAP + 2, 0, 0)
        # Long findings push the graphs down. None of them is a control.
        self.setLayout(column(Scrolling(layout)))
        theme.changed.connect(self._show_window)
        self.show_frame(self._frame)

    def show_frame(self, frame: Frame) -> None:
        before, self._frame = self._frame, frame
        self.positions.show_route(frame.route)
        self._show_window()
        if frame.picture is not before.picture or not frame.picture or frame.history != before.history:
            self._show_figures(frame)
            self._show_chart(frame)

    def _show_window(self) -> None:
        window = self._frame.window
        self.plate.show_image(None if window is None else two_tone(window, "closed", "open"))
        scan = self._frame.scan
        self._plate_cell.setVisible(not scan or scan.plate is not None)
        self._maps.setVisible(bool(scan or not self._frame.picture))

    def _show_figures(self, frame: Frame) -> None:
        result = frame.picture.reconstruction if frame.picture else None
        self.quality.setText(_decibels(result.psnr_db) if result else NO_VALUE)
        self.snr.setText(_decibels(result.snr_db) if result else NO_VALUE)
        # A blend is named by its larger part, and in full under the pointer.
        first, *others = result.method.split() if result else [NO_VALUE]
        self.solver.setText("none" if first == MEASURED.name else f"{first} +" if others else first)
        with_tip(self.solver, result.method if result else "")
        modelled = result is not None and not result.noise_measured
        self._quality_caption.setText("Quality (model)" if modelled else "Quality")
        basis = "No position was repeated, so it rests on the model alone." if modelled else ""
        with_tip(self._quality_caption, f"The image's PSNR, estimated from the readings themselves. {basis}")
        points = [(point.readings, point.psnr_db) for point in frame.history if math.isfinite(point.psnr_db)]
        counts, levels = zip(*points, strict=True) if points else _EMPTY
        self.curve.setData(list(counts), list(levels))
        here = (
            [(len(frame.picture.dataset.measurements), result.psnr_db)] if frame.picture and result and points else []
        )
        self._now.setData(pos=[point for point in here if math.isfinite(point[1])])
        reach = max(len(frame.scan.arrays["plan"]) if frame.scan else 1, *counts, 1)
        goal = frame.scan.recipe.stop_at_psnr_db if frame.scan else None
        self._goal.setData(*(([0, reach], [goal, goal]) if goal else _EMPTY))
        self.convergence.setXRange(0, reach, padding=0.03)
        self.convergence.show_scales(bool(points))

    def _show_chart(self, frame: Frame) -> None:
        chart = frame.chart
        for name in ("readings", "drift", "rejected", "flagged"):
            getattr(self, name).setData(*(getattr(chart, name) if chart else _EMPTY))
        for name, key in self._legend.items():
            key.setVisible(chart is not None and len(getattr(chart, name)[0]) > 0)
        self.chart.show_scales(chart is not None)
        self._chart_caption.setText(chart.y_caption if chart else "Readings")
        self.chart.set_labels(chart.x_caption if chart else "Bench time", "")
        if chart:
            self._legend["rejected"].setText(f"× {len(chart.rejected[0])} rejected")
            self._legend["flagged"].setText(f"▲ {len(chart.flagged[0])} flagged")


def _decibels(level: float) -> str:
    return f"{level:.1f} dB".replace("-", "−") if math.isfinite(level) else NO_VALUE
