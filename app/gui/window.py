"""The console's window: pages between a header and a footer, all refreshed from one timer."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.notices import Notice
from maskraster.app.desk.prompts import Prompts
from maskraster.app.files.series import is_series
from maskraster.app.gui.background import BREATH_MS, Background
from maskraster.app.gui.banners import Banners
from maskraster.app.gui.bars import Footer, Header
from maskraster.app.gui.halt_key import HaltKey
from maskraster.app.gui.scan.page import ScanPage
from maskraster.app.gui.tab_order import chain_as_laid_out
from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import MARGIN, column, stack

_REFRESH_MS = 80
_SIZE = (1366, 700)
_PAGES = {
    "Scan": "scan.page:ScanPage",
    "Queue": "queue_page:QueuePage",
    "Library": "library_page:LibraryPage",
    "Rig": "rig.page:RigPage",
    "Calibrate": "calibration.page:CalibrationPage",
    "Settings": "settings_page:SettingsPage",
}
_NEEDED_SOON = ("maskraster.app.acquisition.job", "maskraster.app.export.provenance")


class Console(QWidget):
    """A page is made, from the desk, when it is first opened. While it shows, its `refresh` is called."""

    def __init__(self, desk: Desk) -> None:
        theme.choose(desk.settings.theme)
        super().__init__()
        self.desk, self._prompts = desk, Prompts(desk)
        self.header, self.footer, self.banners = Header(desk, _PAGES), Footer(desk, self._start), Banners()
        self.scan_page = ScanPage(desk)
        theme.dress(self.header, self.banners, self.scan_page, self.footer)
        self.pages: dict[str, Any] = {"Scan": self.scan_page}
        self._stack = stack(self.scan_page)
        self._stack.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN)
        self.setLayout(column(self.header, self.banners, (self._stack, 1), self.footer, gap=0))
        self.setWindowTitle("maskraster")
        if not self.restoreGeometry(QByteArray.fromBase64(desk.settings.layout.get("window", "").encode())):
            self.resize(*_SIZE)
        self._asks_to_close = self._closing = False
        self._importing, self._preparing = Background(self), Background(self)
        HaltKey(self, desk.halt)
        self.header.pages.currentChanged.connect(lambda index: self._turn_to(list(_PAGES)[index]))
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()
        self.refresh()
        self.footer.start.setFocus(Qt.FocusReason.OtherFocusReason)
        QTimer.singleShot(_REFRESH_MS, self, self._prepare)

    def open_page(self, name: str) -> None:
        self.header.pages.setCurrentIndex(list(_PAGES).index(name))

    def refresh(self) -> None:
        desk, page = self.desk, self._stack.currentWidget()
        if self._closing and desk.runner.at_rest:
            self.close()
            return
        self._asks_to_close &= desk.busy
        self.header.refresh()
        closing = [self._closing_notice()] if self._asks_to_close else []
        self.banners.show_notices([*self._prompts.current(), *closing], self._prompts.rig_status())
        self.scan_page.keep_up()
        if (series := desk.series_to_show) and (library := self.pages.get("Library")):
            desk.series_to_show = None
            library.show_series(series)
        if series:
            self.open_page("Library")
        page.refresh()  # type: ignore[union-attr]
        on_queue = page is self.pages.get("Queue")
        can_start = bool(desk.queue.next()) if on_queue else page is self.scan_page
        self.footer.refresh("Run queue" if on_queue else "Start", can_start, self.scan_page.review)

    def close_anyway(self) -> None:
        """The window goes once the rig is at rest and the scan's file is closed."""
        self._closing, self._asks_to_close = True, False
        self.desk.wind_up()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        chain_as_laid_out(self)  # at each key, since pages and forms come and go
        return super().focusNextPrevChild(forwards)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.desk.runner.at_rest:
            event.ignore()
            if not self.desk.busy:
                self.close_anyway()
            self._asks_to_close = not self._closing
            return
        self._timer.stop()
        layout = self.scan_page.layout_state() | {"window": self.saveGeometry().toBase64().toStdString()}
        self.desk.remember(layout=layout)

    def _closing_notice(self) -> Notice:
        def stay() -> None:
            self._asks_to_close = False

        text = "A scan is running. Stop it and close? Its readings are saved, and it can be resumed."
        return Notice("question", text, {"Keep scanning": stay, "Stop and close": self.close_anyway}, holds_up=True)

    def _start(self) -> None:
        if self._stack.currentWidget() is self.scan_page:
            self.scan_page.start()
        else:
            self.desk.run_queue()
        self.refresh()

    def _prepare(self) -> None:
        def work() -> None:
            for module in _NEEDED_SOON:
                import_module(module)
            self._prompts.offer_interrupted()

        self._preparing.run(work, lambda _: None, self.desk.board.complain)

    def _turn_to(self, name: str) -> None:
        self._importing.cancel()
        if name in self.pages:
            # Qt would hand the keys to the page's first field, where a stray one overwrites a setting.
            self.header.pages.setFocus()
            self._stack.setCurrentWidget(self.pages[name])
            self.refresh()
        else:
            self._importing.run(
                lambda: resolve_name(f"maskraster.app.gui.{_PAGES[name]}"),
                lambda make: self._add_page(name, make),
                self.desk.board.complain,
            )

    def _add_page(self, name: str, make: Callable[[Desk], Any]) -> None:
        page = self.pages[name] = make(self.desk)
        if name == "Library":
            page.open_requested.connect(self.open_files)
            page.changed.connect(self.scan_page.follow_files)
        # Styling and the first painting each get a turn of the event loop to themselves.
        QTimer.singleShot(BREATH_MS, self, lambda: self._show_new_page(page))

    def _show_new_page(self, page: QWidget) -> None:
        self._stack.addWidget(page)
        theme.dress(page)
        page.ensurePolished()
        QTimer.singleShot(BREATH_MS, self, lambda: self._turn_to(list(_PAGES)[self.header.pages.currentIndex()]))

    def open_files(self, paths: list[Path]) -> None:
        """One to show, two to compare, or none to turn to the running scan."""
        if series := next(filter(is_series, paths), None):
            self.desk.series_to_show = series
            return
        if paths:
            self.scan_page.open(*paths)
        self.open_page("Scan")
