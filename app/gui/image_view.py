"""One image with its axes and colour bar."""

from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from maskraster.app.common.colour_scale import MARK, ColourScale
from maskraster.app.desk.scan.layers import Layer
from maskraster.app.gui.colour_maps import table_for
from maskraster.app.gui.plots import set_caption, style_axis
from maskraster.app.gui.theme import theme

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

_LEFT, _BOTTOM, _TOP = 42, 36, 8
_BAR_GAP, _BAR_WIDTH, _BAR_AXIS = 8, 12, 54
_SHORTEST_BAR = 200
_WORTH_MOVING_THE_BAR = 1.15


def _show(part: pg.GraphicsObject, shown: bool) -> None:
    """A hidden axis has no size, and `setVisible` would not give it back."""
    (part.show if shown else part.hide)()


class _Box(pg.ViewBox):
    drawn = Signal(QRectF)

    def __init__(self) -> None:
        super().__init__(invertY=True, enableMenu=False, defaultPadding=0)
        self.draws = False
        """Whether dragging draws a rectangle instead of panning."""

    def mouseDragEvent(self, event: pg.GraphicsScene.mouseEvents.MouseDragEvent, axis: int | None = None) -> None:
        if self.draws and event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            corners = (self.mapSceneToView(point) for point in (event.buttonDownScenePos(), event.scenePos()))
            self.drawn.emit(QRectF(*corners).normalized())
        else:
            super().mouseDragEvent(event, axis)


