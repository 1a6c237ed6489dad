"""Settings that belong to the operator, and to no rig or scan."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from maskraster.app.common.file_names import made_folder
from maskraster.app.desk.desk import Desk
from maskraster.app.export.provenance import software
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.halt_key import HALT_KEY_NAME
from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import (
    MARGIN,
    STRETCH,
    Card,
    Choice,
    Entry,
    Scrolling,
    button,
    column,
    form,
    holder,
    label,
    row,
)

_WIDTH = 760
_NOTIFY = (
    "It runs when a scan ends or waits on a fault, with MASKRASTER_EVENT, MASKRASTER_FILE and MASKRASTER_MESSAGE "
    "in its environment. Disk space is checked before each scan, and the computer is kept awake during one."
)


class SettingsPage(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._working, settings = desk, Background(self), desk.settings
        self.folder, self.notify = Entry(), Entry("None")
        self.folder.setText(str(settings.scan_folder))
        self.notify.setText(settings.notify)
        self.theme = Choice({"system": "As the desktop", "light": "Light", "dark": "Dark"})
        self.theme.select(settings.theme)
        self.theme.setFixedWidth(180)
        self.traffic = QCheckBox("Log every exchange with the instruments")
        browse = button(
            "Choose…", lambda: choose_file(self, "Folder for scans", desk.settings.scan_folder, None, self._use_folder)
        )
        naming = "Scans are saved here as they run, named by date, running number and sample."
        keys = f"F5 starts a scan, and {HALT_KEY_NAME} halts the stage. The wheel zooms; a double click undoes it."
        support = f"The log is {desk.traffic_path}. This is {software()}."
        cards = column(
            Card("Files", form({"Folder": row(self.folder, browse)}), label(naming, "muted", wrap=True)),
            Card("Overnight", form({"Command": self.notify}), label(_NOTIFY, "muted", wrap=True)),
            Card("Look and keys", form({"Theme": self.theme}), label(keys, "muted", wrap=True)),
            Card("Support", self.traffic, label(support, "muted", wrap=True)),
            STRETCH,
            gap=MARGIN,
        )
        sheet = holder(cards)
        sheet.setFixedWidth(_WIDTH)
        self.setLayout(column(Scrolling(row(STRETCH, sheet, STRETCH))))
        self.folder.editingFinished.connect(self._folder_typed)
        self.notify.editingFinished.connect(lambda: desk.remember(notify=self.notify.text().strip()))
        self.theme.activated.connect(self._pick_theme)
        self.traffic.clicked.connect(desk.log_traffic)

    def refresh(self) -> None:
        self.traffic.setChecked(self._desk.settings.traffic_log)

    def _folder_typed(self) -> None:
        if self.folder.isModified():
            self._use_folder(Path(text) if (text := self.folder.text().strip()) else None)

    def _use_folder(self, folder: Path | None) -> None:
        def show(problem: str | None) -> None:
            self.folder.setText(str(self._desk.settings.scan_folder))
            if problem:
                self._desk.board.complain(problem)

        self.folder.setModified(False)
        self._working.run(
            lambda: self._desk.remember(folder=folder and str(made_folder(folder.expanduser().absolute()))), show, show
        )

    def _pick_theme(self) -> None:
        self._desk.remember(theme=self.theme.value)
        theme.choose(self.theme.value)
