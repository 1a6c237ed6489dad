"""When a rig counts as aligned, and what is said when it does not."""

import shutil
from pathlib import Path

import pytest
import scans
from calibration.small_benches import as_if_aligned, picture
from gui.benches import standing
from typer.testing import CliRunner

from maskraster.app import calibrate, load_rig, read_scan, reconstruct, save_rig
from maskraster.app.cli.main import app
from maskraster.app.export.provenance import as_text, picture_facts
from maskraster.app.files.rigs import dry_run_of
from maskraster.app.imaging.calibration_status import orientation_remark
from maskraster.config.model import changed
from maskraster.config.rig import valid_alignment

REMEDY = "maskraster calibrate align"
RELEASED = Path(__file__).with_name("aligned-0.1.toml")


def real_rig():
    return as_if_aligned(changed(scans.rig(), simulation=None))


def said(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("kind", ["real", "aligned", "simulated", "dry run"])
def test_only_a_real_rig_that_is_not_aligned_is_told_to_align(tmp_path, kind):
    path, file = tmp_path / "run.scan", tmp_path / "rig.toml"
    with standing() as (rig, _):
        save_rig({"aligned": as_if_aligned(rig), "simulated": scans.rig()}.get(kind, rig), file)
        dry = ["--dry-run", "--speed", "max"] * (kind == "dry run")
        texts = [said("scan", "--rig", file, "--readings", 12, "--method", "wiener", "--home", "-o", path, *dry)]
    texts.append(said("reconstruct", path, "--method", "wiener", "-o", tmp_path / "image.npy"))
    texts.append(as_text(picture_facts(reconstruct(path, "wiener"))))
    assert [REMEDY in text and "orientation is unverified" in text for text in texts] == [kind == "real"] * 3


@pytest.mark.parametrize(
    ("table", "edit"),
    [
        ("geometry", {"origin_mm": (-165, -164.9)}),
        ("geometry", {"scale": (1, 1.01)}),
        ("geometry", {"skew": (0.01, 0)}),
        ("geometry", {"x_sense": -1}),
        ("geometry", {"swap_axes": True}),
        ("geometry", {"inverted": True}),
        ("geometry", {"polarity": -1}),
        ("plate", {"pitch_mm": 1.25}),
        ("plate", {"rows": 41}),
    ],
)
def test_an_edit_of_the_geometry_or_plate_voids_the_alignment(table, edit):
    rig = real_rig()
    edited = changed(rig, **{table: changed(getattr(rig, table), **edit)})
    assert valid_alignment(edited) is None
    assert "edited after the alignment of 2027-01-01" in orientation_remark(edited)


def test_an_alignment_survives_what_it_does_not_depend_on():
    rig = real_rig()
    rig = as_if_aligned(changed(rig, plate=changed(rig.plate, file=r"C:\lab\plate.csv")))
    moved = changed(
        rig,
        name="Renamed",
        plate=changed(rig.plate, file="/lab/plate.csv"),
        stage=changed(rig.stage, address="COM9"),
        detector=changed(rig.detector, time_constant_s=1.0),
    )
    assert valid_alignment(moved) == valid_alignment(dry_run_of(rig)) == rig.calibration.alignment


def test_a_report_vouches_for_an_alignment_until_the_file_is_edited(tmp_path):
    def report():
        return as_text(picture_facts(picture(tmp_path, load_rig(file), readings=20)))

    calibrate("align", scans.rig(), readings=160).save(file := tmp_path / "rig.toml")
    assert "Aligned to the target" in report()
    assert "only in a simulation" in orientation_remark(changed(load_rig(file), simulation=None))
    file.write_text(file.read_text("utf-8").replace("\n[geometry]\n", "\n[geometry]\ninverted = true\n"), "utf-8")
    assert "align" not in report().lower()


def test_an_alignment_of_release_0_1_opens_whole_but_vouches_for_nothing(tmp_path):
    rig, scan = load_rig(RELEASED), read_scan(RELEASED.with_suffix(".scan"))
    record = rig.calibration.alignment
    assert (record.date, record.accuracy_cells, record.resolution_cells) == ("2027-01-02", 0.008, 1.25)
    assert (scan.rig.calibration, scan.rig.geometry, len(scan.usable_readings())) == (rig.calibration, rig.geometry, 40)
    assert valid_alignment(rig) is None

    told = said("report", RELEASED.with_suffix(".scan"), "--method", "wiener", "-o", tmp_path / "report.png")
    assert "2027-01-02 did not record its geometry" in told and REMEDY in told
    save_rig(rig, copy := shutil.copy(RELEASED, tmp_path))
    assert load_rig(copy) == rig
