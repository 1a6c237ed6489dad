"""What stands in the image's place while there is none, or none that is worth showing."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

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

    def say(
        self, title: str, text: str = "", *, route: bool = False, image: bool = False, correction: bool = False
    ) -> None:
        self.title.setText(title)
        self.text.setText(text[:1500])
        self.route.setVisible(route)
        self.anyway.setVisible(image)
        self.correct.setVisible(correction)
