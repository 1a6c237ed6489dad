"""Light from the rim of the field stop, which a window at the plate's edge loses to the opaque frame.

Stray light and any offset let the window reach a little past its cells. Inside the plate that light is coded like the
rest. In the first and last rows and columns of positions it falls on the frame, and those readings all shift alike.
"""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing import PlateSensing, Sensing
from maskraster.recon.sensing.misplacement import MisplacedPlateSensing

SOUND_OVERHANG_CELLS = 0.15
"""The most that a sound rig's window reaches past the plate, stray light included. More is misalignment."""
WATCHED_DEPTH = 3
"""Rows and columns of positions, from each edge, in which a loss gives misalignment away."""


def rim_curves(sensing: Sensing, depth: int = 1) -> Floats:
    """What each reading loses if a whole line of cells at unit contrast falls on the frame.

    Parameters
    ----------
    sensing
        Anything but a plate has no frame, and gets no curves.
    depth
        How many rows and columns of positions to cover, from each edge inwards.

    Returns
    -------
    (count, 4 · depth): the top, bottom, left and right edge, for each depth in turn. A plate that is known to be
    misplaced has one curve instead, for what remains unsure of its overhang.
    """
    if isinstance(sensing, MisplacedPlateSensing):
        return sensing.overhang[:, None]
    if not isinstance(sensing, PlateSensing):
        return np.zeros((sensing.count, 0))
    (rows, cols), open_share = sensing.shape, sensing.plate.cells.mean()
    down, across = np.indices(sensing.shape).reshape(2, -1)
    inwards = np.column_stack([down, rows - 1 - down, across, cols - 1 - across])
    lines = np.hstack([(inwards == step) * (cols, cols, rows, rows) for step in range(depth)])
    return sensing.footprints @ (open_share * lines)


def likely_contrast(level: float, spread: float) -> float:
    """How far an image of this mean and standard deviation is likely to lie from what closed cells give.

    The readings cannot say, since a detector's offset passes for a level.
    """
    return max(abs(level), 4 * spread)
