"""The path of a continuous scan: a net of diagonals, or rows with tie lines where nearly every position is wanted.

Parallel lines fold the detail across them onto itself, and rows do so along the very axes that made objects favour.
Crossing diagonals do not. They also drive both axes at top speed, and each crossing is a revisit.
"""

import numpy as np

from maskraster.recon.arrays import Ints, Shape
from maskraster.recon.orders import tie_lines

SHORTEST_SWEEP = 4
_DENSEST_NET = 0.7
"""Past this share of all positions, a net spends too many of its readings on crossings."""


def plan_sweeps(shape: Shape, count: int, visited: Ints | None = None) -> Ints:
    """Whole lines with about `count` positions in all. A net keeps clear of positions already `visited`."""
    rows, cols = shape
    full_scans, rest = divmod(count, rows * cols)
    if rest > _DENSEST_NET * rows * cols or min(shape) < 2 * SHORTEST_SWEEP or (full_scans and rest < 3 * cols):
        return _rows(shape, max(round(count / cols), 1))
    nets = [_net(shape, rest, phase) for phase in ([0] if visited is None else np.arange(8) / 8)]
    seen = np.zeros(shape, bool)
    if visited is not None:
        seen[tuple(visited.T)] = True
    net = min(nets, key=lambda net: seen[tuple(net.T)].mean())
    return np.vstack([_rows(shape, full_scans * rows), net])


def split_into_sweeps(positions: Ints) -> list[slice]:
    """Runs that advance in one direction a cell at a time; any other position is a run of its own."""
    steps = np.diff(positions, axis=0)
    heading = np.where(np.abs(steps).max(axis=1, initial=0) == 1, steps @ (3, 1), 0).tolist()
    runs, start = [], 0
    for index, towards in enumerate(heading):
        if not towards or towards != heading[start]:
            runs.append(slice(start, index + 1))
            start = index + 1
    return [*runs, slice(start, len(positions))]


def _net(shape: Shape, count: int, phase: float) -> Ints:
    """Each line starts at the free end nearest to the last, so the path bounces round like a billiard ball."""
    cells = np.indices(shape).reshape(2, -1).T
    spacing = min(2 * len(cells) / count, max(shape))
    offsets = np.round((np.arange(-sum(shape), sum(shape)) + phase) * spacing)
    families = (cells[:, 1] - cells[:, 0], cells[:, 1] + cells[:, 0])
    lines = [cells[family == offset] for family in families for offset in offsets[np.isin(offsets, family)]]
    lines = [line for line in lines if len(line) >= SHORTEST_SWEEP]
    path = [lines.pop(int(np.argmax([len(line) for line in lines])))]
    while lines:
        ends = np.array([(line[0], line[-1]) for line in lines])
        nearest, backwards = divmod(int(np.abs(ends - path[-1][-1]).max(axis=2).argmin()), 2)
        path.append(lines.pop(nearest)[:: -1 if backwards else 1])
    return np.vstack(path)


def _rows(shape: Shape, lines: int) -> Ints:
    """Tie lines and then rows. Further passes take columns and rows in turn, so that each crosses the last."""
    passes = [tie_lines(shape)] if lines else []
    for number, count in enumerate([shape[0]] * (lines // shape[0]) + [lines % shape[0]]):
        if number % 2 and min(shape) >= 2 * SHORTEST_SWEEP:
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
