"""Tools for looking closer: colours, levels, a line profile and a region's statistics."""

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
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.widgets import GAP, STRETCH, Choice, Entry, OneLine, button, column, form, holder, label, row

_MARK = "#2ee6d6"
"""In none of the colour maps."""
_BINS = 48


class Inspector(QWidget):
    restyled = Signal()
    """Colours or levels have changed."""

    def __init__(self, desk: Desk, viewed: ViewedScan, view: ImageView) -> None:
        super().__init__()
        self._desk, self._viewed = desk, viewed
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
        self.show_line, self.show_region = QCheckBox("Line profile"), QCheckBox("Region statistics")
        self._profile_caption = OneLine(role="caption")
        self.figures = {name: OneLine() for name in ("Mean", "Std. dev.", "Range", "Area")}
        self._table = holder(form(self.figures))
        self._graph = holder(column(self._profile_caption, self.profile, gap=0))
        self._graph.setMaximumHeight(220)
        pen = pg.mkPen(_MARK, width=2)
        pens = {"pen": pen, "handlePen": pen, "hoverPen": pg.mkPen("w", width=2)}
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], **pens)
        self.region = pg.RectROI((0, 0), (1, 1), rotatable=False, **pens)

        settings = form({"Colours": row(self.colours), "Levels": row(self.low, self.high, self._unit, gap=4)})
        tools = self.show_line, (self._graph, 100), (column(self.show_region, self._table, STRETCH), 1)
        self.setLayout(column(settings, row(self.histogram, self.automatic), *tools, margins=(0, GAP + 2, 0, 0)))
        self.colours.activated.connect(self._pick_colours)
        self.span.sigRegionChanged.connect(
            lambda: self._set_levels(tuple(np.multiply(self.span.getRegion(), self._size)))
        )
        for field in (self.low, self.high):
            field.editingFinished.connect(self._levels_typed)
        for mark, box in ((self.line, self.show_line), (self.region, self.show_region)):
            view.box.addItem(mark, ignoreBounds=True)
            mark.sigRegionChanged.connect(self._measure)
            box.toggled.connect(self._measure)
        self._measure()

    def show_layer(self, layer: Layer | None) -> None:
        before, self._layer = self._layer, layer
        self.setEnabled(layer is not None)
        self.span.setVisible(layer is not None)
        if layer and (not before or before.grid != layer.grid):
            self._place_marks(layer)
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

    def _place_marks(self, layer: Layer) -> None:
        corner, size = np.array(layer.corner), np.array(layer.size)
        self.line.setPos(0, 0)
        for handle, share in zip(self.line.getHandles(), ((0.1, 0.5), (0.9, 0.5)), strict=True):
            self.line.movePoint(handle, pg.Point(*(corner + size * share)))
        self.region.setPos(*(corner + 0.1 * size))
        self.region.setSize(tuple(0.25 * size))

    def _measure(self) -> None:
        layer = self._layer
        for box, parts in ((self.show_line, (self.line, self._graph)), (self.show_region, (self.region, self._table))):
            for part in parts:
                part.setVisible(layer is not None and box.isChecked())
        if layer and self.show_line.isChecked():
            start, end = (self.line.mapToParent(handle.pos()).toTuple() for handle in self.line.getHandles())
            distances, values = layer.profile(start, end)
            scale = ColourScale.of(layer.levels, layer.label, layer.unit)
            self.profile_line.setData(distances, scale.drawn(values))
            self._profile_caption.setText(scale.caption)
            self.profile.set_labels(f"Along the line ({layer.length_unit})", "")
        if layer and self.show_region.isChecked():
            texts = ["–", "–", "–", "Off the image"]
            if found := layer.statistics(tuple(self.region.pos()), tuple(self.region.size())):
                area = f", {found.pixels * layer.pixel**2:.4g} mm²" if layer.plane else ""
                ends = f"{layer.text(found.low)} to {layer.text(found.high)}"
                texts = [layer.text(found.mean), quantity(found.std, layer.unit), ends, f"{found.pixels} pixels{area}"]
            for figure, text in zip(self.figures.values(), texts, strict=True):
                figure.setText(text)
