"""What stands in the image's place while there is none, or none that is worth showing."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from maskraster.app.desk.display import Display
from maskraster.app.gui.tiles import RouteMap
from maskraster.app.gui.widgets import MARGIN, STRETCH, button, column, label, row


class Message(QWidget):
    def __init__(self, correct: Callable[[], None], show_anyway: Callable[[], None]) -> None:
        super().__init__()
        self.route = RouteMap()
        self.title, self.text = label(role="title", wrap=True), label(role="muted", wrap=True)
        self.correct = button("Apply the correction", correct, "primary", "The scan's file stays as it is")
        self.anyway = button("Show the image anyway", show_anyway)
        for part in (self.title, self.text):
            part.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = column(
            STRETCH,
            self.route,
            self.title,
            self.text,
            row(STRETCH, self.correct, self.anyway, STRETCH),
            STRETCH,
            gap=MARGIN,
        )
        layout.setStretchFactor(self.route, 12)
        layout.setContentsMargins(4 * MARGIN, 0, 4 * MARGIN, 0)
        self.setLayout(layout)

    def show_display(self, shown: Display) -> None:
        self.title.setText(shown.headline)
        self.text.setText(shown.remark[:1500] if shown.headline else "")
        self.route.setVisible(shown.shows_route)
        self.anyway.setVisible(shown.can_insist)
        self.correct.setVisible(shown.can_correct)
