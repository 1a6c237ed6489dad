"""Small pictures without axes: a thumbnail of a layer or of the plate's window, and a map of the positions."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from maskraster.app.desk.scan.frames import Route
from maskraster.app.gui.colour_maps import coloured
from maskraster.app.gui.theme import theme


def two_tone(cells: np.ndarray, off: str, on: str) -> QImage:
    return coloured(
        cells, (0, 1), np.array([(c.red(), c.green(), c.blue()) for c in map(theme.colour, (off, on))], np.uint8)
    )


class Tile(QWidget):
    clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setMinimumSize(48, 48)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_image(self, image: QImage | None) -> None:
        self.image = image
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        size = QSizeF(self.image.size()) if self.image else QSizeF(1, 1)
        area = QRectF(QPointF(), size.scaled(QSizeF(self.size()), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            if self.image:
                painter.drawImage(area, self.image)
                self._draw_over(painter, area)
            else:
                painter.fillRect(area, theme.colour("hover"))

    def _draw_over(self, painter: QPainter, area: QRectF) -> None:
        pass


class RouteMap(Tile):
    """Visited positions, the way ahead, and where the stage is."""

    def __init__(self) -> None:
        super().__init__()
        self.route: Route | None = None
        theme.changed.connect(self._draw)

    def show_route(self, route: Route | None) -> None:
        self.route = route
        self._draw()

    def _draw(self) -> None:
        self.show_image(two_tone(self.route.visited, "hover", "accent") if self.route else None)

    def _draw_over(self, painter: QPainter, area: QRectF) -> None:
        assert self.route
        cell = area.width() / self.route.shape[1]
        corner = np.array([area.top(), area.left()]) + cell / 2
        y, x = (corner + cell * self.route.path).T
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        colour = theme.colour("muted" if self.route.current else "accent")
        colour.setAlphaF(0.3 if self.route.current else 0.6)
        painter.setPen(QPen(colour, 0))
        painter.drawPath(pg.arrayToQPath(x, y))
        if self.route.current:
            painter.setPen(QPen(theme.colour("warning"), 2))
            painter.drawEllipse(QPointF(*(corner + cell * np.array(self.route.current))[::-1]), 3.5, 3.5)
