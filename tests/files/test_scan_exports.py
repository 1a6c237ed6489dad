"""Files made from scans that ran through the drivers and emulators."""

import numpy as np
import pytest

import maskraster.app as maskraster
from maskraster.app.datasets.loading import load_dataset
from maskraster.app.export.provenance import as_text, picture_facts
from maskraster.config.errors import UserError
from maskraster.recon.plates import Plate, make_plate


def scanned_and_read_back(tmp_path, **recipe):
    scan = maskraster.scan(tmp_path / "run.scan", readings=90, speed="max", **recipe)
    maskraster.save_readings(scan, tmp_path / "run.csv")
    return [load_dataset(tmp_path / name, scan.plate) for name in ("run.scan", "run.csv")]


def test_a_settled_scan_reads_back_to_the_very_same_image(tmp_path):
    first, second = (maskraster.reconstruct(d, "bayes") for d in scanned_and_read_back(tmp_path, settling="full"))
    assert np.array_equal(first.reconstruction.image, second.reconstruction.image)
    assert second.dataset.simulated
    assert "memory" not in as_text(picture_facts(first))


@pytest.mark.parametrize("motion", ["step", "continuous"])
def test_an_unsettled_scan_reads_back_where_its_readings_were_centred(tmp_path, motion):
    original, back = (d.measurements for d in scanned_and_read_back(tmp_path, motion=motion))
    assert np.array_equal(back.values, original.values)
    assert back.sensing.positions == pytest.approx(original.sensing.positions, abs=1e-4)
    assert (np.diff(original.sensing.footprints.indptr) > 1).any()


def test_a_scan_takes_another_plate_of_its_own_size_only(tmp_path):
    scan = maskraster.scan(tmp_path / "run.scan", readings=5, speed="max")
    inverted = Plate(1 - scan.plate.cells)
    assert load_dataset(tmp_path / "run.scan", inverted).measurements.sensing.plate == inverted
    with pytest.raises(UserError, match="a plate of another size"):
        load_dataset(tmp_path / "run.scan", make_plate(11))
