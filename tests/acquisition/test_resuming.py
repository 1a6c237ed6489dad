"""Going on with a scan: after a refusal, a goal, a move of its files, or a change of port."""

import sqlite3

import pytest
from instant import InstantDetector, InstantStage, own_rig
from scans import rig

import maskraster.app as mr
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.export.plates import save_plate
from maskraster.app.files import scanfile
from maskraster.config.errors import UserError
from maskraster.drivers.detector import DetectorInfo
from maskraster.recon.plates import make_plate


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.scan"


@pytest.fixture
def own():
    stage = InstantStage()
    return {"stage": stage, "detector": InstantDetector(stage, 11)}


@pytest.mark.parametrize("order", ["progressive", "equal", "adaptive"])
def test_an_extension_that_broke_off_can_be_asked_for_again(path, own, order):
    mr.scan(path, own_rig(11), readings=20, order=order, **own)
    with pytest.raises(UserError, match="consent"):
        mr.resume(path, readings="30%", **own)
    assert len(mr.resume(path, readings="30%", home=True, **own).usable_readings()) == 43
    moves = own["stage"].moves
    assert mr.resume(path, readings="30%", home=True, **own).outcome == "finished"
    assert own["stage"].moves == moves


def test_a_scan_that_its_goal_ended_goes_on_to_any_total_above_what_it_has(path):
    before = mr.scan(path, rig(), readings="3x", stop_at_psnr_db=10, method="bayes")
    taken = len(before.usable_readings())
    with pytest.raises(UserError, match=f"has {taken} readings"):
        mr.resume(path, readings=taken - 1)
    after = mr.resume(path, readings=taken + 10)
    assert (after.outcome, len(after.usable_readings()), len(after.arrays["plan"])) == ("finished", *[taken + 10] * 2)


def test_a_file_that_cannot_be_written_is_refused_before_anything_moves(path, own, monkeypatch):
    mr.scan(path, own_rig(11), readings=20, **own)
    moves = own["stage"].moves
    monkeypatch.setattr(
        scanfile, "connect", lambda path: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
    )
    with pytest.raises(UserError, match="Cannot write"):
        mr.resume(path, readings=30, home=True, **own)
    assert own["stage"].moves == moves


def test_settings_that_the_file_stores_in_another_type_still_match(path, own):
    own["detector"].connect = lambda: DetectorInfo("Own", settings={"band_hz": (1, 2), "log": path.parent})
    mr.scan(path, own_rig(11), readings=10, **own)
    assert len(mr.resume(path, readings=20, home=True, **own).usable_readings()) == 20


def test_a_rig_gives_the_new_addresses_and_nothing_else(path):
    mr.scan(path, rig(detector={"time_constant_s": 0.003}), readings=10)
    moved = rig(stage={"address": "COM7"}, detector={"time_constant_s": 1.0})
    running = mr.ScanJob.resuming(path, mr.Options(live=False), "12", ports=moved)
    assert run_to_end(running).done == 12
    used = running.devices.rig
    assert (used.stage.settings["address"], used.detector.settings["time_constant_s"]) == ("COM7", 0.003)
    with pytest.raises(UserError, match="stage is grbl"):
        mr.resume(path, readings=14, rig="zaber-3446x")


def test_a_scan_needs_neither_its_plate_file_nor_its_picture(path, tmp_path):
    plate, picture = tmp_path / "plate.csv", tmp_path / "sample.png"
    for file in (plate, picture):
        save_plate(make_plate(11), file, 1.0)
    mr.scan(path, rig(plate={"file": str(plate)}), scene=picture, readings=20)
    plate.unlink()
    picture.unlink()
    assert mr.reconstruct(mr.resume(path, readings=30), "bayes").image.shape == (11, 13)
