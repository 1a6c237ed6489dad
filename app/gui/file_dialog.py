"""Asks for a file or a folder."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget


def choose_file(
    parent: QWidget,
    title: str,
    start: Path,
    kinds: Mapping[str, Iterable[str]] | None,
    chosen: Callable[[Path], object],
    save: bool = False,
) -> QFileDialog:
    """`kinds` maps a name to its suffixes; None asks for a folder. Neither modal nor native, so Halt stays in reach."""
    dialog = QFileDialog(parent, options=QFileDialog.Option.DontUseNativeDialog)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setViewMode(QFileDialog.ViewMode.List)
    dialog.setDirectory(str(start.parent if save else start))
    if kinds is None:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    else:
        dialog.setNameFilters([f"{name} ({' '.join(f'*{end}' for end in ends)})" for name, ends in kinds.items()])
        dialog.setFileMode(QFileDialog.FileMode.AnyFile if save else QFileDialog.FileMode.ExistingFile)
    if save:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(start.suffix[1:])
        dialog.selectFile(start.stem)
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.rpartition("*")[2].rstrip(")")))
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.show()
    return dialog
