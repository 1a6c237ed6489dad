"""Light from the rim of the field stop, which a window at the plate's edge loses to the opaque frame.

Stray light and any offset let the window reach a little past its cells. Inside the plate that light is coded like the
rest. In the first and last rows and columns of positions it falls on the frame, and those readings all shift alike.
"""

USUAL_LOSS = 0.05
"""Of a cell, by which stray light lets a window reach past the plate."""
MOST_STRAY_LOSS = 2.2 * USUAL_LOSS
"""A greater loss is not taken out of the readings. The usual one is, to 96 %."""
SOUND_OVERHANG_CELLS = 0.15
"""The most that a sound rig's window reaches past the plate, stray light included. More is misalignment."""
WATCHED_DEPTH = 3
"""Rows and columns of positions, from each edge, in which a loss gives misalignment away."""


def likely_contrast(level: float, spread: float) -> float:
    """How far an image of this mean and standard deviation is likely to lie from what closed cells give.

    The readings cannot say, since a detector's offset passes for a level.
    """
    return max(abs(level), 4 * spread)
