"""The pictures of the calibration page: the target to place, the scan as it runs, and what a proposal rests on."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from maskraster.app.calibration.procedure import Series
from maskraster.app.export.plate_drawings import Drawing
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import Card, column, label
from maskraster.app.imaging.picture import Picture


class EvidenceCard(Card):
    def __init__(self) -> None:
        super().__init__()
        self.caption = label(role="heading", wrap=True)
        self.drawing, self.view, self.plot = _DrawingView(), ImageView(), Plot("x", "y")
        self._nothing = label(role="muted", alignment=Qt.AlignmentFlag.AlignCenter)
        self._line, self._dots = self.plot.line("muted"), self.plot.dots(size=4)
        self.body.addLayout(column(self.caption, (self.drawing, 1), (self.view, 2), (self.plot, 1), (self._nothing, 1)))

    def present(
        self,
        caption: str,
        *,
        drawing: Drawing | None = None,
        picture: Picture | None = None,
        series: Series | None = None,
        colour_map: str = "inferno",
    ) -> None:
        """With nothing to draw, the caption stands in the middle."""
        empty = not (drawing or picture or series)
        self.caption.setText("" if empty else caption)
        self._nothing.setText(caption)
        self.drawing.drawing = drawing
        self.drawing.update()
        if picture:
            self.view.show_picture(picture, colour_map)
        if series:
            self.plot.set_labels(series.x_label, series.y_label)
            self._dots.setData(*series.points)
            self._line.setData(*series.line)
        for part, content in ((self.drawing, drawing), (self.view, picture), (self.plot, series)):
            part.setVisible(bool(content))
        self._nothing.setVisible(empty)


class _DrawingView(QWidget):
    """The sheet, with the window that the inner corners of a target's four marks span."""

    def __init__(self) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (drawing := self.drawing):
            return
        zoom = 0.92 * min(self.width() / drawing.width_mm, self.height() / drawing.height_mm)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(
                (self.width() - zoom * drawing.width_mm) / 2, (self.height() - zoom * drawing.height_mm) / 2
            )
            painter.setPen(Qt.PenStyle.NoPen)
            for layer, role in (("OUTLINE", "edge"), ("OPENINGS", "panel"), ("MARK", "accent")):
                outlines = QPainterPath()  # a loop within a loop is an island
                for loop in drawing.layers[layer]:
                    outlines.addPolygon(QPolygonF([QPointF(*point) for point in zoom * loop]))
                painter.fillPath(outlines, theme.colour(role))
            if len(drawing.layers["MARK"]) != 4:
                return
            top_left, _, bottom_right, _ = (QPointF(*zoom * mark[0]) for mark in drawing.layers["MARK"])
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(theme.colour("accent"), 1, Qt.PenStyle.DashLine))
            painter.drawRect(QRectF(top_left, bottom_right))
