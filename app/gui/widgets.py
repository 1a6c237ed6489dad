"""The console's building blocks. They show any text as it is, never as markup."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)

GAP = 8
MARGIN = 12
NO_VALUE = "–"
_LONGEST_REMARK = 2000
STRETCH = None
"""Among the parts of a row or column: the space that is left over."""
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | int | None
"""A pair is a part with its share of the spare room, and a number is a space in pixels."""
Margins = tuple[int, int, int, int]
Index = QModelIndex | QPersistentModelIndex


def with_role[W: QWidget](widget: W, role: str) -> W:
    """The role picks the widget's look in theme.qss."""
    if (before := widget.property("role")) != role:
        widget.setProperty("role", role)
        if before is not None:
            widget.style().polish(widget)
    return widget


def with_tip[W: QWidget](widget: W, tip: str) -> W:
    widget.setToolTip(f"<qt>{html.escape(tip)}</qt>" if tip else "")
    return widget


def label(text: str = "", role: str = "", wrap: bool = False, **properties: Any) -> QLabel:
    """Roles: title, heading, muted, caption, figure, meter, good, warning, danger. `properties` are those of Qt."""
    made = QLabel(textFormat=Qt.TextFormat.PlainText, text=text, wordWrap=wrap, **properties)
    if wrap:
        made.setMinimumWidth(40)  # or one long word, such as a path, would widen the window
    return with_role(made, role)


def say(line: QLabel, text: str) -> None:
    """A label with nothing to say takes no room. Where a control would move with it, use `Remarks`."""
    line.setText(text)
    line.setVisible(bool(text))


def button(text: str, action: Callable[[], object] | None = None, role: str = "", tip: str = "") -> QPushButton:
    """The role `primary` marks the one next step."""
    made = QPushButton(text.replace("&", "&&"))
    if action:
        made.clicked.connect(lambda: action())
    return with_tip(with_role(made, role), tip)


def row(*parts: Part, gap: int = GAP, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, gap, margins)


def column(*parts: Part, gap: int = GAP, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, gap, margins)


