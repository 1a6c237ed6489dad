"""What a scan says in words: its details and its log."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QFrame, QTextEdit

from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import GAP

_LONGEST = 4000


class Records(QTextEdit):
    """Texts under their captions, which can be selected and copied. They are inserted as text, never as markup."""

    def __init__(self, empty: str) -> None:
        super().__init__(readOnly=True, placeholderText=empty, undoRedoEnabled=False)
        self._pairs: Sequence[Sequence[str]] = ()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setViewportMargins(0, GAP, 0, 0)
        self.document().setDocumentMargin(0)
        theme.changed.connect(self._write)

    def show_pairs(self, pairs: Sequence[Sequence[str]]) -> None:
        """A third item gives the caption's colour, as a role of the theme."""
        if pairs != self._pairs:
            self._pairs = pairs
            self._write()

    def _write(self) -> None:
        position = self.verticalScrollBar().value()
        caption, spaced = QTextCharFormat(), QTextBlockFormat()
        caption.setProperty(QTextFormat.Property.FontPixelSize, 11)
        spaced.setTopMargin(GAP)
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for index, (name, text, *role) in enumerate(self._pairs):
            if index:
                cursor.insertBlock(spaced)
            caption.setForeground(theme.colour(role[0] if role else "muted"))
            cursor.insertText(name, caption)
            cursor.insertBlock(QTextBlockFormat())
            cursor.insertText(text[:_LONGEST], QTextCharFormat())
        cursor.endEditBlock()
        self.verticalScrollBar().setValue(position)
