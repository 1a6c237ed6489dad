import pytest
import scans
from gui.driving import Operator

from maskraster.app import save_rig
from maskraster.app.desk.desk import Desk
from maskraster.app.gui.window import Console


@pytest.fixture
def open_console(qtbot, tmp_path):
    """Each call starts the program anew for the same user, on the rig given or else the one remembered."""
    opened = []

    def start(rig=None):
        desk = Desk()
        if rig:
            save_rig(rig, tmp_path / "rig.toml")
            desk.choose_rig(str(tmp_path / "rig.toml"))
        opened.append(operator := Operator(qtbot, Console(desk)))
        operator.console.show()
        operator.console.activateWindow()
        return operator

    yield start
    for operator in opened:
        operator.desk.halt()
        operator.quit()
        operator.console.deleteLater()


@pytest.fixture
def operator(open_console):
    """At a console with a small plate."""
    return open_console(scans.rig())
