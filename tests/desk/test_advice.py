import pytest
import scans

from maskraster.app.common.formatting import duration
from maskraster.app.desk.scan.forecast import forecast
from maskraster.config.recipe import Recipe


def advice(rig, **recipe):
    return forecast(rig, Recipe(**recipe), {}, advise=True).remark


def test_the_time_advised_is_that_of_following_the_advice():
    rig = scans.rig("simulated")
    swept = forecast(rig, Recipe(readings="50%", motion="continuous"), {})
    assert f"Continuous motion would take {duration(round(swept.duration_s))}" in advice(rig, readings="50%")
    assert advice(rig, readings="50%", motion="continuous").startswith("Sweeps at")


@pytest.mark.parametrize("recipe", [{"order": "adaptive"}, {"readings": "4"}])
def test_sweeping_is_not_advised_for_a_chosen_order_or_to_save_moments(recipe):
    assert "Continuous" not in advice(scans.rig(), **recipe)


def test_a_spectrometer_is_never_advised_to_sweep():
    rig = scans.rig("simulated-tds")
    assert "Continuous" not in advice(rig)
    assert "under one mask, so the scan stops at each position" in advice(rig, motion="continuous")


def test_a_time_constant_that_holds_the_sweeps_back_is_named():
    assert "Clear it" in advice(scans.rig(detector={"time_constant_s": 0.1}))
    assert "Clear it" not in advice(scans.rig("simulated-indoor"))
