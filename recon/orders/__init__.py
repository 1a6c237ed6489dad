"""The order in which a scan visits its positions.

The readings over the stage plane have the image's own autocorrelation, so a good order covers the plane evenly.
"""

from collections.abc import Iterator
from itertools import accumulate
from math import ceil

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints, Shape
from maskraster.recon.limits import MAX_PIXELS, check_size, is_large, most_readings
from maskraster.recon.orders.tours import TravelTime, along_a_curve, short_tour

ORDERS = ("progressive", "raster", "random", "equal")
LOOP, LATE_LOOP = 64, 192
"""The progressive order returns to its reference at least once in this many readings, up to 20 % and after it.
Over a large raster the way back is longer, and these numbers grow with its side."""
_FIRST_PASS = 12
"""The fewest readings in the first pass."""
_FEWEST_TO_TIE = 4
_TIE_SPACING = 8


def plan_positions(
    shape: Shape, count: int, order: str = "progressive", *, seed: int = 0, travel_time: TravelTime | None = None
) -> Ints:
    """Plan the positions of a scan that stops at each one.

    Parameters
    ----------
    shape
        Of the image.
    count
        Of readings, revisits included. Past one full scan, the plan starts again.
    order
        One of `ORDERS`. In `progressive` and `random`, a longer plan begins with the shorter one.
    seed
        Of the random order.
    travel_time
        The time of moves of so many cells, which the tours make small. Left out, it is the distance.

    Returns
    -------
    (count, 2) rows and columns in visiting order.

    Raises
    ------
    InputError
        If the order is unknown, or the count or the shape is past its limit.
    """
    check_size(shape, raster=True)
    if order not in ORDERS:
        raise InputError(f"The order {order!r} cannot be planned ahead. Choose one of {', '.join(ORDERS)}.")
    if not 1 <= count <= most_readings(shape):
        raise InputError(f"A plan holds 1 to {most_readings(shape):,} readings, not {count:,}.")
    if order == "raster" or (order == "equal" and count >= shape[0] * shape[1]):
        return np.resize(_row_by_row(shape, count), (count, 2))
    if order == "equal":
        return interleaved_tour(_equally_spaced(shape, count), travel_time)
    if order == "random":
        tours = _random(shape, seed, travel_time)
    else:
        tours = _progressive_patches(shape) if is_large(shape) else _progressive(shape, travel_time)
    plan, length = [], 0
    for tour in tours:
        plan.append(tour)
        if (length := length + len(tour)) >= count:
            break
    return np.resize(np.vstack(plan), (count, 2))


def full_scan_length(shape: Shape, order: str = "progressive") -> int:
    """The readings it takes to visit every position, revisits included. Several full scans take multiples of it."""
    if order in ("raster", "equal"):
        return shape[0] * shape[1] + len(tie_lines(shape))
    if order != "progressive":
        return shape[0] * shape[1]
    return pass_ends(shape)[-1]


def pass_ends(shape: Shape) -> list[int]:
    """The counts at which the progressive order has covered the field evenly."""
    return list(accumulate(fresh + loops for _, fresh, loops in _passes(shape[0] * shape[1])))


def reference_position(shape: Shape) -> tuple[int, int]:
    """Where the progressive order starts and keeps returning, to measure noise and drift and to notice lost steps."""
    return shape[0] // 2, shape[1] // 2


def equal_spacing_below(shape: Shape, count: int) -> Ints:
    """The densest set of every k-th position, counted along rows, with at most `count` members (Spinoulas et al.)."""
    pixels = shape[0] * shape[1]
    return _positions(np.arange(0, pixels, ceil(pixels / count)), shape)


