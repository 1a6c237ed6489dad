"""While it is down, a click on a raster's image brings that place under the spot."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from maskraster.app.desk.desk import Desk
from maskraster.app.files.scan import Scan
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.widgets import with_role, with_tip
from maskraster.config.errors import UserError


class MoveButton(QPushButton):
    def __init__(self, desk: Desk, view: ImageView) -> None:
        super().__init__("Move by click")
        self._desk, self._view = desk, view
        self._scan: Scan | None = None
        with_tip(with_role(self, "tile"), "Then click the image: the stage moves there, and the detector is read")
        self.setCheckable(True)
        self.hide()
        self.toggled.connect(lambda down: view.setCursor(Qt.CursorShape.CrossCursor) if down else view.unsetCursor())
        view.clicked.connect(self._move)

    def refresh(self, scan: Scan | None) -> None:
        """`scan` is the one on show, unless that is running. For another it comes up again."""
        offered = scan is not None and scan.recipe.region is not None and not self._desk.busy
        if scan is not self._scan or not offered:
            self.setChecked(False)
        self._scan = scan
        self.setVisible(offered)

    def _move(self, row: int, col: int) -> None:
        if self.isChecked() and self._scan and self._view.layer:
            try:
                self._desk.move_to(self._scan, self._view.layer.grid.centre(row, col))
            except UserError as error:
                self._desk.board.complain(str(error))
