"""The image, with the other layers in small beside it. A click on one of those shows it at full size."""

from functools import partial

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QWidget

from maskraster.app.common.colour_scale import MARK
from maskraster.app.desk.scan import layers as names
from maskraster.app.desk.scan.layers import IMAGE, Layer, read_out
from maskraster.app.gui.colour_maps import coloured, table_for
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.scan.marks import Marks
from maskraster.app.gui.tiles import Tile
from maskraster.app.gui.widgets import STRETCH, OneLine, button, column, holder, label, row

_SMALL = (names.IN_PLACE, names.PHASE, names.TRUTH, names.OTHER, names.DIFFERENCE, names.UNCERTAINTY, names.PROBABILITY)
_TILE_PX, _CAPTION_PX = 112, 24


def _small(layer: Layer, colour_map: str) -> QImage:
    """With a frame where each zoom lies."""
    every = max(layer.values.shape) // (2 * _TILE_PX) + 1
    image = coloured(layer.values[::every, ::every], layer.levels, table_for(layer, colour_map))
    if layer.insets:
        image = image.scaled(_TILE_PX, _TILE_PX, Qt.AspectRatioMode.KeepAspectRatio).convertToFormat(
            QImage.Format.Format_ARGB32
        )
        (x, y), per_mm = layer.corner, image.width() / layer.grid.size[0]
        with QPainter(image) as painter:
            painter.setPen(QColor(MARK))
            for inset in layer.insets:
                box = inset.corner[0] - x, inset.corner[1] - y, *inset.grid.size
                painter.drawRect(QRectF(*(per_mm * length for length in box)))
    return image


class Canvas(QWidget):
    paired = Signal(bool)
    """Whether a second image stands beside the first."""

    def __init__(self) -> None:
        super().__init__()
        self.layers: dict[str, Layer] = {}
        self.beside: str | None = None
        self.main, self.second = ImageView(), ImageView()
        self.names: dict[str, str] = {}
        """Of the files that the layers of a comparison come from."""
        self._titles = OneLine(role="heading"), OneLine(role="heading")
        for title in self._titles:
            title.setAlignment(Qt.AlignmentFlag.AlignCenter)
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            title.hide()
        self.read_out = OneLine(role="muted")
        self.read_out.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.read_out.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.compact = False
        """Where the image has little room, the other layers are only buttons under it."""
        self.marks = Marks(self.main)
        self._colour_map = ""
        self._pointer: tuple[ImageView, tuple[int, int] | None] = (self.main, None)
        self.tiles = {name: Tile() for name in _SMALL}
        self.toggles = {
            name: button(name, partial(self._toggle, name), "tile", "Show it beside the image") for name in _SMALL
        }
        self._cells = {name: holder(column(self.tiles[name], self.toggles[name], gap=2)) for name in _SMALL}
        for name in _SMALL:
            self.toggles[name].setCheckable(True)
            self.tiles[name].clicked.connect(self.toggles[name].click)
            self.tiles[name].setCursor(Qt.CursorShape.PointingHandCursor)
            self.tiles[name].setMinimumSize(_TILE_PX, _CAPTION_PX)
            self._cells[name].setMaximumHeight(_TILE_PX + _CAPTION_PX)
            self._cells[name].hide()
        for view, twin in ((self.main, self.second), (self.second, self.main)):
            view.hovered.connect(partial(self._point_at, view))
            view.box.sigRangeChangedManually.connect(partial(self._zoom_alike, view, twin))
        self._alone = button("Image alone", partial(self._toggle, None), "tile")
        self._lead = label("Also show:", "caption")
        self._list = column(STRETCH, self._lead, self._alone, *self._cells.values(), STRETCH, gap=6)
        self._arrangement = row((holder(column(row(*self._titles), row(self.main, self.second), gap=0)), 1), self._list)
        self.second.hide()
        self._alone.hide()
        self.setLayout(column(self._arrangement, self.read_out, gap=0))

    def show_layers(self, layers: dict[str, Layer], colour_map: str) -> None:
        self.layers, self._colour_map = layers, colour_map
        second = layers.get(self.beside or "")
        self.main.show_layer(layers.get(IMAGE), colour_map)
        self.second.show_layer(second, colour_map)
        self.second.setVisible(second is not None)
        for title, name in zip(self._titles, (IMAGE, self.beside or ""), strict=True):
            title.setText(self.names.get(name, name))
            title.setVisible(second is not None and bool(self.names))
        # Two images need the whole width, so the small ones shrink to a row of buttons.
        directions, as_buttons = QBoxLayout.Direction, self.compact or second is not None
        self._arrangement.setDirection(directions.BottomToTop if as_buttons else directions.LeftToRight)
        self._list.setDirection(directions.LeftToRight if as_buttons else directions.TopToBottom)
        self._alone.setVisible(second is not None)
        self._lead.setVisible(self.compact and second is None)
        for name, tile in self.tiles.items():
            self._cells[name].setVisible(name in layers)
            self._list.setStretchFactor(self._cells[name], 0 if as_buttons else 100)
            self.toggles[name].setChecked(name == self.beside)
            tile.setVisible(not as_buttons)
            if (layer := layers.get(name)) and not as_buttons:
                tile.show_image(_small(layer, colour_map))
        self._point_at(*self._pointer)
        self.paired.emit(second is not None)

    def _toggle(self, name: str | None) -> None:
        self.beside = None if self.beside == name else name
        self.show_layers(self.layers, self._colour_map)

    def _zoom_alike(self, view: ImageView, twin: ImageView, _: object) -> None:
        if view.layer and twin.layer and view.layer.grid == twin.layer.grid:
            twin.box.setRange(view.box.viewRect(), padding=0)

    def _point_at(self, view: ImageView, pixel: tuple[int, int] | None) -> None:
        self._pointer = view, pixel
        self.read_out.setText(read_out(self.layers, view.layer, pixel) if view.layer and pixel else "")
