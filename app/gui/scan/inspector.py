"""Tools for looking closer: colours, levels, a ruler with its profile, a region's statistics and an area."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.common.formatting import quantity, readable_unit
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.layers import Layer
from maskraster.app.desk.scan.viewed_scan import ViewedScan
from maskraster.app.gui.colour_maps import COLOUR_MAPS
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.scan.marks import Marks
from maskraster.app.gui.widgets import GAP, STRETCH, Choice, Entry, OneLine, button, column, form, holder, label, row
from maskraster.app.imaging.measuring import half_height

_BINS = 48


class Inspector(QWidget):
    restyled = Signal()
    """Colours or levels have changed."""

    def __init__(self, desk: Desk, viewed: ViewedScan, marks: Marks) -> None:
        super().__init__()
        self._desk, self._viewed, self._marks = desk, viewed, marks
        self._layer: Layer | None = None
        self._size = 1.0
        """What 1 in the level fields stands for."""
        self.colours = Choice(COLOUR_MAPS)
        self.colours.select(desk.settings.colour_map)
        self.low, self.high, self._unit = Entry(), Entry(), label(role="muted")
        self.automatic = button("Auto", lambda: self._set_levels(None), tip="Span the image's own range")
        self.histogram, self.profile = Plot(), Plot()
        self.histogram.hideAxis("left")
        self.histogram.hideAxis("bottom")
        self.histogram.setFixedHeight(54)
        self._counts, self.profile_line = self.histogram.line("muted"), self.profile.line()
        self.span = pg.LinearRegionItem(
            brush=(98, 162, 255, 40), hoverBrush=(98, 162, 255, 70), pen=pg.mkPen("#4484e6", width=2)
        )
        self.histogram.addItem(self.span, ignoreBounds=True)
        self.show_line, self.show_region = QCheckBox("Line profile and ruler"), QCheckBox("Region statistics")
        self._profile_caption = OneLine(role="caption")
        self.figures = {name: OneLine() for name in ("Mean", "Std. dev.", "Range", "Area")}
        self._table = holder(form(self.figures))
        self._half = self.profile.line("warning", dashed=True)
        self.ruler, self.area = OneLine(), OneLine()
        self.show_area, self.threshold = QCheckBox("Area above"), Entry(tip="In the unit of the levels")
        self._graph = holder(column(self.ruler, self._profile_caption, self.profile, gap=0))
        self._graph.setMaximumHeight(240)

        settings = form({"Colours": row(self.colours), "Levels": row(self.low, self.high, self._unit, gap=4)})
        others = column(self.show_region, self._table, row(self.show_area, self.threshold), self.area, STRETCH, gap=4)
        tools = self.show_line, (self._graph, 100), (others, 1)
        self.setLayout(column(settings, row(self.histogram, self.automatic), *tools, margins=(0, GAP + 2, 0, 0)))
        self.colours.activated.connect(self._pick_colours)
        self.span.sigRegionChanged.connect(
            lambda: self._set_levels(tuple(np.multiply(self.span.getRegion(), self._size)))
        )
        for field in (self.low, self.high):
            field.editingFinished.connect(self._levels_typed)
        boxes = (box.toggled for box in (self.show_line, self.show_region, self.show_area))
        for signal in (*boxes, marks.line_moved, marks.region_moved, self.threshold.textChanged):
            signal.connect(self._measure)
        self._measure()

    def show_layer(self, layer: Layer | None) -> None:
        self._layer = layer
        self.setEnabled(layer is not None)
        self.span.setVisible(layer is not None)
        if layer:
            self._marks.fit(layer.grid)
        if layer and self.isVisible():
            self._show_levels(layer)
        self._measure()

    def _show_levels(self, layer: Layer) -> None:
        low, high = value_range(layer.values)
        self._size, unit = readable_unit(max(abs(low), abs(high)), layer.unit)
        self._unit.setText(unit[:12])
        self.automatic.setEnabled(self._viewed.levels is not None)
        for field, level in zip((self.low, self.high), layer.levels, strict=True):
            if not field.isModified():
                field.setText(f"{level / self._size:.5g}")
        counts, edges = np.histogram(layer.values[np.isfinite(layer.values)] / self._size, _BINS)
        self._counts.setData(np.repeat(edges, 2), np.r_[0, np.repeat(np.sqrt(counts), 2), 0])
        if not self.span.moving and not any(line.moving for line in self.span.lines):
            self.histogram.setXRange(*value_range(edges, np.divide(layer.levels, self._size)), padding=0.06)
            with QSignalBlocker(self.span):
                self.span.setRegion(np.divide(layer.levels, self._size))

    def _levels_typed(self) -> None:
        if not (self.low.isModified() or self.high.isModified()):
            return
        for field in (self.low, self.high):
            field.setModified(False)
        try:
            low, high = (float(field.number or "") * self._size for field in (self.low, self.high))
        except ValueError:
            low = high = np.nan
        self._set_levels((min(low, high), max(low, high)) if np.isfinite([low, high]).all() else self._viewed.levels)

    def _set_levels(self, levels: tuple[float, float] | None) -> None:
        self._viewed.levels = levels
        self.restyled.emit()

    def _pick_colours(self) -> None:
        self._desk.remember(colour_map=self.colours.value)
        self.restyled.emit()

    def _measure(self) -> None:
        layer, marks = self._layer, self._marks
        tools = (
            (self.show_line, marks.line, self._graph, self._measure_line),
            (self.show_region, marks.region, self._table, self._measure_region),
            (self.show_area, marks.wash, self.area, self._measure_area),
        )
        for box, mark, figures, measure in tools:
            marks.want(mark, self, wanted := layer is not None and box.isChecked())
            figures.setVisible(wanted)
            if layer and wanted:
                measure(layer)

    def _measure_line(self, layer: Layer) -> None:
        distances, values = layer.profile(*self._marks.ends)
        scale, unit = ColourScale.of(layer.levels, layer.label, layer.unit), layer.grid.unit
        self.profile_line.setData(distances, scale.drawn(values))
        half = half_height(distances, values)
        self._half.setData(*(([half.start, half.end], [scale.drawn(half.level)] * 2) if half else ([], [])))
        self.ruler.setText(
            f"{distances[-1]:.4g} {unit} long" + (f", {half.width:.3g} {unit} at half height" if half else "")
        )
        self._profile_caption.setText(scale.caption)
        self.profile.set_labels(f"Along the line ({unit})", "")

    def _measure_region(self, layer: Layer) -> None:
        texts = ["–", "–", "–", "Off the image"]
        if found := layer.statistics(*self._marks.corners):
            ends = f"{layer.text(found.low)} to {layer.text(found.high)}"
            texts = [layer.text(found.mean), quantity(found.std, layer.unit), ends, layer.area_text(found.pixels)]
        for figure, text in zip(self.figures.values(), texts, strict=True):
            figure.setText(text)

    def _measure_area(self, layer: Layer) -> None:
        """Within the region, while its statistics show. Left empty, the threshold is halfway between the levels."""
        middle = sum(layer.levels) / 2
        self.threshold.setPlaceholderText(f"{middle / self._size:.4g} {self._unit.text()}")
        try:
            threshold = float(self.threshold.number) * self._size if self.threshold.number else middle
        except ValueError:
            threshold = np.inf
        in_region = self.show_region.isChecked()
        above = (layer.values > threshold) & (layer.grid.within(*self._marks.corners) if in_region else True)
        self._marks.tint(above)
        self.area.setText(layer.area_text(int(above.sum())) + " in the region" * in_region)
