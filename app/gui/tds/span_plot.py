"""A graph with a span of its x axis that can be dragged."""

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QMouseEvent

from maskraster.app.gui.plots import Plot
from maskraster.app.gui.theme import theme


class SpanPlot(Plot):
    """The wheel zooms it. From then on, and once the span has been dragged, it keeps its range until `follow`.

    A double click shows the suggested range again.
    """

    dragged = Signal(float, float)

    def __init__(self, x_label: str, y_label: str) -> None:
        super().__init__(x_label, y_label)
        self.region = pg.LinearRegionItem()
        self.region.setZValue(-1)
        self.region.hide()
        self.plotItem.addItem(self.region, ignoreBounds=True)
        self.plotItem.setMouseEnabled(True, False)
        self.plotItem.vb.setAutoVisible(y=True)
        self._following, self._suggested = True, (0.0, 1.0)
        self._cursors: list[tuple[pg.InfiniteLine, str]] = []
        self.region.sigRegionChanged.connect(self._report)
        self.plotItem.vb.sigRangeChangedManually.connect(self._keep_range)
        theme.changed.connect(self._colour_span)
        self._colour_span()

    def show_span(self, span: tuple[float, float] | None, limits: tuple[float, float]) -> None:
        """A span that the operator is holding stays where it is."""
        self.region.setVisible(span is not None)
        self.plotItem.setLimits(xMin=limits[0] - (slack := (limits[1] - limits[0]) / 50), xMax=limits[1] + slack)
        if span and not (self.region.moving or any(line.moving for line in self.region.lines)):
            with QSignalBlocker(self.region):
                self.region.setBounds(limits)
                self.region.setRegion(span)

    def cursor_line(self, role: str, movable: bool = False) -> pg.InfiniteLine:
        line = pg.InfiniteLine(movable=movable)
        line.hide()
        line.sigDragged.connect(self._keep_range)
        self.plotItem.addItem(line, ignoreBounds=True)
        self._cursors.append((line, role))
        self._colour_span()
        return line

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.follow()
        self.suggest_range(*self._suggested)

    def suggest_range(self, low: float, high: float) -> None:
        self._suggested = low, high
        if self._following:
            self.plotItem.setXRange(low, high, padding=0.02)

    def follow(self) -> None:
        self._following = True

    def _keep_range(self) -> None:
        self._following = False

    def _report(self) -> None:
        self._keep_range()
        self.dragged.emit(*self.region.getRegion())

    def _colour_span(self) -> None:
        wash = theme.colour("warning")
        for alpha, use in ((40, self.region.setBrush), (70, self.region.setHoverBrush)):
            wash.setAlpha(alpha)
            use(pg.mkBrush(wash))
        for line, role in [*((edge, "warning") for edge in self.region.lines), *self._cursors]:
            line.setPen(pg.mkPen(theme.colour(role), width=1))
            line.setHoverPen(pg.mkPen(theme.colour(role), width=3))