class ImageView(pg.GraphicsView):
    """The wheel zooms, dragging pans, and a double click shows the whole image again."""

    hovered = Signal(object)
    """The (row, col) under the pointer, or None."""
    clicked = Signal(int, int)

    def __init__(self, fills: bool = False) -> None:
        """With `fills` the image takes all the room, for axes of different units."""
        super().__init__()
        self._fills, self._left = fills, _LEFT + 10 * fills  # such an axis may count in thousands
        self.layer: Layer | None = None
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumSize(200, 140)
        self.box = _Box()
        self.image = pg.ImageItem(axisOrder="row-major")
        self.box.addItem(self.image)
        self._insets: list[pg.ImageItem] = []
        self.box.background.show()  # its hatching shows through the pixels that have no value
        self._y, self._x = pg.AxisItem("left", linkView=self.box), pg.AxisItem("bottom", linkView=self.box)
        self._y.setWidth(self._left)
        self._x.setHeight(_BOTTOM)
        ramp = np.arange(256, dtype=np.uint8)
        self._beside = pg.ImageItem(ramp[::-1, None], axisOrder="row-major", levels=(0, 255)), pg.AxisItem("right")
        self._below = pg.ImageItem(ramp[None], axisOrder="row-major", levels=(0, 255)), pg.AxisItem("bottom")
        self._beside[1].setWidth(_BAR_AXIS)
        self._below[1].setHeight(_BOTTOM)
        self._parts = (self.box, self._x, self._y, *self._beside, *self._below)
        for part in self._parts:
            self.addItem(part)
            part.hide()
        self.scene().sigMouseClicked.connect(self._click)
        theme.changed.connect(self._restyle)
        self._restyle()

    def show_picture(self, picture: Picture, colour_map: str = "inferno") -> None:
        self.show_layer(Layer.of(picture), colour_map)

    def show_layer(self, layer: Layer | None, colour_map: str, captions: tuple[str, str] | None = None) -> None:
        before, self.layer = self.layer, layer
        if layer:
            scale, table = ColourScale.of(layer.levels, layer.label, layer.unit), table_for(layer, colour_map)
            levels, grid = (scale.drawn(scale.low), scale.drawn(scale.high)), layer.grid
            self.image.setImage(scale.drawn(layer.values), levels=levels, lut=table, rect=(*grid.corner, *grid.size))
            self._show_insets(layer, scale, table)
            for bar, axis in (self._beside, self._below):
                bar.setLookupTable(table)
                axis.setRange(*levels)
                set_caption(axis, scale.caption)
            sides = zip((self._x, self._y), captions or grid.captions, grid.shape[::-1], grid.centre(0, 0), strict=True)
            for axis, caption, count, centre in sides:
                set_caption(axis, caption if count > 1 else "")
                axis.setTicks(None if count > 1 else [[(centre, f"{centre:.4g}")]])
        if not (layer and before and before.grid == layer.grid):
            for part in self._parts:
                _show(part, layer is not None)
            self._lay_out()
            self._show_all()

    def _show_insets(self, layer: Layer, scale: ColourScale, table: np.ndarray) -> None:
        for item in self._insets:
            self.box.removeItem(item)
        self._insets = [pg.ImageItem(axisOrder="row-major") for _ in layer.insets]
        for item, inset in zip(self._insets, layer.insets, strict=True):
            place, frame = (*inset.grid.corner, *inset.grid.size), pg.mkPen(MARK)
            item.setImage(scale.drawn(inset.values), levels=self.image.levels, lut=table, rect=place, border=frame)
            self.box.addItem(item, ignoreBounds=True)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if getattr(self, "layer", None):  # the base class calls this while it is being made
            self._lay_out()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.hovered.emit(self._pixel_at(self.mapToScene(event.position().toPoint())))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._show_all()

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def _click(self, event: pg.GraphicsScene.mouseEvents.MouseClickEvent) -> None:
        if pixel := self._pixel_at(event.scenePos()):
            self.clicked.emit(*pixel)

    def _pixel_at(self, position: QPointF) -> tuple[int, int] | None:
        if not self.layer or not self.box.sceneBoundingRect().contains(position):
            return None
        point = self.box.mapSceneToView(position)
        return self.layer.grid.pixel_at(point.x(), point.y())

    def _show_all(self) -> None:
        if self.layer:
            (x, y), (width, height) = self.layer.corner, self.layer.grid.size
            self.box.setLimits(xMin=x, xMax=x + width, yMin=y, yMax=y + height)
            self.box.setRange(QRectF(x, y, width, height), padding=0)

    def _lay_out(self) -> None:
        """By hand, so that the axes hug the image, with the colour bar below it where that leaves it much larger."""
        if not self.layer:
            return
        size, whole = (
            np.array(self.layer.grid.drawn_size),
            np.array([self.width() - self._left, self.height() - _TOP - _BOTTOM]),
        )
        bar_room = _BAR_GAP + _BAR_WIDTH
        rooms = np.maximum(whole - (bar_room + _BAR_AXIS, 0), 10), np.maximum(whole - (_TOP, bar_room + _BOTTOM), 10)
        size = rooms[0] if self._fills else size
        below = bool(min(rooms[1] / size) > _WORTH_MOVING_THE_BAR * min(rooms[0] / size))
        room = rooms[below]
        width, height = np.maximum(np.round(size * min(room / size)), 4)
        left, top = self._left + (room[0] - width) // 2, _TOP + (room[1] - height) // 2
        self.box.setGeometry(left, top, width, height)
        self._y.setGeometry(left - self._left, top, self._left, height)
        self._x.setGeometry(left, top + height, width, _BOTTOM)
        bar, axis = self._below if below else self._beside
        for part in (*self._beside, *self._below):
            _show(part, part is bar or part is axis)
        if below:
            length = max(width, min(room[0], _SHORTEST_BAR))
            area = QRectF(left + (width - length) // 2, top + height + _BOTTOM + _BAR_GAP, length, _BAR_WIDTH)
            axis.setGeometry(area.left(), area.bottom(), length, _BOTTOM)
        else:
            length = max(height, min(room[1], _SHORTEST_BAR))
            area = QRectF(left + width + _BAR_GAP, top + (height - length) // 2, _BAR_WIDTH, length)
            axis.setGeometry(area.right(), area.top(), _BAR_AXIS, length)
        bar.setRect(area)

    def _restyle(self) -> None:
        self.setBackground(theme.colour("panel"))
        self.box.background.setBrush(QBrush(theme.colour("muted"), Qt.BrushStyle.BDiagPattern))
        for axis in (self._x, self._y, self._beside[1], self._below[1]):
            style_axis(axis)
