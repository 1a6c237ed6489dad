"""No control moves, and none is covered, when a notice comes or goes."""

from dataclasses import replace

import pytest
import scans
from calibration.small_benches import as_if_aligned
from gui.driving import buttons, field
from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
    QTabBar,
    QWidget,
)

from maskraster.app import load_rig
from maskraster.app.desk.scan.display import Display
from maskraster.app.gui.widgets import Remarks
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe

CONTROLS = (
    QAbstractButton | QAbstractItemView | QAbstractSpinBox | QComboBox | QLineEdit | QPlainTextEdit | QSlider | QTabBar
)
LONG = "The stage did not answer in time, so the scan was held. Check its cable and its power supply. " * 3


def places(operator):
    """Of each control on show: where it is, and how much of it can be seen."""
    console = operator.console
    operator.qtbot.wait(1)
    console.refresh()
    for _ in range(4):  # a change of layout climbs one widget at each turn of the event loop
        operator.qtbot.wait(1)
    return {
        widget: (QRect(widget.mapTo(console, QPoint()), widget.size()), widget.visibleRegion().boundingRect())
        for widget in console.findChildren(QWidget)
        if isinstance(widget, CONTROLS) and widget.isVisible() and not console.banners.isAncestorOf(widget)
    }


def assert_steady(operator, before, gone=()):
    after = places(operator)
    assert len(before) > 4
    for remarks in filter(QWidget.isVisible, operator.console.findChildren(Remarks)):
        place = QRect(remarks.mapTo(operator.console, QPoint()), remarks.size())
        assert not any(place.intersects(seen.translated(at.topLeft())) for at, seen in after.values())
    assert [widget for widget in before if after.get(widget) != before[widget] and widget not in gone] == []


def test_notices_move_nothing_on_any_page(operator):
    board = operator.desk.board
    operator.see("Sweeps at")
    for name in ("Scan", "Queue", "Library", "Rig", "Calibrate", "Settings"):
        page = operator.turn_to(name)
        if name == "Rig":
            field(operator, page, "detector", "slope_db")
            field(operator, page, "geometry", "inverted")
        before = places(operator)
        for post, text in ((board.mention, "Saved."), (board.complain, LONG * 9), (board.tell, LONG)):
            post(text)
            assert_steady(operator, before)
        board.clear()
        assert_steady(operator, before)


def test_a_refused_jog_leaves_the_hand_controls_in_place(operator):
    page = operator.turn_to("Rig")
    field(operator, page, "detector", "slope_db")
    operator.press("Connect")
    operator.see("Not homed")
    before = places(operator)
    operator.press("X −")
    operator.see("Home it first")
    assert_steady(operator, before)


def test_a_wrong_recipe_leaves_the_form_in_place(operator):
    operator.see("Sweeps at")
    before = places(operator)
    operator.type(operator.form.readings, "lots " * 40)
    operator.see("it should be a count")
    assert_steady(operator, before)


@pytest.mark.parametrize("tab", ["monitor", "inspector"])
def test_findings_stand_beside_the_image_and_move_nothing(operator, monkeypatch, tab):
    operator.pick(operator.form.method, "wiener")
    operator.scan("30")
    operator.side.tabs.setCurrentWidget(getattr(operator.side, tab))
    before, image, plain = places(operator), operator.viewer.canvas.main.geometry(), Display.of
    findings = "\n\n".join([LONG] * 3)
    monkeypatch.setattr(Display, "of", lambda *given: replace(plain(*given), remark=findings, can_correct=True))
    operator.viewer.redraw()
    assert_steady(operator, before)
    assert operator.viewer.canvas.main.geometry() == image
    assert buttons(operator.viewer, "Apply the correction")
    operator.side.tabs.setCurrentWidget(operator.side.monitor)
    operator.see(findings)


def test_a_problem_leaves_the_queue_in_place(operator):
    desk = operator.desk
    desk.queue.add(Recipe(readings=5), desk.settings.setup)
    operator.turn_to("Queue")
    operator.see("1 scan left")
    before = places(operator)
    desk.adopt_rig(changed(desk.saved_rig, simulation=None))
    operator.see("cannot run")
    assert_steady(operator, before)


def test_a_refusal_and_a_void_alignment_leave_the_calibration_page_in_place(open_console):
    operator = open_console(as_if_aligned(scans.rig()))
    page, desk = operator.turn_to("Calibrate"), operator.desk
    operator.press("Kelvin", page)
    before, start = places(operator), buttons(page, "Start")
    page.forms["loads"].fields["hot_k"].setValue(20)
    desk.adopt_rig(changed(desk.saved_rig, geometry=changed(desk.saved_rig.geometry, x_sense=-1)))
    operator.see("must be hotter")
    operator.see("edited after the alignment")
    assert_steady(operator, before, gone=start)


def test_notices_take_turns_and_a_question_keeps_its_place(operator):
    desk = operator.desk
    operator.wait(lambda: operator.page.next_scan.estimate and not operator.console._preparing.busy)
    desk.queue.edit(desk.queue.add(Recipe(readings=5), desk.settings.setup).key, ask_first=True)
    desk.run_queue()
    operator.wait(lambda: buttons(operator.console.banners, "Scan it"))
    desk.board.complain("The disk is slow.")
    operator.wait(lambda: "The disk is slow." in [notice.text for notice in operator.console.banners.turns.waiting])
    assert buttons(operator.console.banners, "Scan it")
    operator.console.banners.layout().activate()
    operator.press("more", operator.console.banners)
    operator.see("The disk is slow.")
    operator.press("Dismiss")
    operator.see("The queue waits.")


def test_an_edit_on_the_rig_page_voids_the_alignment_and_the_console_says_so(open_console):
    operator = open_console(as_if_aligned(changed(scans.rig(), simulation=None)))
    operator.see("Aligned on 2027-01-01")
    page = operator.turn_to("Rig")
    operator.type(field(operator, page, "geometry", "origin_mm"), "-160")
    operator.see("Saving them voids the alignment")
    operator.press("Save")
    operator.see("The rig is saved")
    operator.desk.board.clear()
    operator.see("The orientation is unverified")
    operator.see("maskraster calibrate align")
    assert load_rig(operator.desk.settings.setup.rig).geometry.origin_mm == (-160, -165)
