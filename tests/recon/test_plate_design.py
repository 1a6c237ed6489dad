import inputs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recon.synthetic import psnr, tool
from scans import rig

import maskraster.app as mr
from maskraster.app.calibration.plate_offer import offer_plate
from maskraster.recon import InputError, Measurements, PlateSensing, make_plate, plan_positions, reconstruct
from maskraster.recon.plate_design import design_plate, loose_pieces
from maskraster.recon.plates import Plate

PLATE = design_plate(20, -3)


def readings(plate, scene, noise_std, count):
    sensing = PlateSensing.settled(plate, plan_positions(plate.shape, count))
    return Measurements(sensing, np.random.default_rng(0).normal(sensing.forward(scene), noise_std))


def test_a_faint_scene_comes_out_better_than_through_an_s_matrix_and_its_error_is_stated_truly():
    scene = tool((29, 31))
    usual, designed = (
        reconstruct(readings(plate, scene, 2 * 15 * scene.std(), 180))
        for plate in (make_plate(29), design_plate(29, -6))
    )
    assert psnr(designed.image, scene) > psnr(usual.image, scene) + 1.5
    assert not designed.findings
    assert -5 < inputs.hope_db(designed, scene) < 3


@pytest.mark.parametrize("method", ["learned", "bayes", "wiener", "tv", "binary", "direct"])
def test_every_kind_of_solver_works_with_it(method):
    scene = 1.0 * (tool(PLATE.shape) > 0.3)
    image = reconstruct(readings(PLATE, scene, 0.05, 300), method, live=True).image
    assert np.corrcoef(image.ravel(), scene.ravel())[0, 1] > 0.85


@settings(max_examples=8)
@given(st.integers(5, 24), st.integers(-30, 60))
def test_one_piece_of_metal_is_possible_in_any_size(rows, snr_db):
    plate = design_plate(rows, snr_db, one_piece=True)
    assert (plate.shape, plate.folding(), loose_pieces(plate)) == ((rows, rows + 2), "diagonal", 0)
    assert 0.3 < plate.window(0, 0).mean() < 0.52


def test_metal_that_touches_only_at_a_corner_is_loose():
    cells = np.ones((5, 5))
    cells[0, 0] = cells[1, 1] = cells[3, 3] = 0
    assert loose_pieces(Plate(cells)) == 2


@pytest.mark.parametrize(("rows", "snr_db", "cause"), [(2, 0, "at least"), (200, 0, "limit"), (41, np.nan, "SNR of")])
def test_an_impossible_design_is_refused(rows, snr_db, cause):
    with pytest.raises(InputError, match=cause):
        design_plate(rows, snr_db)


def test_the_offer_promises_a_gain_only_where_noise_limits_and_its_plate_can_be_aligned(tmp_path):
    faint, quiet = offer_plate(17, -6), offer_plate(17, 35)
    assert "of the dwell" in faint.facts["Expected gain"]
    assert "not worth cutting" in quiet.facts["Expected gain"]
    off = rig(geometry={"origin_mm": (-164.5, -165.4)})
    aligned = mr.calibrate("align", offer_plate(29, 0).dry_run(off, tmp_path / "plate.csv"), folder=tmp_path).rig
    assert aligned.geometry.origin_mm == pytest.approx((-165, -165), abs=0.15)
