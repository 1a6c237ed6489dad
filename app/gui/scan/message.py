"""What stands in the image's place while there is none."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from maskraster.app.desk.scan.display import Display
from maskraster.app.gui.tiles import RouteMap
from maskraster.app.gui.widgets import MARGIN, STRETCH, Remarks, column, label


class Message(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.route, self.title = RouteMap(), label(role="title", wrap=True)
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.text = Remarks(alignment=Qt.AlignmentFlag.AlignHCenter)
        layout = column(STRETCH, self.route, self.title, self.text, gap=MARGIN)
        layout.setStretchFactor(self.route, 16)
        layout.setStretchFactor(self.text, 2)
        layout.setContentsMargins(4 * MARGIN, 0, 4 * MARGIN, 0)
        self.setLayout(layout)

    def show_display(self, shown: Display) -> None:
        self.title.setText(shown.headline)
        self.text.say(shown.remark if shown.headline else "", "muted")
        self.route.setVisible(shown.shows_route)
