"""The queue of scans."""

import html
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QHeaderView, QSpinBox, QTreeView, QWidget

from maskraster.app.common.formatting import duration, one_line
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import counted
from maskraster.app.desk.queue.entries import MAX_REPEATS, Entry
from maskraster.app.desk.queue.outlook import Outlook, outlook
from maskraster.app.desk.scan.recipes import in_short
from maskraster.app.gui.background import Background
from maskraster.app.gui.widgets import (
    MARGIN,
    STRETCH,
    Card,
    Index,
    Remarks,
    button,
    column,
    form,
    holder,
    label,
    row,
    stack,
    with_role,
)

_COLUMNS = {"Sample": 170, "Recipe": 0, "Notes": 240, "Rig": 300, "Done": 80, "Time left": 100, "State": 130}
_TOP = QModelIndex()


class _Table(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.entries: tuple[Entry, ...] = ()
        self.outlook = Outlook()
        self.running: str | None = None

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return list(_COLUMNS)[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = self._cells(self.entries[index.row()])[index.column()]
        return text if role == Qt.ItemDataRole.DisplayRole else text and f"<qt>{html.escape(text)}</qt>"

    def _cells(self, entry: Entry) -> tuple[str, ...]:
        seconds = self.outlook.seconds.get(entry.key)
        waiting = (
            "Interrupted" if entry.begun else "Asks for sample" if entry.ask_first and not entry.done else "Waiting"
        )
        state = "Cannot run" if entry.key in self.outlook.problems else waiting
        return (
            one_line(entry.recipe.sample, 200) or "Unnamed sample",
            in_short(entry.recipe),
            one_line(entry.recipe.notes, 1000),
            self.outlook.rigs.get(entry.key, ""),
            f"{min(entry.done, entry.repeats)} of {entry.repeats}",
            duration(round(seconds)) if seconds else "",
            "Running" if entry.key == self.running else state if entry.left else "Done",
        )


class QueuePage(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, queue = desk, desk.queue
        self.table = _Table(self)
        self.view = with_role(QTreeView(rootIsDecorated=False, uniformRowHeights=True), "table")
        self.view.setModel(self.table)
        self.view.header().setStretchLastSection(False)
        for index, width in enumerate(_COLUMNS.values()):
            self.view.header().resizeSection(index, width)
        self.view.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        empty = label("The queue is empty.\nSet a scan up on the Scan page and press “Add to the queue”.", "muted")
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = stack(empty, self.view)
        self.total, self.problem = label(role="muted"), Remarks(2, Qt.AlignmentFlag.AlignBottom)
        self.last_one = QCheckBox("Hold after this scan")
        self.clear = button("Clear finished", queue.clear_finished)
        self.repeats = QSpinBox(minimum=1, maximum=MAX_REPEATS)
        self.repeats.setKeyboardTracking(False)
        self.repeats.setFixedWidth(64)
        self.ask_first = QCheckBox("Ask for the sample first")
        self.up = button("Up", lambda: queue.move(self._key, -1))
        self.down = button("Down", lambda: queue.move(self._key, 1))
        self.skip = button("Skip one", lambda: queue.count_one(self._key), tip="Count the next repeat as done")
        self.remove = button("Remove", lambda: queue.remove(self._key), tip="Its scan files stay")
        buttons = self.up, self.down, self.skip, self.remove
        self._editing = holder(row(form({"Repeats": self.repeats}), self.ask_first, STRETCH, *buttons, gap=MARGIN))
        top = row(label("Queue", "title"), self.total, STRETCH, self.last_one, self.clear, gap=MARGIN)
        self.setLayout(column(Card("", top, (self._stack, 1), self.problem, self._editing)))
        self._key, self._planning = "", Background(self)
        self._basis: object = None
        self.view.selectionModel().currentRowChanged.connect(self._pick)
        self.repeats.valueChanged.connect(lambda repeats: queue.edit(self._key, repeats=repeats))
        self.ask_first.clicked.connect(lambda wanted: queue.edit(self._key, ask_first=wanted))
        self.last_one.clicked.connect(self._hold_after)

    def refresh(self) -> None:
        entries, run, table = self._desk.queue.entries, self._desk.queue_run, self.table
        running = run.entry.key if run and run.entry else None
        basis = self._desk.saved_rig, self._desk.settings.seen
        if entries is not table.entries or running != table.running or basis != self._basis:
            table.running, self._basis = running, basis
            self._show_entries(entries)
        self._stack.setCurrentIndex(bool(entries))
        self.last_one.setVisible(run is not None)
        self.last_one.setChecked(bool(run and run.last_one))
        self.clear.setEnabled(any(not entry.left for entry in entries))

    def _show_entries(self, entries: tuple[Entry, ...]) -> None:
        table, keys, seen = self.table, [entry.key for entry in entries], self._desk.settings.seen
        chosen = (
            keys.index(self._key) if self._key in keys else min(max(self.view.currentIndex().row(), 0), len(keys) - 1)
        )
        if keys == [entry.key for entry in table.entries]:
            table.entries = entries
        else:
            table.beginResetModel()
            table.entries = entries
            table.endResetModel()
            self.view.setCurrentIndex(table.index(chosen, 0))
        self._pick(self.view.currentIndex())
        self._planning.run(lambda: outlook(entries, seen), self._show_outlook, self._desk.board.complain)
        self.view.viewport().update()

    def _show_outlook(self, found: Outlook) -> None:
        self.table.outlook, left = found, self._desk.queue.left
        bench_time = duration(round(sum(found.seconds.values())))
        self.total.setText(f"{counted(left, 'scan')} left, about {bench_time} on the bench" if left else "")
        problem = one_line(next(iter(found.problems.values()), ""), 400)
        self.problem.say(problem or found.caveat, "danger" if problem else "muted")
        self.view.viewport().update()

    def _pick(self, index: QModelIndex) -> None:
        entry = self.table.entries[index.row()] if index.isValid() else None
        self._key = entry.key if entry else ""
        self._editing.setEnabled(entry is not None)
        if entry:
            with QSignalBlocker(self.repeats):
                self.repeats.setValue(entry.repeats)
            self.ask_first.setChecked(entry.ask_first)
            self.up.setEnabled(index.row() > 0)
            self.down.setEnabled(index.row() < len(self.table.entries) - 1)
            self.skip.setEnabled(entry.left > 0 and entry.key != self.table.running)
            self.remove.setEnabled(entry.key != self.table.running)

    def _hold_after(self, wanted: bool) -> None:
        if run := self._desk.queue_run:
            run.last_one = wanted
