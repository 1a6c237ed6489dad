"""Past scans, as thumbnails."""

import time
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QKeySequence, QPainter, QShortcut
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from maskraster.app.common.file_names import BIN, CALIBRATIONS
from maskraster.app.common.formatting import one_line
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.housekeeping import FOLDERS, Moves
from maskraster.app.desk.library import Library
from maskraster.app.desk.prompts import counted
from maskraster.app.gui.background import Background
from maskraster.app.gui.colour_maps import colour_table, coloured
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.scan_card import ScanCard
from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import (
    GAP,
    MARGIN,
    Card,
    Choice,
    Entry,
    Index,
    OneLine,
    button,
    holder,
    label,
    row,
    stack,
)

if TYPE_CHECKING:
    from maskraster.app.gui.series_view import SeriesView

_CELL, _THUMBNAIL_PX, _LINE_PX = QSize(162, 222), 138, 15
_LOOK_EVERY_S = 2.0
_TOP = QModelIndex()
_EMPTY = {
    "": "Scans appear here once they are taken.",
    CALIBRATIONS: "The scans that the Calibrate page takes appear here.",
    BIN: "The bin is empty.",
}


class _Paths(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.paths: list[Path] = []

    def rowCount(self, parent: Index = _TOP) -> int:
        return len(self.paths)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self.paths[index.row()].stem if role == Qt.ItemDataRole.DisplayRole else None


class _Thumbnails(QStyledItemDelegate):
    def __init__(self, page: LibraryPage, desk: Desk) -> None:
        super().__init__(page)
        self._library, self._model, self._desk = page.library, page.model, desk

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return _CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        path, cell = self._model.paths[index.row()], option.rect
        summary = self._library.summaries.get(path)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell.adjusted(2, 2, -2, -2), theme.colour("accent_wash"))
        frame = QRect(cell.left() + MARGIN, cell.top() + MARGIN, _THUMBNAIL_PX, _THUMBNAIL_PX)
        if summary and summary.thumbnail is not None:
            image = coloured(summary.thumbnail, summary.levels, colour_table(self._desk.settings.colour_map))
            fitted = QRect(frame.topLeft(), image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
            fitted.moveCenter(frame.center())
            painter.drawImage(fitted, image)
        else:
            painter.fillRect(frame, theme.colour("hover"))
        font = QFont(option.font)
        lines = (
            [one_line(summary.sample, 80) or "Unnamed sample", *summary.caption.splitlines()]
            if summary
            else [path.stem]
        )
        for number, line in enumerate(lines):
            font.setPixelSize(11 if number else 12)
            font.setBold(not number)
            painter.setFont(font)
            painter.setPen(theme.colour("muted" if number else "text"))
            shown = QFontMetrics(font).elidedText(line, Qt.TextElideMode.ElideRight, _THUMBNAIL_PX + GAP)
            painter.drawText(frame.left(), frame.bottom() + (number + 1) * _LINE_PX - (not number), shown)


class LibraryPage(QWidget):
    open_requested = Signal(list)
    """A path to show, or two to compare."""
    changed = Signal(object)
    """The `Moves` of scans that were edited or moved."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self.library, self.model = desk, Library(), _Paths(self)
        self.view = QListView(uniformItemSizes=True, isWrapping=True, flow=QListView.Flow.LeftToRight)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setModel(self.model)
        self.view.setItemDelegate(_Thumbnails(self, desk))
        self._empty = label(role="muted", alignment=Qt.AlignmentFlag.AlignCenter)
        self._stack = stack(self._empty, self.view)
        self.where, self.search = OneLine(role="muted"), Entry("Search samples and notes")
        self.search.setFixedWidth(220)
        self.folder, self.card = Choice(FOLDERS), ScanCard(desk)
        self.folder.setFixedWidth(150)
        browse = button("Open a file…", self._browse, tip="A scan from elsewhere, or another program's readings")
        top = row(label("Library", "title"), self.folder, (self.where, 1), row(self.search, browse), gap=MARGIN)
        self._pages = stack(holder(row(Card("", top, self._stack), self.card, gap=MARGIN)))
        self.setLayout(row(self._pages))
        self.series: SeriesView | None = None
        self._importing = Background(self)
        self._looking, self._next_look = Background(self), 0.0
        self._renamed: Moves = {}
        self.search.textChanged.connect(self._show)
        self.folder.currentIndexChanged.connect(self._look)
        self.view.selectionModel().selectionChanged.connect(self._show_choice)
        self.view.activated.connect(self.card.open_chosen)
        self.card.open_requested.connect(self.open_requested)
        self.card.changed.connect(self._follow)
        for key, action in (("F2", self.card.edit.click), ("Del", lambda: self.card.move_chosen(BIN))):
            QShortcut(QKeySequence(key), self.view, action, context=Qt.ShortcutContext.WidgetShortcut)
        self._show_choice()

    @property
    def chosen(self) -> list[Path]:
        return [self.model.paths[index.row()] for index in self.view.selectionModel().selectedIndexes()]

    @property
    def _folder(self) -> Path:
        return self._desk.settings.scan_folder / self.folder.value

    def show_series(self, path: Path) -> None:
        def show(make: Any) -> None:
            if not self.series:
                self.series = made = make(self._desk)
                self._pages.addWidget(made)
                made.closed.connect(lambda: self._pages.setCurrentIndex(0))
                made.open_requested.connect(self.open_requested)
            self.series.show_series(path)
            self._pages.setCurrentWidget(self.series)

        view = "maskraster.app.gui.series_view:SeriesView"
        self._importing.run(lambda: resolve_name(view), show, self._desk.board.complain)

    def refresh(self) -> None:
        if self.series and self._pages.currentWidget() is self.series:
            self.series.refresh()
            return
        self.card.resume.setEnabled(not self._desk.busy)
        if not self._looking.busy and (self.library.behind or time.monotonic() >= self._next_look):
            self._look()

    def _look(self) -> None:
        desk, self._next_look = self._desk, time.monotonic() + _LOOK_EVERY_S
        folder, running = self._folder, desk.job.path if desk.job and desk.runner.scanning else None
        running = desk.series or running
        self._looking.cancel()
        self._looking.run(lambda: self.library.catch_up(folder, running), lambda _: self._show(), self._fail)

    def _follow(self, moves: Moves) -> None:
        self._renamed = moves
        self.changed.emit(moves)
        self._look()

    def _show(self) -> None:
        paths = self.library.matching(self.search.text())
        if paths != self.model.paths:
            chosen = {*self.chosen, *(self._renamed.get(path) for path in self.chosen)}
            self.model.beginResetModel()
            self.model.paths = paths
            self.model.endResetModel()
            selection = self.view.selectionModel()
            with QSignalBlocker(selection):
                for number in (number for number, path in enumerate(paths) if path in chosen):
                    selection.select(self.model.index(number), selection.SelectionFlag.Select)
        self.where.setText(f"{counted(len(paths), 'scan')} in {self._folder}")
        self._empty.setText("No scan matches." if self.search.text() else _EMPTY[self.folder.value])
        self._stack.setCurrentIndex(bool(paths))
        self._show_choice()
        self.view.viewport().update()

    def _fail(self, reason: str) -> None:
        self._empty.setText(one_line(reason, 120))
        self._stack.setCurrentWidget(self._empty)

    def _show_choice(self) -> None:
        chosen = self.chosen
        self.card.show_choice(self.folder.value, chosen, self.library.summaries.get(chosen[-1]) if chosen else None)

    def _browse(self) -> None:
        from maskraster.app.datasets.loading import DATASET_SUFFIXES

        kinds = {"Scans and readings": DATASET_SUFFIXES}
        choose_file(self, "Open", self._desk.settings.scan_folder, kinds, lambda path: self.open_requested.emit([path]))
