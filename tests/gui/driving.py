"""Works the console as an operator does: by what its controls say."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLabel, QLineEdit, QTextEdit
from pytestqt.exceptions import TimeoutError

PATIENCE_MS = 90_000


def buttons(parent, text):
    return [b for b in parent.findChildren(QAbstractButton) if b.isVisible() and b.isEnabled() and text in b.text()]


def texts(parent):
    labels = [label.text() for label in parent.findChildren(QLabel) if label.isVisible()]
    return "\n".join(labels + [page.toPlainText() for page in parent.findChildren(QTextEdit) if page.isVisible()])


def field(operator, page, table, name, index=0):
    operator.wait(
        lambda: table in page.editor.forms and name in page.editor.forms[table].editors and not page.editor.busy
    )
    return page.editor.forms[table].editors[name][index]


class Operator:
    def __init__(self, qtbot, console):
        self.qtbot, self.console, self.desk = qtbot, console, console.desk
        self.page = console.scan_page
        self.form, self.viewer, self.side = self.page.next_scan.form, self.page.viewer, self.page.side

    def wait(self, condition):
        try:
            self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)
        except TimeoutError:
            pytest.fail(f"It never happened. The console says: {texts(self.console).splitlines()}")

    def press(self, text, parent=None):
        """Waits for an enabled button with these words, and prefers one that has no others."""
        self.wait(lambda: buttons(parent or self.console, text))
        found = min(buttons(parent or self.console, text), key=lambda button: len(button.text()))
        QTest.mouseClick(found, Qt.MouseButton.LeftButton, pos=_mark(found))

    def see(self, text):
        self.wait(lambda: text in texts(self.console))

    def type(self, field, text):
        field = field if isinstance(field, QLineEdit) else field.lineEdit()
        field.selectAll()
        field.insert(text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def pick(self, choice, caption):
        self.wait(lambda: choice.findText(caption) >= 0)
        choice.setCurrentIndex(choice.findText(caption))
        choice.activated.emit(choice.currentIndex())

    def choose_file(self, path):
        self.wait(lambda: [dialog for dialog in self.console.findChildren(QFileDialog) if dialog.isVisible()])
        (dialog,) = [dialog for dialog in self.console.findChildren(QFileDialog) if dialog.isVisible()]
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def turn_to(self, name):
        self.console.open_page(name)
        self.wait(lambda: name in self.console.pages and self.console.pages[name].isVisible())
        return self.console.pages[name]

    def quit(self):
        self.console.close_anyway()
        self.wait(lambda: not self.console.isVisible())
        self.desk.close()

    def start(self, readings=None, speed="max", caption="Start"):
        """Returns the job."""
        before = self.desk.job
        if readings:
            self.type(self.form.readings, readings)
        self.desk.set_up(speed=speed)
        self.press(caption, self.console.footer)
        self.wait(lambda: self.desk.job is not before)
        return self.desk.job

    def scan(self, readings=None):
        job = self.start(readings)
        self.wait_for_the_end()
        return job

    def wait_for_the_end(self):
        self.wait(lambda: not self.desk.busy)
        self.wait(lambda: self.page.viewed.subject is None or (self.viewer.replay.isVisible() and self.page.up_to_date))
        self.wait(lambda: self.page.viewed.subject is None or self.page.viewed.subject.path == self.desk.job.path)


def _mark(button):
    """A check box takes clicks on its box and words only."""
    point = button.rect().center()
    point.setX(8)
    return point
