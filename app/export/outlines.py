"""The outlines of a plate's openings, with neighbouring cells merged."""

from collections.abc import Iterator

import numpy as np

Corner = tuple[int, int]
"""(x, y) in cells from the plate's top-left corner, y down."""


def outlines(cells: np.ndarray) -> list[list[Corner]]:
    """Closed loops of corners with the opening on their right: clockwise around openings, anticlockwise around islands.

    Every edge between an open and a closed cell is in exactly one loop. Cells that share only a corner stay apart.
    """
    edges = set(_edges(cells.astype(bool)))
    loops = []
    for start in sorted(edges):
        if start not in edges:
            continue
        loop = []
        x, y, dx, dy = start
        while True:
            x, y = x + dx, y + dy
            turns = ((-dy, dx), (dx, dy), (dy, -dx))  # right, ahead, left
            turn = next(turn for turn in turns if (x, y, *turn) in edges)
            if turn != (dx, dy):
                loop.append((x, y))
            dx, dy = turn
            edges.remove((x, y, dx, dy))
            if (x, y, dx, dy) == start:
                break
        loops.append(loop)
    return loops


def _edges(is_open: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """(x, y, dx, dy) of each cell side that has a closed cell, or the rim, beyond it."""
    closed = ~np.pad(is_open, 1)
    sides = (
        (closed[:-2, 1:-1], (0, 0), (1, 0)),
        (closed[1:-1, 2:], (1, 0), (0, 1)),
        (closed[2:, 1:-1], (1, 1), (-1, 0)),
        (closed[1:-1, :-2], (0, 1), (0, -1)),
    )
    for beyond, (x, y), direction in sides:
        for row, col in np.argwhere(is_open & beyond).tolist():
            yield col + x, row + y, *direction
