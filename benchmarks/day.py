"""The set-up tools and a series, at the usual size and at ten times it: from Python, the command line and the console.

The instruments take no time, or are emulated at full speed, so the times are the program's own.
Usage: day.py [SCALE ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from console import Session  # it also chooses Qt's platform and the number of threads
from instant import InstantDetector, InstantStage, own_rig
from PySide6.QtWidgets import QApplication

import maskraster.app as mr

POINTS, SCANS, REPEATS = 41, 3, 3
Timer = Callable[..., None]


def command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "maskraster.app", *map(str, words)], check=True, capture_output=True)


def by_hand(timed: Timer, scale: int) -> None:
    labs: list[mr.ConnectedRig] = []
    timed("connect", lambda: labs.append(mr.connect("simulated-bright", speed="max")))
    with labs[0] as lab:
        timed("go to a place and read it", lambda: (lab.go_to(4 * scale, 3), lab.read()))
        timed("apply a detector setting", lambda: lab.change(detector={"sensitivity_v": 0.5}))
        timed("scan a line", lambda: lab.line((0, 9), (40, 9), 1 / scale))
    with mr.connect("simulated-tds", speed="max") as lab:
        lab.change(detector={"range_ps": 20 * scale})
        timed("trace and spectrum", lambda: lab.read().spectrum())
    timed("command: a line", lambda: command("hand", "--speed", "max", f"line 0:9:40:9 {1 / scale}"))


def series(timed: Timer, scale: int, folder: Path) -> Path:
    rig = own_rig().with_settings(settings={"level": {"driver": "python", "lowest": 0, "highest": 100}})
    stage, path = InstantStage(), folder / f"{scale}.series"
    own = {"stage": stage, "detector": InstantDetector(stage), "readings": 353, "functions": {"level": abs}}
    values = {"level": list(range(SCANS * scale))}
    timed("take a series", lambda: mr.scan_series(path, rig, vary=values, method="wiener", **own))
    found = mr.read_series(path)
    timed("all images and a curve", found.curve)
    timed("another region's curve", lambda: found.curve((5, 5, 20, 20)))
    timed("NeXus export", lambda: mr.save_series(found, folder / "series.nxs"))
    nexus = folder / "a.nxs"
    timed("command: curve and export, wiener", lambda: command("series", path, "--method", "wiener", "-o", nexus))
    mr.scan_series(repeated := folder / f"repeats-{scale}.series", rig, repeats=REPEATS * scale, **own)
    timed("average the repeats", mr.read_series(repeated, average=True).images)
    return path


def in_the_console(session: Session, scale: int, path: Path) -> None:
    console, desk = session.console, session.desk
    console.open_page("Library")
    session.wait(lambda: "Library" in console.pages and console.pages["Library"].isVisible())
    page = console.pages["Library"]

    def opened() -> bool:
        return bool(page.series and page.series.study and page.series.study.path == path and page.series.graph)

    session.time("console: open a series", lambda: console.open_files([path]), opened)
    session.time("... to all its images, wiener", lambda: None, page.series.export.isEnabled)
    session.time("console: move the slider", lambda: page.series.slider.setValue(0))
    session.time("console: move the region", lambda: page.series.marks.region.setPos(9, 9))
    desk.set_up(speed="max")
    console.open_page("Rig")
    manual = desk.connect_manually(desk.rig)
    manual.home()
    session.wait(lambda: "Rig" in console.pages and manual.reading and not manual.moving)
    console.pages["Rig"].manual.line.toggle.setChecked(True)
    session.time(
        "console: scan a line", lambda: manual.scan_line((0, 9), (40, 9), 1 / scale), lambda: not manual.moving
    )
    assert manual.line and len(manual.line.rows) == (POINTS - 1) * scale + 1, manual.message


def main(scales: list[int]) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["MASKRASTER_HOME"] = home
        app, times, paths = QApplication([]), dict[str, list[str]](), []

        def timed(name: str, action: Callable[[], object]) -> None:
            started = time.perf_counter()
            action()
            times.setdefault(name, []).append(f"{time.perf_counter() - started:8.3f}{'':13}")

        for scale in scales:
            by_hand(timed, scale)
            paths.append(series(timed, scale, Path(home)))
        session = Session()
        for scale, path in zip(scales, paths, strict=True):
            in_the_console(session, scale, path)
        print(f"Seconds at the scales {scales}. For the console also the longest stall, and its processor time, in ms.")
        for name, figures in (times | session.results).items():
            print(f"{name:34}{'   '.join(figures)}")
        session.console.close_anyway()
        session.wait(lambda: session.desk.runner.at_rest)
        session.desk.close()
        app.quit()


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [1, 10])
