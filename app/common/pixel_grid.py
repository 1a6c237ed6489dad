"""Where an image's pixels lie, and which of them a point, a line or a rectangle picks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from maskraster.config.errors import UserError
from maskraster.recon.arrays import Bools, Floats, Shape

XY = tuple[float, float]
Place = Sequence[float] | None
"""A point (x, y), a rectangle (x0, y0, x1, y1), or None for the whole image."""
_THINNEST_STRIP = 1 / 6


@dataclass(frozen=True)
class PixelGrid:
    """x runs to the right and y down. Lengths are in millimetres, or in pixels where `plane` is None."""

    shape: Shape
    corner: XY = (-0.5, -0.5)
    """The outer corner of the top-left pixel."""
    step: XY = (1.0, 1.0)
    plane: Literal["mask", "sample"] | None = None

    @property
    def unit(self) -> str:
        return "mm" if self.plane else "px"

    @property
    def size(self) -> XY:
        return self.shape[1] * self.step[0], self.shape[0] * self.step[1]

    @property
    def drawn_size(self) -> XY:
        """True to scale, except that a single line of pixels is drawn wide enough to see."""
        (width, height), (rows, cols) = self.size, self.shape
        return (
            max(width, height * _THINNEST_STRIP) if cols == 1 else width,
            max(height, width * _THINNEST_STRIP) if rows == 1 else height,
        )

    @property
    def captions(self) -> tuple[str, str]:
        if self.plane:
            return f"x at the {self.plane} (mm)", f"y at the {self.plane} (mm)"
        return "Column (pixels)", "Row (pixels)"

    @property
    def middle_line(self) -> tuple[XY, XY]:
        """Through the pixel centres of the middle row, or of the only column."""
        rows, cols = self.shape
        if cols == 1:
            return self.centre(0, 0), self.centre(rows - 1, 0)
        return self.centre(rows // 2, 0), self.centre(rows // 2, cols - 1)

    def centre(self, row: int, col: int) -> XY:
        return self.corner[0] + (col + 0.5) * self.step[0], self.corner[1] + (row + 0.5) * self.step[1]

    def cells(self, x: Floats | float, y: Floats | float) -> Floats:
        """(row, col) counted from the corner, so that the first pixel's centre is at 0.5."""
        return np.array([(y - self.corner[1]) / self.step[1], (x - self.corner[0]) / self.step[0]])

    def pixel_at(self, x: float, y: float) -> tuple[int, int] | None:
        row, col = self.cells(x, y)
        return (int(row), int(col)) if 0 <= row < self.shape[0] and 0 <= col < self.shape[1] else None

    def along(self, start: XY, end: XY, per_pixel: int = 1) -> tuple[Floats, Floats, Bools]:
        """Even steps along a line: their distance from its start, their `cells`, and whether they are on the image."""
        pixels = np.hypot(*(self.cells(*end) - self.cells(*start)))
        count = int(np.clip(round(per_pixel * pixels), 1, 2000)) + 1
        cells = self.cells(*np.linspace(start, end, count).T)
        inside = np.logical_and.reduce((cells >= 0) & (cells <= np.array(self.shape)[:, None]))
        return np.linspace(0, np.hypot(*np.subtract(end, start)), count), cells, inside

    def within(self, one: XY, other: XY) -> Bools:
        """The pixels whose centres lie in the rectangle with these opposite corners."""
        (top, left), (bottom, right) = np.sort([self.cells(*one), self.cells(*other)], axis=0)
        rows, cols = (np.arange(side) + 0.5 for side in self.shape)
        return np.outer((top - 1e-6 <= rows) & (rows <= bottom + 1e-6), (left - 1e-6 <= cols) & (cols <= right + 1e-6))

    def picked(self, place: Place) -> tuple[Bools, str]:
        """The pixels of a place, and its name. Raises `UserError` if it has none."""
        chosen = np.zeros(self.shape, bool)
        if place is None:
            return ~chosen, f"mean of all {chosen.size} pixels" if chosen.size > 1 else ""
        if len(place) == 4 and (chosen := self.within((place[0], place[1]), (place[2], place[3]))).any():
            return chosen, f"mean of a region of {chosen.sum()} pixels"
        if len(place) == 2 and (pixel := self.pixel_at(*place)):
            chosen[pixel] = True
            return chosen, self.named(self.centre(*pixel)) if chosen.size > 1 else ""
        raise self.missed("The point or region holds no pixel")

    def named(self, *points: XY) -> str:
        """A point, or a line from one to another."""
        return " to ".join(f"x {x:.4g}, y {y:.4g}" for x, y in points) + f" {self.unit}"

    def missed(self, what: str) -> UserError:
        (x, y), (width, height) = self.corner, self.size
        return UserError(
            f"{what}. The image runs from {x:g} to {x + width:g} {self.unit} in x, "
            f"and from {y:g} to {y + height:g} {self.unit} in y."
        )
