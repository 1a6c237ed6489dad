"""The depth slice, with one cursor in time and one at the chosen pixel."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Signal

from maskraster.app.common.pixel_grid import XY
from maskraster.app.desk.scan.cube_study import slice_layer
from maskraster.app.gui.image_view import ImageView
from maskraster.app.tds.curves import DepthSlice

_CURSOR = "#11806f"
"""It shows on the light middle of the signed colour map, in both themes."""


class SliceView(ImageView):
    picked = Signal(int, int, float)
    """The row and column of the image, and the delay."""
    dragged = Signal(float)
    pointed = Signal(object)
    """The distance, the delay and the field under the pointer, or None."""

    def __init__(self) -> None:
        super().__init__(fills=True)
        self.cut: DepthSlice | None = None
        pens = {"pen": pg.mkPen(_CURSOR, width=1), "hoverPen": pg.mkPen(_CURSOR, width=3)}
        self.delay, self._place = pg.InfiniteLine(angle=0, movable=True, **pens), pg.InfiniteLine(**pens)
        for line in (self.delay, self._place):
            self.box.addItem(line, ignoreBounds=True)
        self.delay.sigPositionChanged.connect(lambda: self.dragged.emit(self.delay.value()))
        self.clicked.connect(self._pick)
        self.hovered.connect(self._point)

    def show_slice(self, cut: DepthSlice | None) -> None:
        self.cut = cut
        captions = (f"Along the line ({cut.length_unit})", "Delay (ps)") if cut else None
        self.show_layer(slice_layer(cut) if cut else None, "", captions)

    def show_cursors(self, point: XY | None, delay_ps: float) -> None:
        if not self.delay.moving:
            with QSignalBlocker(self.delay):
                self.delay.setValue(delay_ps)
        self._place.setVisible(bool(point and self.cut))
        if point and self.cut:
            start, end = np.array(self.cut.line)
            self._place.setValue((point - start) @ (end - start) / (self.cut.distances[-1] or 1))

    def _pick(self, sample: int, trace: int) -> None:
        if self.cut and self.layer:
            self.picked.emit(*self.cut.pixels[trace].tolist(), self.layer.grid.centre(sample, trace)[1])

    def _point(self, cell: tuple[int, int] | None) -> None:
        layer = self.layer
        self.pointed.emit((*layer.grid.centre(*cell), layer.text(layer.values[cell])) if layer and cell else None)
