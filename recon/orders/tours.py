"""Short tours through a set of stage positions."""

from collections.abc import Callable

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.limits import is_large

TravelTime = Callable[[np.ndarray], np.ndarray]
"""Seconds for moves of these lengths in cells. Both axes run at once, so a move's length is its longer leg."""

_STRETCH = 200
"""Long tours are improved this many stops at a time, which keeps the work linear."""


def short_tour(positions: Ints, start: Ints, travel_time: TravelTime | None = None, *, closed: bool = False) -> Ints:
    """The positions in an order that is quick to visit from `start`, and to return from if `closed`."""
    if len(positions) > _STRETCH and is_large(tuple(np.ptp(positions, axis=0) + 1)):
        tour = along_a_curve(positions)
        return min(tour, tour[::-1], key=lambda each: np.abs(each[0] - start).max())
    route = np.vstack([start, _nearest_first(positions, start), start])
    for first in range(0, max(len(route) - _STRETCH // 4, 1), _STRETCH * 3 // 4):
        stretch = route[first : first + _STRETCH]
        cost = _costs(stretch, travel_time)
        if not closed and first + _STRETCH >= len(route):
            cost[-1] = cost[:, -1] = 0
        stretch[:] = stretch[_improved(cost)]
    return route[1:-1]


def along_a_curve(positions: Ints) -> Ints:
    """The positions in the order of a Hilbert curve: a tour about a quarter longer than the best, found at once."""
    down, across = positions.T.astype(np.int32)
    along = np.zeros(len(positions), np.int64)
    for bit in reversed(range(int(positions.max(initial=0)).bit_length())):
        lower, right = down >> bit & 1, across >> bit & 1
        along = 4 * along + (3 * lower ^ right)
        # In its first and its last quadrant, the curve is mirrored in one or the other diagonal.
        down, across = np.where(right, down, across ^ -lower), np.where(right, across, down ^ -lower)
    return positions[np.argsort(along)]


def _nearest_first(positions: Ints, start: Ints) -> Ints:
    rows, cols = positions.T.astype(np.float32)
    order, (row, col) = [], start
    for _ in positions:
        nearest = int(np.argmin((rows - np.float32(row)) ** 2 + (cols - np.float32(col)) ** 2))
        order.append(nearest)
        row, col = positions[nearest]
        rows[nearest] = np.inf
    return positions[order]


def _costs(stops: Ints, travel_time: TravelTime | None) -> Floats:
    legs = np.abs(stops[:, None] - stops).astype(float)
    longer = legs.max(axis=2)
    cost = np.asarray(travel_time(longer) if travel_time else longer, float)
    return cost / (cost.max() or 1) + 1e-5 * legs.min(axis=2)  # of equally quick moves, the straighter


def _improved(cost: Floats) -> Ints:
    """Reverse stretches (2-opt) and move single stops while either saves time. The two ends stay."""
    order = np.arange(len(cost))
    if len(order) < 4:
        return order
    while True:
        between = cost[order][:, order]
        legs = np.diagonal(between, 1)
        reversing = np.triu(legs[:, None] + legs - between[:-1, :-1] - between[1:, 1:], 2)
        if reversing.max() > 1e-9:
            before, last = np.unravel_index(reversing.argmax(), reversing.shape)
            order[before + 1 : last + 1] = order[last:before:-1]
            continue
        leaving_out = legs[:-1] + legs[1:] - np.diagonal(between, 2)
        moving = leaving_out[:, None] + legs - between[1:-1, :-1] - between[1:-1, 1:]
        moving = np.tril(moving, -1) + np.triu(moving, 2)
        if moving.max() <= 1e-9:
            return order
        row, leg = np.unravel_index(moving.argmax(), moving.shape)
        order = np.insert(np.delete(order, row + 1), leg + (leg <= row), order[row + 1])