def form(rows: Mapping[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(GAP - 2)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in rows.items():
        caption = label(name, "muted")
        caption.setMinimumWidth(72)
        if isinstance(field, QWidget):
            field.setAccessibleName(name)
        layout.addRow(caption, field)
    return layout


def holder(layout: QLayout) -> QWidget:
    """A layout as a widget, which can be hidden."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def stack(*pages: QWidget) -> QStackedWidget:
    """One place for several widgets, which shows the first."""
    made = QStackedWidget()
    for page in pages:
        made.addWidget(page)
    return made


class Scrolling(QScrollArea):
    """A layout that scrolls up and down where it does not fit."""

    def __init__(self, layout: QLayout) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(with_role(holder(layout), "sheet"))


class Remarks(Scrolling):
    """A place kept for text that comes and goes. Text that does not fit scrolls, so nothing around it ever moves."""

    def __init__(self, lines: int | None = None, alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignTop) -> None:
        """Without `lines`, it takes the height that its layout gives it."""
        text = label(wrap=True, alignment=alignment, textInteractionFlags=Qt.TextInteractionFlag.TextSelectableByMouse)
        super().__init__(column(text))
        self._label = text
        if lines:
            self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 2)

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().lineSpacing())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    @property
    def text(self) -> str:
        return self._label.text()

    def say(self, text: str, role: str = "") -> None:
        with_role(self._label, role).setText(text[:_LONGEST_REMARK])


class Card(QFrame):
    """A panel. More parts go into `body`."""

    def __init__(self, title: str = "", *parts: Part) -> None:
        super().__init__()
        with_role(self, "card")
        heading = [label(title, "heading")] if title else []
        self.body = column(*heading, *parts, margins=(MARGIN, MARGIN, MARGIN, MARGIN))
        self.setLayout(self.body)


class Fold(QWidget):
    """Settings that are rarely needed. Its title can sum up what is set inside."""

    def __init__(self, title: str, *parts: Part) -> None:
        super().__init__()
        self.title, self._summary = title, ""
        self.toggle = button("", role="fold")
        self.toggle.setCheckable(True)
        self.toggle.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.body = column(*parts, gap=GAP - 2)
        self._inside = holder(self.body)
        self.setLayout(column(self.toggle, self._inside, gap=2))
        self.toggle.toggled.connect(self._show)
        self._show()

    def summarise(self, summary: str) -> None:
        self._summary = summary
        self._show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show()

    def _show(self) -> None:
        unfolded = self.toggle.isChecked()
        summary = f": {self._summary}" if self._summary and not unfolded else ""
        whole = f"{'▾' if unfolded else '▸'}  {self.title}{summary}"
        shown = self.toggle.fontMetrics().elidedText(whole, Qt.TextElideMode.ElideRight, self.width())
        with_tip(self.toggle, "" if shown == whole else self._summary).setText(shown.replace("&", "&&"))
        self._inside.setVisible(unfolded)


class _Hinted(QStyledItemDelegate):
    def __init__(self, parent: QWidget, hints: list[str | None]) -> None:
        super().__init__(parent)
        self._hints = dict(enumerate(hints))

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if hint := self._hints.get(index.row()):
            option.text += f" – {hint}"


class Choice(QComboBox):
    """A drop-down list of values, each with its caption. `activated` tells of the operator's picks alone."""

    def __init__(
        self,
        options: Mapping[Any, str] | Iterable[str] = (),
        editable: bool = False,
        hints: Mapping[str, str] | None = None,
    ) -> None:
        """`hints` stand beside the captions while the list is open."""
        super().__init__()
        self._hints = hints or {}
        self._options: dict[Any, str] = {}
        self._styled = False
        self.setEditable(editable)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setMaxVisibleItems(20)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        if editable:
            self.setCompleter(None)  # type: ignore[arg-type]
        self.offer(options)

    def offer(self, options: Mapping[Any, str] | Iterable[str]) -> None:
        """The value stays, if it is still on offer or was typed."""
        captions = dict(options) if isinstance(options, Mapping) else {option: option for option in options}
        if captions != self._options:
            had_value, value, self._options = bool(self.currentText()), self.value, captions
            with QSignalBlocker(self):
                self.clear()
                self.addItems(list(captions.values()))
                if had_value and (value in captions or self.isEditable()):
                    self.select(value)

    @property
    def value(self) -> Any:
        if self.isEditable():
            return next((key for key, text in self._options.items() if text == self.currentText()), self.currentText())
        return list(self._options)[self.currentIndex()] if self._options else None

    def select(self, value: Any) -> None:
        if value not in self._options and self.isEditable():
            self.setEditText(str(value))
            return
        if value not in self._options:
            self.offer(self._options | {value: str(value)})
        self.setCurrentIndex(list(self._options).index(value))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling past a setting must not change it."""
        event.ignore()

    def showPopup(self) -> None:
        if not self._styled:  # left until now, since a form has many lists that nobody opens
            self._styled = True
            self.setItemDelegate(_Hinted(self, [self._hints.get(value) for value in self._options]))
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 2 * MARGIN)
        super().showPopup()


class Entry(QLineEdit):
    """A typed setting. Its model checks it."""

    def __init__(self, placeholder: str = "", tip: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self.setMinimumWidth(40)
        with_tip(self, tip)

    @property
    def number(self) -> str | None:
        """With a decimal point, whichever mark was typed. None if empty."""
        return self.text().strip().replace(",", ".").replace("−", "-") or None

    def show_value(self, value: object) -> None:
        self.setText("" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value))


class OneLine(QLabel):
    """Text of any length, cut short to the room there is."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        with_role(self, role).setText(text)

    def setText(self, text: str) -> None:
        if (line := " ".join(text[:400].split())) != self.text():
            super().setText(line)
            with_tip(self, line)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


def _filled[B: QBoxLayout](layout: B, parts: Iterable[Part], gap: int, margins: Margins) -> B:
    layout.setContentsMargins(*margins)
    layout.setSpacing(gap)
    for entry in parts:
        part, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if part is STRETCH:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part, stretch)
        else:
            layout.addWidget(part, stretch)
    return layout
