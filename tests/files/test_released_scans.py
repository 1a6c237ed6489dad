"""Files that release 0.1 wrote open whole, resume and extend. Each scan is of a bright disc."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import maskraster.app as mr
from maskraster.config.errors import UserError

RELEASED = Path(__file__).with_name("release-0.1")
AS_RELEASE_READS = {
    "continuous": (75, 5.7489868, "finished"),
    "raster": (40, 8.548735329, "finished"),
    "time-domain": (14, 1386.379531, "finished"),
    "calibrated": (60, 4.6915187, "finished"),
    "interrupted": (30, 2.3685804, "interrupted"),
}
"""The count of readings, the sum of their values, and the outcome."""


def copy(name, folder):
    return Path(shutil.copy(RELEASED / f"{name}.scan", folder))


def format_and_rows(path):
    with closing(sqlite3.connect(path)) as connection:
        rows = [row[:14] for row in connection.execute("SELECT * FROM readings ORDER BY id")]
        return connection.execute("PRAGMA user_version").fetchone()[0], rows


@pytest.mark.parametrize("name", AS_RELEASE_READS)
def test_it_opens_whole_and_stays_as_it_was(name, tmp_path):
    scan = mr.read_scan(path := copy(name, tmp_path))
    count, total, outcome = AS_RELEASE_READS[name]
    assert (len(scan.readings), scan.outcome) == (count, outcome)
    assert sum(reading.value for reading in scan.readings) == pytest.approx(total, rel=1e-12)
    assert mr.reconstruct(path, "bayes").image.shape == scan.arrays["truth"].shape
    assert path.read_bytes() == (RELEASED / path.name).read_bytes()


@pytest.mark.parametrize("name", AS_RELEASE_READS)
def test_it_goes_on_in_the_new_format_and_keeps_every_reading(name, tmp_path):
    version, before = format_and_rows(path := copy(name, tmp_path))
    if name == "interrupted":
        assert len(mr.resume(path).usable_readings()) == 70
    scan = mr.resume(path, readings="100%")
    assert (version, scan.outcome) == (1, "finished")
    version, after = format_and_rows(path)
    assert (version, after[: len(before)]) == (2, before)
    assert len(scan.usable_readings()) >= scan.shape[0] * scan.shape[1]
    assert np.corrcoef(mr.reconstruct(path).image.ravel(), scan.arrays["truth"].ravel())[0, 1] > 0.9
    assert (scan.readings[-1].quadrature is None) == (name == "time-domain")


def test_a_calibrated_rig_and_its_scan_still_give_reflectance(tmp_path):
    rig = mr.load_rig(RELEASED / "calibrated.toml")
    for scan in (mr.read_scan(RELEASED / "calibrated.scan"), mr.scan(tmp_path / "new.scan", rig, readings=100)):
        picture = mr.reconstruct(scan, "bayes")
        assert (picture.label, picture.withheld) == ("Reflectance", None)
        assert 0.7 < picture.image.max() < 1.3
    assert "another phase" in mr.reconstruct(scan, "bayes", phase_deg=20).withheld


def test_a_scan_without_a_stored_y_cannot_be_rephased():
    with pytest.raises(UserError, match="no Y"):
        mr.reconstruct(RELEASED / "continuous.scan", phase_deg=30)
