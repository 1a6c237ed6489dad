"""The path of a continuous scan: a net of diagonals, or rows with tie lines where nearly every position is wanted.

Parallel lines fold the detail across them onto itself, and rows do so along the very axes that made objects favour.
Crossing diagonals do not. They also drive both axes at top speed, and each crossing is a revisit. A net is the track of
a billiard ball, so each line starts where the last one ended and no time goes into moves between them.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise, product
from math import gcd

import numpy as np

from maskraster.recon.arrays import Ints, Shape
from maskraster.recon.limits import is_large
from maskraster.recon.orders import tie_lines

SHORTEST_SWEEP = 2
_SMALLEST_NET = 8
"""Positions along the shorter side."""
DENSEST_NET = 0.5
"""Of all positions. A net keeps to one colour of a chessboard, so a denser path takes two nets."""
_UNREAD_LINE = 0.05
_AT_EACH_EDGE, _SPUR_SHARE = 3, 0.05
"""The readings wanted in each outermost row and column, and the share of a net that may go into more than the first."""
_MOVES, _SPUR_COST = np.array([0, 1, -1]), 4
"""The diagonals by which a line may move aside, and how many such moves are worth one spur."""
_ROWS_FROM = 0.8
"""Past this share of all positions, nets spend too many of their readings on crossings."""


def plan_sweeps(shape: Shape, count: int, visited: Ints | None = None) -> Ints:
    """Plan a path of whole lines.

    Parameters
    ----------
    shape
        Of the image.
    count
        About so many positions are wanted in all.
    visited
        Positions that were read before. A net keeps clear of them as far as it can.

    Returns
    -------
    (about count, 2) rows and columns in visiting order.
    """
    rows, cols = shape
    lines = max(round(count / cols), 1)
    if min(shape) < _SMALLEST_NET:
        return _rows(shape, lines)
    full_scans, rest = divmod(count, rows * cols)
    in_nets = max(rest - len(tie_lines(shape)), 0) if full_scans else rest
    if full_scans and in_nets < 3 * cols:
        return _tied_rows(shape, full_scans * rows)
    if rest > _ROWS_FROM * rows * cols:
        return _tied_rows(shape, lines)
    path, seen = _rows(shape, full_scans * rows), np.zeros(shape, bool)
    if visited is not None:
        seen[tuple(visited.T)] = True
    densest = min(in_nets, max(net_lengths(shape), default=in_nets))
    for number, wanted in enumerate([densest, in_nets - densest] if in_nets > densest else [densest]):
        net = _net((rows, cols - number), wanted, seen.any())  # the second needs room to move aside
        net = min(_placings(net, shape), key=lambda placed: _overlap(placed[:wanted], seen))
        net = _with_spurs(net, seen)[:wanted]
        path, seen[tuple(net.T)] = np.vstack([path, net]), True
    return path


def sweeps_in_passes(shape: Shape, count: int) -> Ints:
    """Like `plan_sweeps`, for a scan that may end early: each pass covers the field, and doubles the readings."""
    path = plan_sweeps(shape, min(max(shape[0] * shape[1] // 8, 1), count))
    while count - len(path) >= max(shape):
        left = count - len(path)
        path = np.vstack([path, plan_sweeps(shape, left if left < 1.5 * len(path) else len(path), path)])
    return path


def net_lengths(shape: Shape) -> list[int]:
    """The counts for which `plan_sweeps` gives one whole net, rising."""
    lengths = _loops(shape) if min(shape) >= _SMALLEST_NET else []
    return [length for length in lengths if length <= DENSEST_NET * shape[0] * shape[1]]


def is_led_into(positions: Ints, first: int) -> bool:
    """Whether the sweep that begins with this position can set off from the one before it, without a stop."""
    if not 0 < first < len(positions) - 1:
        return False
    before, after = np.diff(positions[first - 1 : first + 2], axis=0)
    return np.array_equal(before, after)


def split_into_sweeps(positions: Ints) -> list[slice]:
    """Runs that advance in one direction a cell at a time; any other position is a run of its own."""
    steps = np.diff(positions, axis=0)
    heading = np.where(np.abs(steps).max(axis=1, initial=0) == 1, steps @ (3, 1), 0)
    runs, start = [], 0
    # Only a jump or a turn can end a run.
    for index in np.flatnonzero((heading == 0) | (np.diff(heading, prepend=heading[:1]) != 0)).tolist():
        if not heading[index] or heading[index] != heading[start]:
            runs.append(slice(start, index + 1))
            start = index + 1
    return [*runs, slice(start, len(positions))]


def _placings(net: Ints, shape: Shape) -> Iterator[Ints]:
    """Mirrored or moved by a few cells, a net falls on other positions."""
    moves = (0, 1) if is_large(shape) else (0, 1, -1, 2, -2, 3, -3)
    for flips, step in product(np.ndindex(2, 2), product(moves, repeat=2)):
        placed = np.where(flips, np.subtract(shape, 1) - net, net) + np.array(step)
        if _lies_within(placed, shape):
            yield placed


def _overlap(net: Ints, seen: np.ndarray) -> float:
    """The share of its positions that were read before, with a penalty for each row and column that stays unread."""
    read = seen.copy()
    read[tuple(net.T)] = True
    unread = sum(np.count_nonzero(~read.any(axis=axis)) for axis in (0, 1))
    return float(seen[tuple(net.T)].mean() + _UNREAD_LINE * unread)


def _with_spurs(net: Ints, seen: np.ndarray) -> Ints:
    """Out to each edge that the net meets too seldom, and back.

    On a twin-prime plate, the mean of a row of pixels shows in one row of positions alone, and so for columns. The
    outermost positions also show a plate that is out of place, but a single reading there would pass for a spike.
    """
    if is_large(seen.shape):  # no plate is
        return net
    most = (1 + _SPUR_SHARE) * len(net)
    for met, axis, is_far in product(range(_AT_EACH_EDGE), range(2), range(2)):
        edge = is_far * (seen.shape[axis] - 1)
        gaps = np.abs(net[:, axis] - edge)
        if seen.take(edge, axis).sum() + np.count_nonzero(gaps == 0) > met:
            continue
        turns = 1 + np.flatnonzero((gaps[1:-1] > 0) & (gaps[:-2] > gaps[1:-1]) & (gaps[2:] >= gaps[1:-1]))
        for turn in turns[np.argsort(gaps[turns], kind="stable")]:
            onward = np.r_[1 : gaps[turn] + 1, gaps[turn] - 1 : -1 : -1][:, None]
            spur = net[turn] + onward * (net[turn] - net[turn - 1])
            if _lies_within(spur, seen.shape) and (not met or len(net) + len(spur) <= most):
                net = np.insert(net, turn + 1, spur, axis=0)
                break
    return net


def _net(shape: Shape, count: int, is_bare: bool) -> Ints:
    """The sparsest loop that is long enough, with spurs or bare. What is not needed is mostly its closing line."""
    loops = _loops(shape)
    enough = (each for length, each in loops.items() if (_bare_length(each) if is_bare else length) >= count)
    return _line_through(next(enough, loops[max(loops)]))


@lru_cache(maxsize=4)
def _loops(shape: Shape) -> dict[int, Ints]:
    """The turning points of each net that fills the field, by its length with spurs, from the sparsest on.

    A ball that leaves a corner of a table of m × n squares, with m and n coprime, crosses every square once and ends
    in another corner. Where that corner lies on the same side, a line along that side closes the loop.
    """
    extent, loops = np.subtract(shape, 1), []
    short, long = np.sort(extent)
    for fewer in range(1, short // 2 + 1):
        wanted = fewer * long / short
        for more in {int(wanted) + step for step in (-1, 0, 1, 2)}:
            fills = more > 0 and abs(more - wanted) <= max(0.1 * wanted, 1)
            if fills and gcd(fewer, more) == 1 and (fewer + more) % 2:
                squares = np.array([fewer, more] if extent[0] <= extent[1] else [more, fewer])
                loops.append(_billiard(squares, shape))
    # A very sparse net can need such long spurs that a denser one is quicker.
    by_length: dict[int, Ints] = {}
    for corners in sorted(loops, key=_bare_length, reverse=True):
        if (length := _length(corners, shape)) < min(by_length, default=np.inf):
            by_length[length] = corners
    return dict(reversed(by_length.items()))


def _billiard(squares: Ints, shape: Shape) -> Ints:
    steps = np.union1d(*(np.arange(0, squares.prod() + 1, count) for count in squares))[:, None]
    down, across = (squares - np.abs(steps % (2 * squares) - squares)).T
    side = np.min(np.subtract(shape, 1) / squares)
    while True:
        # Each diagonal is moved to the nearest one of the first one's colour, so that all meet on whole cells.
        falling, rising = (np.floor(side * offset / 2 + 0.5).astype(int) for offset in (across - down, across + down))
        corners = np.column_stack([rising - falling, rising + falling])
        corners -= corners.min(axis=0)
        # On a twin-prime plate, the first two rows of positions show the image's first and last row. So a margin
        # about them leaves the least open. The same holds for columns.
        spare = np.subtract(shape, 1) - corners.max(axis=0)
        corners += np.minimum(spare // 2 + 1, spare)
        if _lies_within(corners, shape):
            break
        side *= 0.995
    corners = corners if is_large(shape) else _out_to_the_edges(corners, shape)
    # The closing line keeps off the plate's edge, where a window loses light to the frame.
    inwards = corners[[1, -2]] - corners[[0, -1]]
    corners[[0, -1]] += np.sign(inwards)
    closing = corners[0] - corners[-1]
    turn = corners[-1] + np.sign(closing) * np.abs(closing).min()
    return np.vstack([corners, turn, corners[0]])


def _out_to_the_edges(corners: Ints, shape: Shape) -> Ints:
    """Move lines aside, so that some turns lie on each edge. A spur there would cost a stop.

    Each turn depends on its two lines alone, so the best moves follow from one pass along the path (Viterbi).
    """
    last = np.subtract(shape, 1)
    asides = np.pad(np.sign(np.diff(corners, axis=0)) * (1, -1), ((1, 1), (0, 0)))[:, None] * _MOVES[:, None]
    tried = corners[:, None, None] + asides[:-1, :, None] + asides[1:, None]
    gaps = np.concatenate([tried, last - tried], axis=-1)
    nearest = 1 + np.argsort(gaps[1:-1, 0, 0], axis=0, kind="stable")[:_AT_EACH_EDGE]
    costs = np.where(gaps.min(axis=-1) < 0, np.inf, _MOVES**2.0)
    for edge, turns in enumerate(nearest.T):
        costs[turns] += _SPUR_COST * (gaps[turns, ..., edge] > 0)
    best, came_from = np.zeros(len(_MOVES)), []
    for cost in costs:
        came_from.append((best[:, None] + cost).argmin(axis=0))
        best = (best[:, None] + cost).min(axis=0)
    moves = [*accumulate(came_from[::-1], lambda move, before: before[move], initial=0)][::-1]
    return tried[np.arange(len(corners)), moves[:-1], moves[1:]]


def _line_through(corners: Ints) -> Ints:
    """Every cell on the way."""
    legs = (
        start + np.sign(end - start) * np.arange(np.abs(end - start).max())[:, None] for start, end in pairwise(corners)
    )
    return np.vstack([*legs, corners[-1]])


def _length(corners: Ints, shape: Shape) -> int:
    if is_large(shape):
        return _bare_length(corners)
    return len(_with_spurs(_line_through(corners), np.zeros(shape, bool)))


def _bare_length(corners: Ints) -> int:
    return int(np.abs(np.diff(corners, axis=0)).max(axis=1).sum()) + 1


def _lies_within(positions: Ints, shape: Shape) -> bool:
    return bool(np.all((positions >= 0) & (positions < shape)))


def _tied_rows(shape: Shape, lines: int) -> Ints:
    """Drift during the tie lines would pass for bands, so a path that never crosses its rows ends with them too."""
    path = _rows(shape, lines)
    return np.vstack([path, tie_lines(shape)[::-1]]) if lines <= shape[0] else path


def _rows(shape: Shape, lines: int) -> Ints:
    """Tie lines and then rows. Further passes take columns and rows in turn, so that each crosses the last."""
    passes = [tie_lines(shape)] if lines else []
    for number, count in enumerate([shape[0]] * (lines // shape[0]) + [lines % shape[0]]):
        if number % 2 and min(shape) >= _SMALLEST_NET:
            passes.append(_to_and_fro(shape[::-1], round(count * shape[1] / shape[0]))[:, ::-1])
        else:
            passes.append(_to_and_fro(shape, count))
    return np.vstack(passes)


def _to_and_fro(shape: Shape, lines: int) -> Ints:
    """Down over every other row and back up over the rest, so that neighbours are read at different times."""
    rows, cols = shape
    spaced = [int((line + 0.5) * rows / lines) for line in range(lines)]
    across = np.tile(np.arange(cols), (lines, 1))
    across[1::2] = across[1::2, ::-1]
    return np.c_[np.repeat(np.array(spaced[::2] + spaced[1::2][::-1], int), cols), across.ravel()]