def tie_lines(shape: Shape) -> Ints:
    """Down one column and up another. Read ahead of the rows, they give each row two revisits that show its drift."""
    rows, cols = shape
    if min(shape) < _FEWEST_TO_TIE:
        return np.empty((0, 2), int)
    down = np.arange(rows)
    return np.column_stack([np.r_[down, down[::-1]], np.repeat([3 * cols // 4, cols // 4], rows)])


def interleaved_tour(positions: Ints, travel_time: TravelTime | None) -> Ints:
    """A short tour, after a quick one over a few of its stops. In a single tour, drift would look like the image."""
    tour = short_tour(positions, np.zeros(2, int), travel_time)
    early = np.arange(len(tour)) % _TIE_SPACING == _TIE_SPACING - 1
    return np.vstack([short_tour(tour[early], tour[0], travel_time)[::-1], tour[~early]])


def _row_by_row(shape: Shape, count: int) -> Ints:
    """Tie lines cross only the rows that the plan reaches, and never displace a position from a full scan."""
    ties, pixels = tie_lines(shape), shape[0] * shape[1]
    reached = count // (shape[1] + 2) if count < pixels else (count - pixels) // 2
    return np.vstack([ties[ties[:, 0] < reached], _serpentine(shape)])


def _progressive(shape: Shape, travel_time: TravelTime | None) -> Iterator[Ints]:
    """Passes over ever finer lattices, each cut into wedges that are toured as loops from the reference position."""
    reference = np.array(reference_position(shape))
    offsets = _positions(np.arange(shape[0] * shape[1]), shape) - reference
    crowding = _Crowding(shape)
    crowding.visit(int(reference @ (shape[1], 1)))
    for number, (share, fresh, loops) in enumerate(_passes(len(offsets))):
        chosen = offsets[crowding.visit_emptiest(_lattice(offsets, share), fresh)]
        # Each pass cuts its wedges elsewhere, so that no part of the plane is always read early or late.
        bearing = (np.arctan2(*chosen.T) + 2.4 * number) % (2 * np.pi)
        wedges = np.array_split(chosen[np.argsort(bearing, kind="stable")] + reference, loops)
        for wedge in np.argsort(np.arange(loops) * 0.618 % 1):
            yield np.vstack([reference, short_tour(wedges[wedge], reference, travel_time, closed=True)])


def _progressive_patches(shape: Shape) -> Iterator[Ints]:
    """The same passes over a large raster. There the edges hardly matter, so a position's lattice alone ranks it."""
    reference = np.array(reference_position(shape))
    positions = _positions(np.arange(shape[0] * shape[1]), shape)
    down, across = (positions - reference).T
    # As in `_lattice`: which fifth a position is in, and how often 1 + i divides it.
    fifth, norm = (down - 2 * across) % 5, down**2 + across**2
    halvings = np.log2(np.maximum(norm & -norm, 1))
    rank = np.where(fifth, 2 * (2 * fifth % 5) + norm % 2, -halvings) + (0.7549 * down + 0.5698 * across) % 1
    ranked, start = positions[np.argsort(np.where(norm, rank, -np.inf))], 1
    for _, fresh, loops in _passes(len(positions)):
        yield from in_patches(ranked[start : (start := start + fresh)], reference, loops)


def in_patches(positions: Ints, reference: Ints, loops: int) -> Iterator[Ints]:
    """Tours of so many compact patches, each begun at the reference. Neighbouring patches lie far apart in time."""
    patches = np.array_split(along_a_curve(positions), loops)
    for patch in np.argsort(np.arange(loops) * 0.618 % 1):
        yield np.vstack([reference, patches[patch]])


def loop_length(pixels: int, late: bool) -> int:
    """See `LOOP`."""
    return round((LATE_LOOP if late else LOOP) * max(pixels / MAX_PIXELS, 1) ** 0.5)


def _passes(pixels: int) -> Iterator[tuple[float, int, int]]:
    """For each pass: the share of a full scan at its end, its new positions and its loops.

    Passes double up to 20 % and then add 10 % each. They end on those shares with the revisits counted.
    """
    coarse = [0.2 / 2**halvings for halvings in range(12, 0, -1)]
    taken, left = 0, pixels - 1
    for share in (*coarse, *(tenths / 10 for tenths in range(2, 10)), 1.0):
        length = ceil(share * pixels - 1e-9) - taken
        if share < 1 and length < _FIRST_PASS:
            continue
        loop = loop_length(pixels, late=share > 0.2)
        loops = ceil(length / loop) if share < 1 else left // loop + 1
        fresh = length - loops if share < 1 else left
        yield share, fresh, loops
        taken, left = taken + length, left - fresh


def _lattice(offsets: Ints, share: float) -> np.ndarray:
    """Which offsets lie on the square lattice with this share of all positions.

    As complex numbers, the multiples of 2 + i are every fifth position, and each factor 1 + i halves them.
    No finer lattice holds that one, so past a fifth any position will do.
    """
    if share > 0.2:
        return np.ones(len(offsets), bool)
    multiple = (offsets @ (1, 1j)) / ((2 + 1j) * (1 + 1j) ** round(np.log2(0.2 / share)))
    return np.isclose(multiple, multiple.round())


class _Crowding:
    """How close each position is to those visited. The plane wraps round, as the windows of a cyclic plate do."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        rows, cols = (np.minimum(np.arange(side), side - np.arange(side)) for side in shape)
        self._kernel = np.tile((0.25 + rows[:, None] ** 2 + cols**2) ** -2.0, (2, 2))
        self._crowding: Floats = np.zeros(shape)

    def visit(self, cell: int) -> None:
        (rows, cols), (row, col) = self._shape, divmod(cell, self._shape[1])
        self._crowding += self._kernel[rows - row : 2 * rows - row, cols - col : 2 * cols - col]
        self._crowding[row, col] = np.inf

    def visit_emptiest(self, preferred: np.ndarray, count: int) -> list[int]:
        """Visit the least crowded cells in turn, leaving the preferred ones only when none is left."""
        penalty, cells = np.where(preferred, 0, 1e3), []
        for _ in range(count):
            cells.append(int(np.argmin(self._crowding.ravel() + penalty)))
            self.visit(cells[-1])
        return cells


def _random(shape: Shape, seed: int, travel_time: TravelTime | None) -> Iterator[Ints]:
    """Random positions without repeats, toured a few at a time so that any stop leaves a nearly random set."""
    shuffled = _positions(np.random.default_rng(seed).permutation(shape[0] * shape[1]), shape)
    at = np.array(reference_position(shape))
    size = max(ceil(len(shuffled) / 100), _FIRST_PASS)
    for start in range(0, len(shuffled), size):
        yield (tour := short_tour(shuffled[start : start + size], at, travel_time))
        at = tour[-1]


def _equally_spaced(shape: Shape, count: int) -> Ints:
    """A whole step where one gives this count, else the nearest positions to a fractional step."""
    if count and len(whole := equal_spacing_below(shape, count)) == count:
        return whole
    return _positions(np.arange(count) * shape[0] * shape[1] // max(count, 1), shape)


def _serpentine(shape: Shape) -> Ints:
    cells = np.arange(shape[0] * shape[1]).reshape(shape)
    cells[1::2] = cells[1::2, ::-1]
    return _positions(cells.ravel(), shape)


def _positions(cells: Ints, shape: Shape) -> Ints:
    return np.column_stack(np.divmod(cells, shape[1]))
