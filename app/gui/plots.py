"""Graphs in the theme's colours."""

import html

import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QFrame, QSizePolicy

from maskraster.app.gui.theme import theme


def style_axis(axis: pg.AxisItem) -> None:
    font = QFont()
    font.setPixelSize(11)
    if axis.autoSIPrefix:  # on an axis that has a caption, turning it off again would rescale the numbers
        axis.enableAutoSIPrefix(False)
    axis.setStyle(tickFont=font, tickLength=3, maxTickLevel=1, maxTextLevel=1)
    axis.setTickDensity(0.7 if axis.orientation == "bottom" else 1.0)
    axis.label.setFont(font)
    axis.setPen(theme.colour("edge"))
    axis.setTextPen(theme.colour("muted"))


def set_caption(axis: pg.AxisItem, caption: str) -> None:
    """pyqtgraph reads captions as HTML, and units come from users' files."""
    if (escaped := html.escape(caption)) != axis.labelText:
        axis.setLabel(escaped)


class Plot(pg.PlotWidget):
    """Add each series once, and give it new points with `setData(x, y)`."""

    def __init__(self, x_label: str = "", y_label: str = "") -> None:
        super().__init__(enableMenu=False)
        self._series: list[tuple[pg.PlotCurveItem | pg.ScatterPlotItem, str, Qt.PenStyle]] = []
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 70)
        self.plotItem.setContentsMargins(0, 6, 4, 0)
        self.plotItem.hideButtons()
        self.plotItem.setMouseEnabled(False, False)
        self._restyle()
        self.set_labels(x_label, y_label)
        theme.changed.connect(self._restyle)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def set_labels(self, x_label: str, y_label: str) -> None:
        set_caption(self.plotItem.getAxis("bottom"), x_label)
        set_caption(self.plotItem.getAxis("left"), y_label)
        self.plotItem.getAxis("left").setWidth(54 if y_label else 40)
        self.plotItem.getAxis("bottom").setHeight(33 if x_label else 20)

    def show_scales(self, shown: bool) -> None:
        """Numbers on an empty graph would mean nothing."""
        for side in ("bottom", "left"):
            if (axis := self.plotItem.getAxis(side)).style["showValues"] != shown:
                axis.setStyle(showValues=shown)
                axis.setTicks(None if shown else [])

    def line(self, role: str = "accent", dashed: bool = False) -> pg.PlotCurveItem:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        return self._add(pg.PlotCurveItem(antialias=True, connect="finite"), role, style)

    def dots(self, role: str = "accent", size: float = 3, symbol: str = "o") -> pg.ScatterPlotItem:
        return self._add(pg.ScatterPlotItem(size=size, symbol=symbol, pen=None), role, Qt.PenStyle.NoPen)

    def _add(self, item: pg.GraphicsObject, role: str, style: Qt.PenStyle) -> pg.GraphicsObject:
        self._series.append((item, role, style))
        self.plotItem.addItem(item)
        _colour(item, role, style)
        return item

    def _restyle(self) -> None:
        self.setBackground(theme.colour("panel"))
        for side in ("bottom", "left"):
            style_axis(self.plotItem.getAxis(side))
        for series in self._series:
            _colour(*series)


def _colour(item: pg.PlotCurveItem | pg.ScatterPlotItem, role: str, style: Qt.PenStyle) -> None:
    if style == Qt.PenStyle.NoPen:
        item.setBrush(theme.colour(role))
    else:
        # Any wider pen leaves Qt's fast path, and a noisy trace then takes a tenth of a second to draw.
        item.setPen(pg.mkPen(theme.colour(role), width=1, style=style))
