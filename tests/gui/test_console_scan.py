import numpy as np
import pytest
import scans
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from maskraster.app import read_scan
from maskraster.config.recipe import Recipe, Region


def likeness(layers):
    return np.corrcoef(layers["Image"].values.ravel(), layers["Truth"].values.ravel())[0, 1]


def stepwise(operator, job, readings):
    """Lets a scan at full speed run to about so many readings, and waits for the console to show them."""
    operator.wait(lambda: job.status.done >= readings)
    job.control.pause()
    operator.see("Paused")
    operator.wait(
        lambda: operator.viewer.picture and len(operator.viewer.picture.dataset.measurements) == job.status.done
    )


def test_pressing_start_shows_an_image_that_improves(open_console):
    operator = open_console()
    operator.see("Sweeps at 8.3 mm/s")
    count = operator.page.next_scan.estimate.count
    job = operator.start(speed=20.0)
    stepwise(operator, job, 10)
    early = likeness(operator.viewer.canvas.layers)
    assert operator.viewer.canvas.main.layer.grid.size == pytest.approx((43 * 1.24, 41 * 1.24))
    assert operator.side.monitor.positions.route.visited.sum() >= 10
    operator.see("of bench time left")

    operator.press("Stop")
    operator.wait_for_the_end()
    operator.see("Stopped")
    assert operator.viewer.canvas.layers

    job = operator.scan()
    operator.see(f"{count} of {count} readings")
    assert likeness(operator.viewer.canvas.layers) > max(0.9, early + 0.1)
    assert read_scan(job.path).outcome == "finished"


def press_halt(operator):
    operator.press("HALT")


def press_the_key_behind_a_modal_dialog(operator):
    dialog = QMessageBox(operator.console)
    dialog.open()
    dialog.activateWindow()
    operator.wait(dialog.isActiveWindow)
    QTest.keyClick(dialog.windowHandle(), Qt.Key.Key_F12)
    dialog.close()


@pytest.mark.parametrize("halt", [press_halt, press_the_key_behind_a_modal_dialog])
def test_halt_stops_the_stage_in_mid_move(open_console, halt):
    slow = {"mechanics": {"speed_mm_s": 0.01}}
    operator = open_console(scans.rig(stage={"home_switches": False, "speed_mm_s": 0.01}, simulation=slow))
    job = operator.start(speed=1.0)
    operator.wait(lambda: job.devices and job.devices.simulator.bench.axes[0].moving)
    axis = job.devices.simulator.bench.axes[0]
    goal_mm = axis.goal_mm

    halt(operator)
    operator.see("Halted")
    assert not axis.moving
    assert abs(axis.count_mm - goal_mm) > 1


def test_a_box_on_a_survey_is_scanned_finer_and_shown_in_place(operator, tmp_path):
    form, canvas = operator.form, operator.viewer.canvas
    form.show_recipe(
        Recipe(sample="Car", method="wiener", region=(region := Region(x_mm=2, width_mm=16, height_mm=12, step_mm=2)))
    )
    survey = operator.scan().path
    operator.press("Zoom scan")
    view, left = canvas.main, Qt.MouseButton.LeftButton
    start, end = (view.mapFromScene(view.box.mapViewToScene(QPointF(*place))) for place in ((9, 7), (5, 4)))
    QTest.mousePress(view.viewport(), left, pos=start)
    for place in ((start + end) / 2, end):
        QTest.qWait(20)  # the view drops moves that come faster
        QTest.mouseMove(view.viewport(), place)
    QTest.mouseRelease(view.viewport(), left, pos=end)
    box = Region(x_mm=5, y_mm=4, width_mm=4, height_mm=3, step_mm=0.5)
    assert form.typed_region == box
    operator.see("of 7 × 9 pixels")

    zoom = read_scan(operator.scan().path)
    assert (zoom.recipe.region, zoom.recipe.survey.path) == (box, str(survey))
    operator.wait(lambda: canvas.second.isVisible() and canvas.second.layer.insets)
    assert canvas.second.layer.insets[0].corner == (4.75, 3.75)
    assert (form.recipe().region, form.recipe().survey) == (region, None)

    operator.page.open(survey)
    operator.wait(lambda: canvas.main.layer and canvas.main.layer.pixel == 2 and "In place" in canvas.layers)
    operator.wait(operator.viewer.export.isEnabled)
    operator.viewer.export.kinds.aboutToShow.emit()
    next(action for action in operator.viewer.export.kinds.actions() if "in place" in action.text()).trigger()
    operator.choose_file(tmp_path / "both.svg")
    operator.see("Saved")
    assert "steps of 0.5 mm instead of 2 mm" in (tmp_path / "both.svg").read_text(encoding="utf-8")
