"""What stands in the image's place while there is none."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from maskraster.app.desk.scan.display import Display
from maskraster.app.gui.tiles import RouteMap
from maskraster.app.gui.widgets import MARGIN, STRETCH, Remarks, column, label


class Message(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.route, self.title = RouteMap(), label(role="title", wrap=True, alignment=Qt.AlignmentFlag.AlignCenter)
        self.text = Remarks(alignment=Qt.AlignmentFlag.AlignHCenter)
        parts = STRETCH, (self.route, 16), self.title, (self.text, 2)
        self.setLayout(column(*parts, gap=MARGIN, margins=(4 * MARGIN, 0, 4 * MARGIN, 0)))

    def show_display(self, shown: Display) -> None:
        self.title.setText(shown.headline)
        self.text.say(shown.remark if shown.headline else "", "muted")
        self.route.setVisible(shown.shows_route)
