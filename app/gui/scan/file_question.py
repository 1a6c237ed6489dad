"""Asks how to read a file that leaves a choice open. It stands in the image's place, so nothing else is blocked."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from maskraster.app.common.formatting import one_line
from maskraster.app.desk.scan.opening import Answer, Opening
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.widgets import MARGIN, STRETCH, Choice, Entry, OneLine, Remarks, button, column, label, row
from maskraster.config.errors import UserError


class FileQuestion(QWidget):
    answered = Signal(object, object)
    """The file, and the options to read it with."""
    given_up = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.opening: Opening | None = None
        self._title, self._text, self._complaint = OneLine(role="title"), label(wrap=True), Remarks(3)
        self.choice, self.typed = Choice(), Entry()
        self._browse = button("Choose a file of patterns…", self._choose_patterns)
        self.typed.returnPressed.connect(self._open)
        actions = row(
            button("Open", self._open, "primary"), button("Cancel", self.given_up.emit), STRETCH, self._browse
        )
        parts = STRETCH, self._title, self._text, self.choice, self.typed, actions, self._complaint, STRETCH
        self.setLayout(column(*parts, gap=MARGIN, margins=(6 * MARGIN, 0, 6 * MARGIN, 0)))
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def ask(self, opening: Opening) -> None:
        self.opening, choice = opening, opening.choice
        self._title.setText(f"How should {opening.path.name} be read?")
        self._text.setText(one_line(choice.question, 900))
        self.choice.offer(opening.answers)
        self.choice.setCurrentIndex(0)
        self.choice.setVisible(bool(opening.answers))
        self.typed.clear()
        self.typed.setPlaceholderText(f"Or type another {choice.other}")
        self.typed.setVisible(bool(choice.other) and choice.option != "patterns")
        self._browse.setVisible(opening.takes_a_file)
        self.complain("")

    def complain(self, text: str) -> None:
        self._complaint.say(text, "danger")

    def _open(self) -> None:
        self._answer(self.typed.text().strip() or self.choice.value or "")

    def _choose_patterns(self) -> None:
        from maskraster.app.datasets.array_files import ARRAY_FILES

        assert self.opening
        folder = self.opening.path.parent
        choose_file(
            self, "Patterns", folder, {"Arrays": ARRAY_FILES}, lambda path: self._answer(("patterns", str(path)))
        )

    def _answer(self, answer: Answer | str) -> None:
        assert self.opening
        try:
            self.answered.emit(self.opening.path, self.opening.answered(answer))
        except UserError as error:
            self.complain(str(error))
