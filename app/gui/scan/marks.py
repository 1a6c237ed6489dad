"""The line, the rectangle and the pixel that the operator marks on the image. All tools share them."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, QSignalBlocker, Signal

from maskraster.app.common.colour_scale import MARK
from maskraster.app.common.pixel_grid import XY, PixelGrid
from maskraster.app.gui.image_view import ImageView
from maskraster.recon.arrays import Bools


class Marks(QObject):
    line_moved = Signal()
    region_moved = Signal()

    def __init__(self, view: ImageView) -> None:
        super().__init__(view)
        self._grid: PixelGrid | None = None
        pen = pg.mkPen(MARK, width=2)
        pens = {"pen": pen, "handlePen": pen, "hoverPen": pg.mkPen("w", width=2)}
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], **pens)
        self.region = pg.RectROI((0, 0), (1, 1), rotatable=False, **pens)
        self.point = pg.ScatterPlotItem(size=12, symbol="o", pen=pg.mkPen("w", width=2), brush=None)
        self.wash = pg.ImageItem(
            axisOrder="row-major", levels=(0, 1), lut=np.array([[0] * 4, [46, 230, 214, 110]], np.uint8)
        )
        self._users: dict[pg.GraphicsObject, set[object]] = {}
        for mark in (self.wash, self.line, self.region, self.point):
            view.box.addItem(mark, ignoreBounds=True)
            self.want(mark, self, False)
        self.point.mouseClickEvent = lambda event: event.ignore()  # the image below takes the click
        self.line.sigRegionChanged.connect(self.line_moved)
        self.region.sigRegionChanged.connect(self.region_moved)

    @property
    def ends(self) -> tuple[XY, XY]:
        start, end = (self.line.mapToParent(handle.pos()).toTuple() for handle in self.line.getHandles())
        return start, end

    @property
    def corners(self) -> tuple[XY, XY]:
        return tuple(self.region.pos()), tuple(self.region.pos() + self.region.size())

    def want(self, mark: pg.GraphicsObject, user: object, wanted: bool) -> None:
        """A mark shows as long as any tool wants it."""
        users = self._users.setdefault(mark, set())
        (users.add if wanted else users.discard)(user)
        mark.setVisible(bool(users))

    def fit(self, grid: PixelGrid) -> None:
        """On another grid they start afresh."""
        if grid != self._grid:
            self._grid = grid
            with QSignalBlocker(self):
                self.line.setPos(0, 0)
                for handle, end in zip(self.line.getHandles(), grid.middle_line, strict=True):
                    self.line.movePoint(handle, pg.Point(*end))
                shares = np.where(np.array(grid.shape[::-1]) > 3, [[0.1], [0.25]], [[0.05], [0.9]])
                self.region.setPos(*(grid.corner + shares[0] * grid.size))
                self.region.setSize(tuple(shares[1] * grid.size))
            self.line_moved.emit()
            self.region_moved.emit()

    def lay_line_through(self, point: XY) -> None:
        """It keeps its direction."""
        start, end = np.array(self.ends)
        along, off = (end - start) / (np.hypot(*(end - start)) or 1), point - start
        self.line.translate(pg.Point(*(off - along * (off @ along))))

    def tint(self, chosen: Bools) -> None:
        if self._grid:
            self.wash.setImage(chosen.astype(np.uint8), levels=(0, 1), rect=(*self._grid.corner, *self._grid.size))
