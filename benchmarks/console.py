"""The console: time to its window, each action at the usual size and at ten times it, stalls, and memory over a queue.

python benchmarks/console.py                353 readings
python benchmarks/console.py --tenfold 41   and 3530, on a plate of so many rows (127 has nine times the pixels)
python benchmarks/console.py --queued 200   memory. This and the last take over a minute
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from maskraster.app.export.formats import FIGURE, REPORT, Export, export
from maskraster.app.gui.application import open_console
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.theme import theme
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe

UNTIL_PAINTED = """
import os
from maskraster.app.gui import application
from maskraster.app.cli.main import main

opened = application.open_console
application.open_console = lambda path: (opened(path).grab(), os._exit(0))
main()
"""


def start_up_s() -> float:
    """From the command to a painted window."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", UNTIL_PAINTED], check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


class Session:
    """A timer ticks every millisecond, and the longest gap between two ticks is the stall."""

    def __init__(self) -> None:
        self.console = open_console(None)
        self.console.showNormal()
        self.console.resize(1366, 768)
        self.desk, self.page = self.console.desk, self.console.scan_page
        self.results: dict[str, list[str]] = {}
        self._last, self._stall_s, self._busy_s = (time.perf_counter(), time.process_time()), 0.0, 0.0
        self._ticker = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._ticker.timeout.connect(self._tick)
        self._ticker.start()

    def wait(self, done: Callable[[], object]) -> None:
        loop, timer = QEventLoop(), QTimer(interval=5)
        timer.timeout.connect(lambda: done() and loop.quit())
        timer.start()
        loop.exec()
        timer.stop()

    def time(self, name: str, action: Callable[[], object], done: Callable[[], object] = lambda: True) -> None:
        self._tick()
        self._stall_s = self._busy_s = 0.0
        started = time.perf_counter()
        action()
        self.wait(done)
        took = time.perf_counter() - started
        self.wait(lambda: time.perf_counter() > started + took + 0.15)
        self.results.setdefault(name, []).append(f"{took:8.2f} {1e3 * self._stall_s:6.0f} {1e3 * self._busy_s:5.0f}")

    def _tick(self) -> None:
        before, self._last = self._last, (time.perf_counter(), time.process_time())
        wall_s, cpu_s = (now - then for now, then in zip(self._last, before, strict=True))
        self._stall_s, self._busy_s = max(self._stall_s, wall_s), max(self._busy_s, min(wall_s, cpu_s))

    def at_rest(self) -> bool:
        return not self.desk.busy and self.page.viewer.replay.isVisible() and self.page.up_to_date

    def use_plate(self, rows: int) -> None:
        rig = self.desk.saved_rig
        self.desk.adopt_rig(changed(rig, plate=changed(rig.plate, rows=rows)))

    def work(self, readings: int, speed: float | str) -> None:
        """One scan, and all that an operator does with it."""
        console, desk, page, viewer = self.console, self.desk, self.page, self.page.viewer
        desk.set_up(speed=speed)
        estimated = lambda: page.next_scan.estimate and page.next_scan.estimate.count == readings  # noqa: E731
        self.time("estimate a recipe", lambda: page.next_scan.form.readings.setEditText(str(readings)), estimated)
        before = viewer.picture
        self.time("start, to the first image", page.start, lambda: viewer.picture and viewer.picture is not before)
        self.time("the rest of the scan", lambda: None, self.at_rest)
        assert desk.job and desk.job.status.done == readings, desk.board.notices
        path = desk.job.path
        self.time("replay half the readings", lambda: viewer.replay.slider.setValue(readings // 2), self.at_rest)
        opened = viewer.picture
        self.time(
            "open, to a first image", lambda: page.open(path), lambda: viewer.picture and viewer.picture is not opened
        )
        self.time("... to the final image", lambda: None, self.at_rest)
        self.time("another method (bayes)", lambda: setattr(page.viewed.subject, "method", "bayes"), self.at_rest)
        self.time("show the truth beside it", viewer.canvas.toggles["Truth"].click)
        for index in (1, 2, 3, 0):
            tabs = page.side.tabs
            self.time(f"{tabs.tabText(index)} tab", lambda index=index, tabs=tabs: tabs.setCurrentIndex(index))
        self.time("line profile", page.side.inspector.show_line.click)
        self.time("region statistics", page.side.inspector.show_region.click)
        self.time("open a file dialog", lambda: self._open_dialog(path.parent))
        self.time("export a figure", lambda: self._export(FIGURE, path), lambda: not self._exporting.busy)
        self.time("export a report", lambda: self._export(REPORT, path), lambda: not self._exporting.busy)
        self.time("change the theme", lambda: theme.choose("light" if theme.dark else "dark"))
        for name in ("Queue", "Library", "Rig", "Calibrate", "Settings", "Scan"):
            shown = lambda name=name: name in console.pages and console.pages[name].isVisible()  # noqa: E731
            self.time(f"{name} page", lambda name=name: console.open_page(name), shown)

    def _open_dialog(self, folder: Path) -> None:
        QTimer.singleShot(100, choose_file(self.page, "Open", folder, {"Scans": (".scan",)}, print).close)

    def _export(self, kind: Export, path: Path) -> None:
        picture, self._exporting = self.page.viewer.picture, Background(self.console)
        assert picture
        self._exporting.run(lambda: export(kind, picture, path, kind.suggestion(path), "inferno", None), id, print)

    def queue(self, scans: int) -> None:
        """Resident memory after each fifth of a queue of small scans, with the Scan page following them."""
        self.use_plate(11)
        self.desk.set_up(speed="max")
        self.desk.queue.add(Recipe(readings="20"), self.desk.settings.setup, scans)
        self.desk.run_queue()
        for done in range(scans // 5, scans + 1, scans // 5):
            self.wait(lambda done=done: scans - self.desk.queue.left >= done or not self.desk.busy)
            gc.collect()
            process = psutil.Process()
            print(f"{done:4} scans: {process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads")
        assert not self.desk.queue.left, self.desk.board.notices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenfold", type=int, metavar="ROWS", help="also take 3530 readings, on this plate")
    parser.add_argument("--queued", type=int, default=0, help="measure memory over so many scans, and nothing else")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["MASKRASTER_HOME"] = home
        if not options.queued:
            print(f"window: {median(start_up_s() for _ in range(3)):.2f} s (median of 3)")
        app, session = QApplication([]), Session()
        if options.queued:
            session.queue(options.queued)
        else:
            session.time("get ready after showing", lambda: None, lambda: session.page.next_scan.estimate)
            session.work(353, 200.0)
            sizes = ["353 readings"]
            if options.tenfold:
                session.use_plate(options.tenfold)
                session.work(3530, 2000.0)
                sizes.append(f"3530, plate {options.tenfold}")
            print("Each action's time, the event loop's longest stall, and the most processor time spent in one stall.")
            print(f"{'':28}" + "   ".join(f"{size:>21}" for size in sizes))
            print(f"{'':28}" + "   ".join(["       s     ms    ms"] * len(sizes)))
            for name, figures in session.results.items():
                print(f"{name:28}{'   '.join(figures)}")
        session.console.close_anyway()
        session.wait(lambda: session.desk.runner.at_rest)
        session.desk.close()
        app.quit()


if __name__ == "__main__":
    main()
