import numpy as np
import pytest
import scans

from maskraster.app import load_rig


def test_the_focus_follows_the_slider_and_is_saved_with_the_rig(open_console, tmp_path):
    operator = open_console(
        scans.rig("simulated-coherent", waves={"gap_mm": 3.0}, simulation={"waves": {"gap_mm": 9.0}})
    )
    viewer, bar = operator.viewer, operator.viewer.focus
    operator.scan("100")
    operator.see("but the readings say")

    def misfit():
        return np.std(viewer.canvas.layers["Image"].values - viewer.canvas.layers["Truth"].values)

    blurred = misfit()
    bar.slider.setSliderDown(True)
    bar.slider.setValue(90)
    assert misfit() < 0.8 * blurred
    operator.wait(lambda: not viewer.export.isEnabled())
    bar.slider.setSliderDown(False)
    operator.wait(viewer.export.isEnabled)
    assert (viewer.findings, viewer.picture.gap_mm) == ("", 9)
    operator.pick(bar.part, "Phase")
    assert viewer.canvas.layers["Image"].unit == "rad"
    operator.press("Save with the rig")
    saved = load_rig(tmp_path / "rig.toml").waves
    assert (saved.gap_mm, saved.y_sense, saved.phase_zero_deg) == (9, -1, pytest.approx(-40, abs=3))
