"""Setting a rig up, and living with its faults. Emulators on loopback stand in for real instruments."""

import numpy as np
import pytest
import scans
from gui.benches import standing
from gui.driving import field
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from maskraster.app import load_rig, read_scan
from maskraster.config.errors import UserError
from maskraster.simulators.faults import Fault


def test_a_real_rig_is_set_up_without_a_file_and_then_scans(open_console):
    operator = open_console()
    page = operator.turn_to("Rig")
    operator.press("Simulated")
    operator.pick(field(operator, page, "plate", "rows"), "17 × 19 pixels")
    operator.type(field(operator, page, "plate", "pitch_mm"), "wide")
    operator.press("Save")
    operator.see("pitch_mm is 'wide'")
    operator.type(field(operator, page, "plate", "pitch_mm"), "1,24")
    operator.pick(field(operator, page, "detector", "time_constant_s"), "3 ms")
    operator.pick(field(operator, page, "detector", "sensitivity_v"), "1 V")
    operator.press("More", page.editor.forms["stage"])
    operator.type(field(operator, page, "stage", "boot_s"), "0")

    with standing() as (rig, simulator):
        for role in ("stage", "detector"):
            operator.type(field(operator, page, role, "address"), getattr(rig, role).settings["address"])
        operator.press("More", page.editor.forms["detector"])
        operator.pick(field(operator, page, "detector", "rs232"), "No")
        operator.press("Test")
        operator.see("Ready to scan")

        operator.press("Connect")
        operator.see("% of full scale")
        assert operator.console.header.badge.text() == "REAL RIG"
        operator.press("X −")
        operator.see("Home it first")
        operator.press("Home")
        operator.see("At rest")
        manual = operator.desk.runner.manual
        home = manual.status.position
        operator.pick(page.manual.pad.step, "10 mm")
        operator.press("X −")
        operator.wait(lambda: page.manual.message.text and not manual.moving)
        assert "mm" in manual.message and manual.status.position == home
        for axis, name in enumerate("XY"):
            operator.press(f"{name} +")
            operator.see(f"{name} {home[axis] + 10:.3f} mm".replace("-", "−"))
        operator.press("Set the origin here")
        operator.press("Save")
        operator.see("The rig is saved")
        saved = load_rig(operator.desk.settings.setup.rig)
        assert (saved.simulated, saved.geometry.origin_mm, saved.plate.rows) == (
            False,
            (home[0] + 10, home[1] + 10),
            17,
        )

        operator.turn_to("Scan")
        operator.type(operator.form.readings, "5")
        operator.press("Start")
        operator.see("5 of 5 readings")
        operator.wait_for_the_end()
        assert "homed" not in [event.kind for event in read_scan(operator.desk.job.path).events]
        assert not read_scan(operator.desk.job.path).rig.simulated
        moved_until_s = simulator.bench.at_rest_since()

        operator.press("Dry run")
        operator.see("DRY RUN")
        assert read_scan(operator.scan().path).rig.simulated
        assert "Truth" in operator.viewer.canvas.layers
        assert simulator.bench.at_rest_since() == moved_until_s
        with pytest.raises(UserError, match="not true of the real rig"):
            operator.desk.save_rig(operator.desk.rig)


def test_another_driver_brings_its_own_settings_and_revert_takes_them_back(operator):
    page = operator.turn_to("Rig")
    field(operator, page, "detector", "slope_db")
    operator.pick(page.editor.drivers["detector"], "3446x")
    operator.see("Unsaved changes")
    operator.press("Test")
    operator.see("3446")
    assert "slope_db" not in page.editor.forms["detector"].editors
    operator.press("Revert")
    assert field(operator, page, "detector", "sensitivity_v").value == 1


def test_homing_waits_for_consent_and_a_pulled_cable_for_the_operator(open_console):
    with standing() as (rig, simulator):
        operator = open_console(rig)
        job = operator.start("12")
        operator.see("Home it now?")
        assert not any(axis.goal_mm != axis.count_mm or axis.moving for axis in simulator.bench.axes)
        simulator.inject("detector", Fault.PULLED_CABLE)
        operator.press("Home now")
        operator.see("Reconnect and go on?")
        simulator.mend()
        operator.press("Go on")
        operator.see("12 of 12 readings")
        operator.wait_for_the_end()
    operator.side.tabs.setCurrentWidget(operator.side.log)
    assert "answers again" in operator.side.log.toPlainText()
    assert read_scan(job.path).outcome == "finished"


