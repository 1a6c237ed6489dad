import pytest
import scans

from maskraster.app.common.formatting import duration
from maskraster.app.desk.scan.forecast import forecast
from maskraster.config.recipe import Recipe


def advice(rig, **recipe):
    return forecast(rig, Recipe(**recipe), {}, advise=True).remark


def test_the_times_advised_are_those_of_following_the_advice():
    slow, quick = (scans.rig("simulated", detector={"time_constant_s": seconds}) for seconds in (0.3, 0.03))
    count = forecast(slow, Recipe(readings="50%"), {}).count
    swept = [forecast(rig, Recipe(readings="50%", motion="continuous"), {}) for rig in (slow, quick)]
    first, second = (duration(round(plan.duration_s * count / plan.count)) for plan in swept)

    said = advice(slow, readings="50%")
    assert f"Continuous motion would take {first}" in said
    assert f"30 ms (Rig page) it would take {second}" in said
    assert advice(quick, readings="50%", motion="continuous") == ""


@pytest.mark.parametrize("recipe", [{"order": "adaptive"}, {"readings": "4"}])
def test_sweeping_is_not_advised_for_a_chosen_order_or_to_save_moments(recipe):
    assert advice(scans.rig(), **recipe) == ""


def test_a_spectrometer_is_never_advised_to_sweep():
    rig = scans.rig("simulated-tds")
    assert advice(rig) == ""
    assert "will stop at each position" in advice(rig, motion="continuous")


def test_a_weak_signal_is_not_hurried():
    rig = scans.rig("simulated-indoor", detector={"time_constant_s": 3.0})
    assert advice(rig) == ""
    assert "300 ms (Rig page)" in (said := advice(rig, motion="continuous")) and "3.2 times the noise" in said
