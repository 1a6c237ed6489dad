import os
import subprocess
import sys

import pytest
import scans

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Qt brings all that it needs")


def refusal(**variables):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    ended = scans.command(env={name: value for name, value in os.environ.items() if name not in unset} | variables)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert "maskraster scan" in ended.stderr
    return ended.stderr


@on_linux
def test_without_a_display_it_names_the_command_to_use():
    assert "needs a display" in refusal()


@on_linux
def test_a_platform_that_qt_would_abort_on_gets_a_message():
    assert "QT_QPA_PLATFORM=absent" in refusal(QT_QPA_PLATFORM="absent")


@on_linux
def test_a_library_that_does_not_load_gets_the_packages_to_install(tmp_path):
    (tmp_path / "libEGL.so.1").touch()
    message = refusal(QT_QPA_PLATFORM="offscreen", LD_LIBRARY_PATH=str(tmp_path))
    assert "libEGL.so.1" in message and "apt install libegl1" in message


def test_the_window_opens_before_the_slow_libraries_load():
    script = (
        "import sys, maskraster.app.gui.launch; assert 'PySide6' not in sys.modules\n"
        "from maskraster.app.gui.application import QApplication, open_console\n"
        "app = QApplication([]); console = open_console(None)\n"
        "print([name for name in ('scipy', 'matplotlib', 'onnxruntime', 'pyvisa') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
