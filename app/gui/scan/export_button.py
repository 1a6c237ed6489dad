"""Writes what the console shows to a file of the operator's choice."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu, QPushButton

from maskraster.app.desk.desk import Desk
from maskraster.app.export.formats import EXPORTS, Export, export
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

Shown = tuple["Picture", Path, tuple[float, float] | None]
"""The picture, its file and the levels."""


class ExportButton(QPushButton):
    def __init__(self, desk: Desk, shown: Callable[[], Shown]) -> None:
        super().__init__("Export  ▾")
        self._desk, self._shown = desk, shown
        self.kinds = QMenu(self)
        self.setMenu(self.kinds)
        self.kinds.aboutToShow.connect(self._offer)
        self.kinds.triggered.connect(lambda action: self._ask(EXPORTS[action.data()]))

    def _offer(self) -> None:
        self.kinds.clear()
        for index, kind in enumerate(EXPORTS):
            if kind.suits(self._shown()[0]):
                formats = ", ".join(end[1:].upper() for end in kind.suffixes)
                self.kinds.addAction(f"{kind.title}…\t{formats}").setData(index)

    def _ask(self, kind: Export) -> None:
        shown = self._shown()
        formats = {end[1:].upper(): (end,) for end in kind.suffixes}
        write = partial(self._write, kind, shown)
        choose_file(self, f"Export: {kind.title}", kind.suggestion(shown[1]), formats, write, save=True)

    def _write(self, kind: Export, shown: Shown, path: Path) -> None:
        (picture, source, levels), desk = shown, self._desk
        # One worker each, since a later export must not displace an earlier one.
        worker = Background(self)

        def ended(say: Callable[[str], None], text: str) -> None:
            say(text)
            worker.deleteLater()

        worker.run(
            lambda: export(kind, picture, source, path, desk.settings.colour_map, levels),
            lambda _: ended(desk.board.mention, f"Saved {path}."),
            lambda reason: ended(desk.board.complain, reason),
        )
