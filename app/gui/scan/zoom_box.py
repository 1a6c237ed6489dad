"""While its button is down, a box drawn on a raster's image becomes the region of the next scan."""

import pyqtgraph as pg
from PySide6.QtCore import QObject, QRectF, Qt
from PySide6.QtWidgets import QAbstractButton, QGraphicsRectItem

from maskraster.app.common.colour_scale import MARK
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.review import Review
from maskraster.app.files.surveys import FINER, middle_of, region_in, require_same_frame, survey_link
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.scan.recipe_form import RecipeForm
from maskraster.config.errors import UserError


class ZoomBox(QObject):
    def __init__(self, desk: Desk, button: QAbstractButton, view: ImageView, form: RecipeForm) -> None:
        super().__init__(view)
        self._desk, self._button, self._view, self._form = desk, button, view, form
        self._review: Review | None = None
        self.outline = QGraphicsRectItem()
        self.outline.setPen(pg.mkPen(MARK, width=2))
        self.outline.setZValue(1)
        self.outline.hide()
        view.box.addItem(self.outline, ignoreBounds=True)
        button.toggled.connect(self._toggle)
        view.box.drawn.connect(self._take)
        form.changed.connect(self._draw)

    def refresh(self, review: Review | None) -> None:
        """It ends when another scan shows, as the zoom itself does once it starts."""
        if review is not self._review or (self._form.survey and not self._form.mode.value):
            self._button.setChecked(False)
        self._review = review
        self._button.setVisible(bool(review and review.scan and review.scan.recipe.region))

    def _toggle(self, down: bool) -> None:
        self._view.box.draws = down
        if down and (review := self._review) and review.scan:
            try:
                require_same_frame(review.scan, self._desk.rig)
            except UserError as error:
                self._desk.board.complain(str(error))
                self._button.setChecked(False)
                return
            survey = survey_link(review.path, review.scan)
            self._form.begin_zoom(survey, review.scan.recipe.sample, middle_of(survey.region))
            self._view.setCursor(Qt.CursorShape.CrossCursor)
            self._desk.board.mention("Drag a box on the image, and then press Start.")
        else:
            self._form.end_zoom()
            self._view.unsetCursor()

    def _take(self, box: QRectF) -> None:
        if survey := self._form.survey:
            step_mm = typed.step_mm if (typed := self._form.typed_region) else survey.region.step_mm / FINER
            corners = (box.left(), box.top()), (box.right(), box.bottom())
            self._form.show_region(region_in(survey.region, *corners, step_mm))

    def _draw(self) -> None:
        region = self._form.typed_region if self._form.survey else None
        self.outline.setVisible(region is not None)
        if region:
            self.outline.setRect(region.x_mm, region.y_mm, region.width_mm, region.height_mm)
