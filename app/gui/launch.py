"""Opens the console. Qt aborts the process where it cannot start, so that is found out before any of it loads."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from maskraster.config.errors import UserError

_INSTEAD = "Without the console, `maskraster scan -o run.scan` scans and `maskraster reconstruct` makes the image."
_PACKAGES = (
    "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0\n"
    "On Fedora: sudo dnf install mesa-libEGL mesa-libGL glib2 dbus-libs fontconfig libxkbcommon-x11 xcb-util-cursor "
    "xcb-util-wm xcb-util-keysyms"
)
_TRIAL = "from PySide6.QtGui import QGuiApplication; QGuiApplication([]); import os; os._exit(0)"
_TRIAL_TIMEOUT_S = 30


def run(path: Path | None) -> int:
    if path and not (path.is_file() or (path / "series.json").is_file()):
        raise UserError(f"There is no file {path}. To start a new scan, run maskraster with no file.")
    if sys.platform == "linux":
        require_screen()
    from maskraster.app.gui.application import show_console

    return show_console(path)


def require_screen() -> None:
    if not any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")):
        raise UserError(f"The console needs a display, and there is none. Use a desktop, or ssh -X.\n{_INSTEAD}")
    verbose = os.environ | {"QT_LOGGING_RULES": "qt.core.library.debug=true", "LC_ALL": "C.UTF-8"}
    with subprocess.Popen([sys.executable, "-P", "-c", _TRIAL], stderr=subprocess.PIPE, env=verbose) as trial:
        import_module("maskraster.app.desk.desk")  # needed anyway, and free of Qt
        try:
            complaint = trial.communicate(timeout=_TRIAL_TIMEOUT_S)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            trial.kill()
            raise UserError(f"The display {_display()} does not answer.\n{_INSTEAD}") from None
    if trial.returncode:
        raise UserError(f"{_cause(complaint)}\n{_INSTEAD}")


def _cause(complaint: str) -> str:
    if library := re.search(r"(lib[\w+-]+\.so[.\d]*): (cannot open shared object|file too short)", complaint):
        return f"The console needs system libraries that do not load, such as {library[1]}.\n{_PACKAGES}"
    return f"The console cannot open the display {_display()}. Use a desktop or ssh -X, or correct that variable."


def _display() -> str:
    names = ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "DISPLAY")
    return f"({', '.join(f'{name}={os.environ[name]}' for name in names if os.environ.get(name))})"
