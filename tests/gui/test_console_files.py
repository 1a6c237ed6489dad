"""Other programs' files in the console."""

import numpy as np
import pytest
from files import foreign


def export(operator, title, path):
    operator.wait(operator.viewer.export.isEnabled)
    menu = operator.viewer.export.kinds
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().startswith(title)).trigger()
    operator.choose_file(path)
    operator.see(f"Saved {path}")
    return np.genfromtxt(path, delimiter=",", names=True)


def test_it_asks_what_a_file_leaves_open_and_lays_out_each_kind(operator, tmp_path):
    viewer, inspector = operator.viewer, operator.side.inspector
    operator.console.resize(1366, 768)
    foreign.save_pair(tmp_path / "pair.thz", foreign.slab(500, 1.5))
    operator.page.open(tmp_path / "pair.thz")
    operator.see("Set the thickness on the View tab")
    operator.type(viewer.traces.controls.entries["thickness_mm"], "0,5")
    operator.wait(lambda: viewer.traces.index.isVisible())
    assert np.median(export(operator, "Index and absorption", tmp_path / "n.csv")["index"]) == pytest.approx(
        1.5, abs=0.002
    )
    assert not operator.page.next_scan.isVisible()
    assert viewer.traces.trace.plot.width() > 450

    y, x = np.indices((3, 9)).reshape(2, -1) / 2
    np.savetxt(tmp_path / "bare.csv", np.column_stack([x, y, np.abs(x - 2) < 0.8]), delimiter=",")
    operator.page.open(tmp_path / "bare.csv")
    operator.see("How should bare.csv be read?")
    operator.type(viewer.question.typed, "x,y")
    operator.see("2 columns were named")
    operator.press("Open", viewer.question)
    operator.wait(lambda: viewer.picture and viewer.picture.pixel_mm == 0.5 and operator.page.next_scan.isVisible())
    operator.side.tabs.setCurrentWidget(inspector)
    operator.press("Line profile")
    operator.press("Area above")
    operator.see("4 mm long, 1.5 mm at half height")
    operator.see("9 pixels, 2.25 mm²")
    assert export(operator, "Line profile", tmp_path / "p.csv")["value"].max() == pytest.approx(1, abs=0.01)
