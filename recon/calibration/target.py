"""The alignment target: one sheet with rectangular openings, and how it looks from the mask.

The F fixes the orientation and the slits the blur. The four tabs run out under the field stop, so a scan sees the
stop's own edges: that is what tells a shifted plate from a shifted target.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from maskraster.recon.arrays import Floats, Shape

OPENINGS = np.array(
    [
        *[(0.24, 0.36, 0.20, 0.78), (0.36, 0.70, 0.20, 0.32), (0.36, 0.58, 0.43, 0.54)],
        *[(0.48, 0.52, 0.64, 0.80), (0.56, 0.60, 0.64, 0.80), (0.64, 0.68, 0.64, 0.80)],
        *[(0.76, 0.92, 0.20, 0.24), (0.76, 0.92, 0.28, 0.32), (0.76, 0.92, 0.36, 0.40)],
        *[(-0.15, 0.12, 0.12, 0.45), (0.86, 1.15, 0.55, 0.88), (0.52, 0.88, -0.15, 0.11), (0.10, 0.46, 0.88, 1.15)],
    ]
)
"""Left, right, top and bottom, as shares of the window's width and height. None overlaps another."""


@dataclass(frozen=True)
class Placement:
    """How the target lies in the window."""

    flips: tuple[int, int] = (1, 1)
    """-1 where it is reversed from top to bottom, and from left to right. Both make a half turn."""
    shift: tuple[float, float] = (0.0, 0.0)
    """Rows and columns."""
    turn: float = 0.0
    """Radians, clockwise."""
    size: float = 1.0

    @property
    def mirrored(self) -> bool:
        return self.flips[0] != self.flips[1]

    @property
    def inverted(self) -> bool:
        return self.flips == (-1, -1)


def from_centre(shape: Shape, fine: int) -> tuple[Floats, Floats]:
    """A column and a row of the distances, in cells, from the window's centre to `fine` points in each cell."""
    rows, cols = ((np.arange(side * fine) + 0.5) / fine - side / 2 for side in shape)
    return rows[:, None], cols[None, :]


def openings_seen(shape: Shape, fine: int, placement: Placement, blur: float) -> Floats:
    """1 in the openings and 0 on the sheet, through a Gaussian blur whose standard deviation is `blur` cells."""
    rows, cols = from_centre(shape, fine)
    rows, cols = rows - placement.shift[0], cols - placement.shift[1]
    cos, sin = np.cos(placement.turn), np.sin(placement.turn)
    y, x = placement.flips[0] * (cos * rows - sin * cols) / blur, placement.flips[1] * (sin * rows + cos * cols) / blur
    seen = np.zeros(x.shape)
    for left, right, top, bottom in (OPENINGS - 0.5) * np.repeat(shape[::-1], 2) * placement.size / blur:
        near = (x > left - 5) & (x < right + 5) & (y > top - 5) & (y < bottom + 5)
        seen[near] += (ndtr(x[near] - left) - ndtr(x[near] - right)) * (ndtr(y[near] - top) - ndtr(y[near] - bottom))
    return seen
