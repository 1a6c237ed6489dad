"""Writes what the console shows to a file of the operator's choice."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu, QPushButton

from maskraster.app.common.access import refuse_to_overwrite
from maskraster.app.common.file_names import file_stem
from maskraster.app.desk.desk import Desk
from maskraster.app.export.formats import CURVE_SUFFIXES, EXPORTS, IN_PLACE, Export, export
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file

if TYPE_CHECKING:
    from maskraster.app.export.graphs import Curves
    from maskraster.app.imaging.picture import Picture

Shown = tuple["Picture", Path, tuple[float, float] | None]
"""The picture, its file and the levels."""


class ExportButton(QPushButton):
    def __init__(self, desk: Desk, shown: Callable[[], Shown], curves: Callable[[], Mapping[str, Curves]]) -> None:
        super().__init__("Export  ▾")
        self._desk, self._shown, self._curves = desk, shown, curves
        self.has_zooms = False
        self.kinds = QMenu(self)
        self.setMenu(self.kinds)
        self.kinds.aboutToShow.connect(self._offer)

    def _offer(self) -> None:
        from maskraster.app.export.graphs import save_curves

        self.kinds.clear()
        picture, source, levels = self._shown()
        for kind in [kind for kind in EXPORTS if kind.suits(picture)] + [IN_PLACE] * self.has_zooms:
            self._add(
                kind,
                source,
                partial(export, kind, picture, source, colour_map=self._desk.settings.colour_map, levels=levels),
            )
        self.kinds.addSeparator()
        for title, curves in self._curves().items():
            self._add(
                Export(title, CURVE_SUFFIXES, f"_{file_stem(title).lower()}"), source, partial(save_curves, curves)
            )

    def _add(self, kind: Export, source: Path, save: Callable[[Path], None]) -> None:
        formats: dict[str, tuple[str]] = {end[1:].upper(): (end,) for end in kind.suffixes}
        write = partial(self._write, source, save)
        self.kinds.addAction(f"{kind.title}…\t{', '.join(formats)}").triggered.connect(
            lambda: choose_file(self, f"Export: {kind.title}", kind.suggestion(source), formats, write, save=True)
        )

    def _write(self, source: Path, save: Callable[[Path], None], path: Path) -> None:
        # One worker each, since a later export must not displace an earlier one.
        worker, board = Background(self), self._desk.board

        def work() -> None:
            refuse_to_overwrite(path, source)
            save(path)

        def ended(say: Callable[[str], None], text: str) -> None:
            say(text)
            worker.deleteLater()

        worker.run(work, lambda _: ended(board.mention, f"Saved {path}."), lambda reason: ended(board.complain, reason))
