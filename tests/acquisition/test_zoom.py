"""A survey, and finer scans of its parts."""

import numpy as np
import pytest
import scans
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import maskraster.app as mr
from maskraster.app.cli.main import app
from maskraster.app.files.surveys import region_in
from maskraster.config.errors import UserError
from maskraster.config.recipe import Region

RIG = scans.rig(simulation={"imperfections": {"blur_mm": 0}})


def test_a_zoom_sees_its_part_of_the_sample_and_finds_its_survey_under_any_name(tmp_path):
    wide, fine, finer = (tmp_path / f"{name}.scan" for name in ("wide", "fine", "finer"))
    survey = mr.scan(wide, RIG, region="9x8+3+5", step=1, sample="Car")
    zoom = mr.scan(fine, RIG, survey=wide, region="3x3+4+8", step=0.2)
    assert (zoom.recipe.sample, zoom.shape) == ("Car", (16, 16))
    # The zoom's pixels, averaged over each of the survey's, are that pixel.
    averaged, under = ndimage.uniform_filter(zoom.arrays["truth"], 5), survey.arrays["truth"][4:6, 2:4]
    assert averaged[5:11:5, 5:11:5] == pytest.approx(under, abs=0.05 * np.ptp(under))
    mr.scan(finer, RIG, survey=fine, region="0.1x0.1+5+10")
    moved = mr.bin_scan(wide.rename(tmp_path / "renamed.scan"))
    shown = mr.in_place(fine)
    assert [shown.image.shape, *(inset.image.shape for inset in shown.insets)] == [(9, 10), (16, 16), (3, 3)]

    app(
        ["reconstruct", str(mr.restore_scan(moved)), "--in-place", "-o", str(tmp_path / "a.svg")], standalone_mode=False
    )
    assert (tmp_path / "a.svg").read_text(encoding="utf-8").count("<image") == 2
    (tmp_path / "renamed.scan").unlink()
    with pytest.raises(UserError, match=r"wide\.scan was not found"):
        mr.in_place(fine)


def test_a_zoom_that_would_lie_elsewhere_is_refused(tmp_path):
    wide, masked, fine = (tmp_path / f"{name}.scan" for name in ("wide", "masked", "fine"))
    mr.scan(wide, RIG, region="3x3+5+5", step=1)
    mr.scan(masked, RIG, readings=5)
    for rig, survey, region, cause in (
        (RIG, wide, "1x1", "outside its survey"),
        (RIG, wide, None, "needs the region"),
        (RIG, masked, "1x1", "through a mask"),
        (RIG.with_settings(geometry={"x_sense": -1}), wide, "1x1+6+6", "no longer hold"),
    ):
        with pytest.raises(UserError, match=cause):
            mr.scan(fine, rig, survey=survey, region=region)
    assert not fine.exists()
    with pytest.raises(UserError, match="is no zoom"):
        mr.in_place(wide)


points = st.tuples(st.floats(-100, 100), st.floats(-100, 100))


@given(points, points, st.sampled_from([0.01, 0.125, 0.3, 7]), st.sampled_from([0.4, 12]))
def test_a_box_never_leads_the_stage_past_its_survey(one, other, step_mm, height_mm):
    survey = Region(x_mm=-3.3, y_mm=4, width_mm=20.2, height_mm=height_mm, step_mm=0.5)
    corners = np.array(region_in(survey, one, other, step_mm).corners)
    assert np.allclose(np.clip(corners, *survey.corners), corners)
