"""One table of a rig file as a form. What the rig leaves at its default is folded away."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFormLayout, QLayout, QWidget

from maskraster.app.desk.rig.fields import Field
from maskraster.app.gui.background import BREATH_MS
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.widgets import GAP, Choice, Entry, Fold, button, column, form, label, row, with_tip

CAPTION_PX = 138


def captioned(text: str) -> QWidget:
    caption = label(text, "muted")
    caption.setFixedWidth(CAPTION_PX)
    return caption


class TableForm(QWidget):
    def __init__(
        self,
        fields: list[Field],
        values: Mapping[str, Any],
        usual: Collection[str],
        change: Callable[[str, Any], None],
        addresses: Mapping[str, str],
    ) -> None:
        super().__init__()
        self._values, self._change, self._addresses = values, change, addresses
        self.editors: dict[str, list[Any]] = {}
        self._open, self._folded = form({}), form({})
        self._waiting = [(self._open, field) for field in fields if field.required or field.name in usual]
        self._rare = [(self._folded, field) for field in fields if not field.required and field.name not in usual]
        self.more = Fold("More", self._folded)
        self.setLayout(column(self._open, self.more, gap=GAP // 2))
        self.more.setVisible(bool(self._rare))
        self.more.toggle.toggled.connect(self._unfold)
        QTimer.singleShot(BREATH_MS, self, self._add_next)

    def offer_addresses(self, addresses: Mapping[str, str]) -> None:
        self._addresses = addresses
        for name, (editor, *_) in self.editors.items():
            if name.endswith("address"):
                editor.offer(addresses)
                editor.select(self._values.get(name, ""))

    def _unfold(self) -> None:
        self._waiting, self._rare = self._waiting + self._rare, []
        self._add_next()

    def _add_next(self) -> None:
        """A row for each turn of the event loop, which thirty rows at once would hold up."""
        if self._waiting:
            rows: QFormLayout
            rows, field = self._waiting.pop(0)
            rows.addRow(with_tip(captioned(field.caption), field.tip), self._editor(field))
            QTimer.singleShot(BREATH_MS, self, self._add_next)

    def _editor(self, field: Field) -> QLayout:
        value, editors = self._values.get(field.name), list[Any]()
        if field.name.endswith("address"):
            editors = [choice := Choice(self._addresses, editable=True)]
            choice.select(value or "")
            choice.editTextChanged.connect(lambda: self._change(field.name, field.parsed(choice.value)))
        elif field.kind == "choice":
            choice = Choice({None: field.if_left_out, **field.options} if field.default is None else field.options)
            editors = [choice]
            choice.select(field.default if value is None else value)
            choice.activated.connect(lambda: self._change(field.name, choice.value))
        else:
            values, defaults = (
                (part or (None, None)) if field.kind == "pair" else (part,) for part in (value, field.default)
            )
            for index, (own, default) in enumerate(zip(values, defaults, strict=True)):
                entry = Entry(field.text(default) or ("XY"[index] if field.kind == "pair" else "Not set"))
                editors.append(entry)
                entry.setText(field.text(own))
                entry.setCursorPosition(0)
                entry.textChanged.connect(partial(self._typed, field))
        for editor in editors:
            with_tip(editor, field.tip).setAccessibleName(field.caption)
        self.editors[field.name] = editors
        if field.name != "file":
            return row(*editors, gap=GAP // 2)
        kinds = {"Plates": (".csv",)}
        browse = button(
            "…", lambda: choose_file(self, "Plate", Path.cwd(), kinds, lambda path: editors[0].setText(str(path)))
        )
        return row(*editors, browse, gap=GAP // 2)

    def _typed(self, field: Field, _: str) -> None:
        parts = [field.parsed(editor.text()) for editor in self.editors[field.name]]
        self._change(field.name, parts if field.kind == "pair" and parts != [None, None] else parts[0])
