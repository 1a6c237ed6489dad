import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.lib.stride_tricks import sliding_window_view

from maskraster.recon.arrays import InputError
from maskraster.recon.plates import Plate, make_plate, plate_sizes, refolded

FOLDINGS = ("diagonal", "helical")


@pytest.mark.parametrize("folding", FOLDINGS)
@pytest.mark.parametrize("rows", [3, 5, 7, 11, 15, 17, 31])
def test_the_windows_are_the_rows_of_an_s_matrix(rows, folding):
    plate = make_plate(rows, folding)
    windows = sliding_window_view(plate.cells, plate.shape).reshape(plate.pixels, -1).astype(float)
    assert np.array_equal(windows @ windows.T, (plate.pixels + 1) / 4 * (np.eye(plate.pixels) + 1))


@pytest.mark.parametrize("folding", FOLDINGS)
def test_every_size_on_offer_is_recognised(folding):
    assert {31, 41, 63, 101} <= set(plate_sizes())
    for rows in plate_sizes():
        plate = make_plate(rows, folding)
        assert (plate.shape, plate.folding(), plate.is_s_matrix()) == ((rows, rows + 2), folding, True)


def test_a_sequence_laid_out_by_rows_is_no_s_matrix():
    by_rows = np.tile(make_plate(11, "helical").window(0, 0), (2, 2))[:-1, :-1]
    assert not Plate(by_rows).is_s_matrix()
    assert Plate(by_rows) in refolded(make_plate(11))


def test_each_folding_is_among_the_others_refoldings():
    diagonal, helical = (make_plate(11, folding) for folding in FOLDINGS)
    assert helical in refolded(diagonal)
    assert diagonal in refolded(helical)


def test_one_wrong_cell_is_noticed():
    cells = make_plate(11).cells.copy()
    cells[15, 3] ^= 1
    assert not Plate(cells).is_s_matrix()


@pytest.mark.parametrize(("rows", "cause"), [(40, "Choose one of"), (-5, "Choose one of"), (10**9, "past the limit")])
def test_a_size_without_a_plate_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        make_plate(rows)


@given(arrays(float, array_shapes(min_dims=1, max_dims=3, max_side=7), elements=st.sampled_from([0, 1, 0.5, np.nan])))
def test_any_array_is_a_plate_or_is_refused(cells):
    is_plate = cells.ndim == 2 and set(cells.shape) <= {3, 5, 7} and set(cells.ravel()) == {0, 1}
    if is_plate:
        assert np.array_equal(Plate(cells).cells, cells)
    else:
        with pytest.raises(InputError):
            Plate(cells)
