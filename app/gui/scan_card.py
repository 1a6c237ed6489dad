"""Beside the library: the chosen scan's details, its name and notes to edit, and where to move it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QPlainTextEdit

from maskraster.app.common.file_names import BIN
from maskraster.app.desk import housekeeping
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.housekeeping import FOLDERS, Moves
from maskraster.app.desk.library import Summary
from maskraster.app.desk.prompts import counted
from maskraster.app.files.series import is_series
from maskraster.app.gui.background import Background
from maskraster.app.gui.records import Records
from maskraster.app.gui.widgets import STRETCH, Card, Entry, OneLine, button, column, holder, label, row, stack


class ScanCard(Card):
    open_requested = Signal(list)
    """A path to show, two to compare, or none for the scan that has just been resumed."""
    changed = Signal(object)
    """The `Moves` of scans that were edited or moved."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._folder, self._working = desk, "", Background(self)
        self._chosen: Sequence[Path] = ()
        self._summary: Summary | None = None
        self.name, self.details = OneLine(role="heading"), Records("Pick a scan, or several with Ctrl.")
        self.open, self.compare = button("Open", self.open_chosen, "primary"), button("Compare two", self.open_chosen)
        self.resume = button("Resume", self._resume)
        self.edit = button("Edit…", self._begin_edit, tip="Rename the sample, or edit the notes (F2)")
        self.move_to = button("Move to  ▾", tip="The Delete key moves scans to the bin")
        self.move_to.setMenu(menu := QMenu(self.move_to))
        self.places = {
            folder: menu.addAction(name, partial(self.move_chosen, folder)) for folder, name in FOLDERS.items()
        }
        self.sample, self.notes = Entry("Name"), QPlainTextEdit(tabChangesFocus=True)
        self.sample.returnPressed.connect(self._save)
        answers = row(button("Save", self._save, "primary"), button("Cancel", self._end_edit), STRETCH)
        fields = label("Sample", "caption"), self.sample, label("Notes", "caption"), self.notes
        actions = row(self.edit, self.move_to), row(self.open, self.compare, self.resume)
        self._stack = stack(holder(column(self.details, *actions)), holder(column(*fields, answers)))
        self.body.addLayout(column(self.name, self._stack))
        self.setFixedWidth(316)

    def show_choice(self, folder: str, chosen: Sequence[Path], summary: Summary | None) -> None:
        """`summary` is of the last one chosen."""
        if chosen != self._chosen:
            self._end_edit()
        self._folder, self._chosen, self._summary = folder, chosen, summary
        self.name.setText(chosen[-1].name if chosen else "")
        self.details.show_pairs(summary.facts if summary else [])
        self.open.setEnabled(len(chosen) == 1)
        self.compare.setEnabled(len(chosen) == 2 and not any(map(is_series, chosen)))
        self.resume.setVisible(len(chosen) == 1 and summary is not None and summary.unfinished and folder != BIN)
        self.edit.setEnabled(len(chosen) == 1 and summary is not None and summary.started is not None)
        self.move_to.setEnabled(bool(chosen))
        for place, action in self.places.items():
            action.setVisible(place != folder)

    def open_chosen(self) -> None:
        if self._chosen:
            self.open_requested.emit(list(self._chosen[:2]))

    def move_chosen(self, folder: str) -> None:
        board, paths, origin = self._desk.board, self._chosen, self._folder

        def moved(moves: Moves) -> None:
            def undo() -> None:
                board.remove(text)
                self._run(lambda: housekeeping.move(self._desk, list(moves.values()), origin))

            what = next(iter(moves)).name if len(moves) == 1 else counted(len(moves), "scan")
            board.tell(text := f"Moved {what} to “{FOLDERS[folder]}”.", Undo=undo)

        if paths and folder != origin:
            self._run(lambda: housekeeping.move(self._desk, paths, folder), moved)

    def _resume(self) -> None:
        self._desk.resume(self._chosen[0])
        self.open_requested.emit([])

    def _begin_edit(self) -> None:
        assert self._summary
        self.sample.setText(self._summary.sample)
        self.notes.setPlainText(self._summary.notes)
        self._stack.setCurrentIndex(1)
        self.sample.selectAll()
        self.sample.setFocus()

    def _end_edit(self) -> None:
        self._stack.setCurrentIndex(0)

    def _save(self) -> None:
        texts = self.sample.text().strip(), self.notes.toPlainText().strip()
        self._run(partial(housekeeping.edit, self._desk, self._chosen[0], *texts), lambda _: self._end_edit())

    def _run(self, work: Callable[[], Moves], then: Callable[[Moves], object] = lambda _: None) -> None:
        def done(moves: Moves) -> None:
            if moves:
                then(moves)
                self.changed.emit(moves)

        self._working.run(work, done, self._desk.board.complain)
