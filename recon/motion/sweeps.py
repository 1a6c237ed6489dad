"""The path of a continuous scan: evenly spaced rows, swept in two interleaved passes."""

import numpy as np

from maskraster.recon.arrays import Ints, Shape

SHORTEST_SWEEP = 4


def plan_sweeps(shape: Shape, count: int) -> Ints:
    """Whole rows with about `count` positions in all, after half a row swept backwards to show the detector's delay.

    Interleaving makes the first pass an image in itself, and keeps drift from looking like one.
    """
    rows, cols = shape
    full_scans, lines = divmod(max(round((count - cols // 2) / cols), 1), rows)
    visits = np.concatenate([_interleaved(rows, number) for number in [rows] * full_scans + [lines]])
    across = np.tile(np.arange(cols), (len(visits), 1))
    across[1::2] = across[1::2, ::-1]
    lead_in = np.c_[np.full(cols // 2, visits[0]), np.arange(cols // 2)[::-1]]
    return np.vstack([lead_in, np.c_[np.repeat(visits, cols), across.ravel()]])


def split_into_sweeps(positions: Ints) -> list[slice]:
    """Runs that advance along a row one cell at a time; any other position is a run of its own."""
    steps = np.diff(positions, axis=0)
    heading = np.where((steps[:, 0] == 0) & (np.abs(steps[:, 1]) == 1), steps[:, 1], 0).tolist()
    runs, start = [], 0
    for index, towards in enumerate(heading):
        if not towards or towards != heading[start]:
            runs.append(slice(start, index + 1))
            start = index + 1
    return [*runs, slice(start, len(positions))]


def _interleaved(rows: int, lines: int) -> Ints:
    spaced = ((np.arange(lines) + 0.5) * rows / max(lines, 1)).astype(int)
    return np.r_[spaced[::2], spaced[1::2][::-1]]
