import scans
from calibration.small_benches import MISALIGNED, bench
from gui.driving import buttons, texts

from maskraster.app import load_rig
from maskraster.app.acquisition.control import State
from maskraster.app.files.plates import load_plate
from maskraster.config.model import changed


def test_a_rig_is_aligned_and_calibrated_and_only_saving_changes_it(open_console, tmp_path):
    operator = open_console(bench(imperfections=MISALIGNED))
    page = operator.turn_to("Calibrate")
    operator.press("Save the target", page)
    operator.choose_file(tmp_path / "target.dxf")
    operator.wait((tmp_path / "target.dxf").exists)

    operator.press("Start", page)
    operator.see("Backlash")
    assert page.evidence.view.isVisible()
    assert not load_rig(tmp_path / "rig.toml").calibration.alignment
    operator.press("Save with the rig", page)
    operator.see("Aligned on")

    operator.press("Reflectance", page)
    operator.press("Start: blank", page)
    operator.press("Start: mirror", page)
    operator.press("Save with the rig", page)
    operator.see("Calibrated on")
    saved = load_rig(tmp_path / "rig.toml")
    assert saved.geometry.backlash_mm[0] > 0.15
    assert saved.calibration.levels.quantity == "reflectance"
    assert saved.simulation == bench(imperfections=MISALIGNED).simulation


def test_a_faint_scene_is_offered_a_plate_to_try_and_to_save(open_console, tmp_path):
    operator = open_console(scans.rig("simulated-indoor"))
    page = operator.turn_to("Calibrate")
    operator.press("Noise", page)
    operator.press("Start", page)
    operator.press("Design a plate", page)
    operator.see("of the dwell")
    operator.press("Save the plate", page)
    operator.choose_file(tmp_path / "plate.csv")
    operator.see("Wrote")
    operator.press("Try it in a dry run", page)
    operator.wait(lambda: operator.desk.job.status.done > 50 and "designed" in operator.desk.job.path.name.lower())
    assert operator.desk.job.snapshot().plate == load_plate(tmp_path / "plate.csv") == page.plates.offer.plate


def test_halt_ends_a_calibration_scan_and_leaves_its_step_to_do(open_console):
    operator = open_console(bench(speed=1.0))
    page = operator.turn_to("Calibrate")
    operator.press("Start", page)
    operator.wait(lambda: operator.desk.job and operator.desk.job.status.total)
    operator.wait(lambda: page.progress.isVisible() and f"of {operator.desk.job.status.total} readings" in texts(page))
    assert operator.desk.job.path.parent.name == "calibration-scans"
    operator.press("HALT")
    operator.see("halted before its end")
    assert operator.desk.job.status.state == State.HALTED
    operator.wait(lambda: buttons(page, "Start"))
    assert page.proposal is None


def test_a_refusal_is_explained_and_a_dry_run_cannot_be_saved(open_console):
    operator = open_console(changed(scans.rig(), simulation=None))
    operator.desk.set_up(dry_run=True, speed="max")
    page = operator.turn_to("Calibrate")
    operator.press("Kelvin", page)
    page.forms["loads"].fields["hot_k"].setValue(20)
    operator.see("must be hotter")
    assert not buttons(page, "Start")

    operator.press("Noise", page)
    operator.press("Start", page)
    operator.see("cannot be saved")
    assert not buttons(page, "Save with the rig")
