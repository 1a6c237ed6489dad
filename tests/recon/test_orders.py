import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from maskraster.recon.arrays import InputError
from maskraster.recon.orders import (
    LOOP,
    ORDERS,
    equal_spacing_below,
    full_scan_length,
    plan_positions,
    reference_position,
)
from maskraster.recon.orders.tours import short_tour

SHAPE = (41, 43)
shapes = st.tuples(st.integers(1, 14), st.integers(1, 14))


def steps(positions):
    return np.abs(np.diff(positions, axis=0)).max(axis=1)


def widest_gap(positions):
    return KDTree(positions, boxsize=SHAPE).query(np.indices(SHAPE).reshape(2, -1).T)[0].max()


@given(shapes, st.sampled_from(ORDERS))
def test_a_full_scan_visits_every_position(shape, order):
    plan = plan_positions(shape, full_scan_length(shape, order), order)
    assert np.array_equal(np.unique(plan, axis=0), np.indices(shape).reshape(2, -1).T)


@given(shapes, st.integers(1, 300), st.integers(1, 300), st.sampled_from(["progressive", "random"]))
def test_a_longer_plan_begins_with_the_shorter(shape, count, more, order):
    assert np.array_equal(plan_positions(shape, count + more, order)[:count], plan_positions(shape, count, order))


@pytest.mark.parametrize(("count", "gap"), [(45, 7), (177, 3.2), (265, 3.2), (353, 2.3)])
def test_the_default_order_leaves_no_hole_wherever_it_is_stopped(count, gap):
    assert widest_gap(plan_positions(SHAPE, count)) <= gap < widest_gap(plan_positions(SHAPE, count, "random"))


def test_revisits_are_few_and_regular():
    plan = plan_positions(SHAPE, 353)
    visits = np.flatnonzero((plan == reference_position(SHAPE)).all(axis=1))
    assert visits[0] == 0
    assert 5 <= len(visits) <= 9
    assert np.diff([*visits, len(plan)]).max() <= LOOP
    assert len(np.unique(plan, axis=0)) == len(plan) - len(visits) + 1


def test_travel_is_short():
    assert steps(plan_positions(SHAPE, 353)).mean() < 4.5
    assert steps(plan_positions(SHAPE, 353, "equal")).mean() < 2.6
    assert steps(plan_positions(SHAPE, 1763, "raster")).max() == 1


@pytest.mark.parametrize("count", [400, full_scan_length(SHAPE, "raster")])
def test_tie_lines_cross_each_row_that_the_raster_order_completes(count):
    places, visits = np.unique(plan_positions(SHAPE, count, "raster"), axis=0, return_counts=True)
    complete = np.bincount(places[:, 0]) == SHAPE[1]
    assert np.all(np.bincount(places[:, 0], visits - 1)[complete][:-1] == 2)


def test_a_tour_minimises_the_time_it_is_given():
    stops = np.random.default_rng(0).integers(0, 40, (60, 2))
    plain, wary = (steps(short_tour(stops, stops[0], time)) for time in (None, np.square))
    assert np.sum(wary**2) < np.sum(plain**2)


def test_the_papers_example_starts_from_177_positions_on_the_way_to_194():
    assert np.array_equal(equal_spacing_below(SHAPE, 194) @ (43, 1), np.arange(0, 1763, 10))


def test_the_seed_chooses_the_random_order():
    first, second = (plan_positions(SHAPE, 50, "random", seed=seed) for seed in (1, 2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(("count", "order"), [(0, "raster"), (10**9, "raster"), (5, "spiral")])
def test_impossible_plans_are_refused(count, order):
    with pytest.raises(InputError):
        plan_positions(SHAPE, count, order)
