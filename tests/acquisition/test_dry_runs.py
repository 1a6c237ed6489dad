"""Any real rig's file scans properly on emulators of its own instruments."""

import pytest
from scans import misfit

import maskraster.app as mr
from maskraster.config.model import changed

PRESETS = ["grbl-sr830", "esp-sr860", "zaber-3446x", "apt-34401a", "gcs-keithley2000", "grbl-scpi"]
BY_HAND = {"x_sense": -1, "swap_axes": True}


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_readings_fit_the_truth(preset, by_hand, tmp_path):
    rig = mr.load_rig(preset)
    rig = changed(rig, plate={"rows": 11}, simulation={"speed": "max"}, geometry=BY_HAND if by_hand else rig.geometry)
    assert misfit(mr.scan(tmp_path / "dry.scan", rig, readings=30)) < 0.2