def test_an_origin_is_jogged_to_from_the_question(open_console):
    with standing(stage={"home_switches": False}, geometry={"origin_mm": None}) as (rig, _):
        operator = open_console(rig)
        job = operator.start("4")
        operator.press("Y +", operator.console.banners)
        operator.press("Set the origin here")
        operator.see("4 of 4 readings")
        operator.wait_for_the_end()
    first = read_scan(job.path).readings[0]
    assert first.commanded == pytest.approx((1.24 * first.col, 1 + 1.24 * first.row), abs=1e-3)


def test_an_absent_port_gets_one_message_and_leaves_no_file(open_console, tmp_path):
    absent = scans.rig(stage={"address": str(tmp_path / "no-port")}).model_copy(update={"simulation": None})
    operator = open_console(absent)
    operator.start()
    operator.see("no-port")
    operator.wait_for_the_end()
    assert len(operator.console.banners.turns.waiting) == 1
    assert not list(operator.desk.settings.scan_folder.iterdir())


@pytest.mark.parametrize("motion", ["Home", "X +"])
def test_the_halt_key_stops_homing_and_jogging(open_console, motion):
    slow = {"speed": 1.0, "mechanics": {"speed_mm_s": 0.01}}
    operator = open_console(scans.rig(stage={"home_switches": motion == "Home"}, simulation=slow))
    operator.turn_to("Rig")
    operator.press("Connect")
    operator.press(motion)
    axes = operator.desk.runner.manual.devices.simulator.bench.axes
    operator.wait(lambda: axes[0].moving)
    operator.wait(operator.console.isActiveWindow)
    QTest.keyClick(operator.console.windowHandle(), Qt.Key.Key_F12)
    operator.see("Halted.")
    operator.wait(lambda: not any(axis.moving for axis in axes))
    assert operator.desk.runner.manual.active


def test_the_meter_follows_a_saved_setting_and_a_click_moves_to_a_place_of_the_image(operator, tmp_path):
    page = operator.turn_to("Rig")
    operator.press("Connect")
    operator.press("Home")
    operator.see("At rest")
    for field_of, typed in zip(page.manual.target, ("5", "2,5"), strict=True):
        operator.wait(field_of.isEnabled)
        field_of.setText(typed)
    operator.press("Go")
    operator.see("x 5.000 mm, y 2.500 mm from the origin")
    operator.see("Phase")
    for sensitivity, state in (("1 µV", "Overloaded"), ("1 V", "% of full scale")):
        operator.pick(field(operator, page, "detector", "sensitivity_v"), sensitivity)
        operator.press("Save")
        operator.see(state)
        operator.wait(lambda: not page.editor.draft.edited and not page.save.isEnabled())

    operator.turn_to("Scan")
    operator.pick(operator.form.mode, "Raster, focused spot")
    for name, size in {"width_mm": "8", "height_mm": "6", "x_mm": "2"}.items():
        operator.type(operator.form.region[name], size)
    scan = read_scan(operator.scan().path)
    assert "homed" not in [event.kind for event in scan.events]
    view, bench = operator.viewer.canvas.main, operator.desk.job.devices.simulator.bench
    view.clicked.emit(2, 5)
    assert not operator.desk.runner.manual.active
    operator.press("Move by click")
    view.clicked.emit(2, 5)
    operator.see("At x 7.000 mm, y 2.000 mm: X")
    assert bench.position() == pytest.approx((2, 5), abs=0.05)

    operator.turn_to("Rig")
    operator.press("One line")
    for entry, typed in zip((*page.manual.ends, page.manual.step), "23931", strict=True):
        entry.setText(typed)
    operator.press("Scan the line")
    operator.wait(lambda: page.curves.line.graph and len(page.curves.line.graph["value"]) == 8)
    row = operator.viewer.picture.image[3, :8]
    assert page.curves.line.graph["value"] == pytest.approx(row, abs=0.2 * np.ptp(operator.viewer.picture.image))
    operator.press("Disconnect")
    operator.see("Not connected")


def test_a_pulse_is_found_by_moving_the_window(open_console):
    operator = open_console(scans.rig("simulated-tds", detector={"begin_ps": 700, "range_ps": 50, "averages": 2}))
    page = operator.turn_to("Rig")
    operator.press("Connect")
    operator.see("none in the window")
    operator.type(page.curves.fields["range_ps"], "9000")
    operator.see("range_ps is 9000")
    operator.type(page.curves.fields["range_ps"], "50")
    operator.type(page.curves.fields["begin_ps"], "850")
    operator.wait(lambda: page.curves.trace.graph["delay_ps"][0] == 850)
    assert 860 < operator.desk.runner.manual.reading.pulse_ps < 880
    spectrum = page.curves.spectrum.graph
    assert 0.2 < spectrum["frequency_thz"][spectrum["amplitude_db"].argmax()] < 1.5
    operator.press("Save")
    operator.wait(lambda: operator.desk.rig.detector.begin_ps == 850)
