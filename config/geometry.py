"""Where the stage must be for a plate position, and how the mask's plane relates to the sample's."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat

from maskraster.config.model import Model

Skew = Annotated[float, Field(ge=-0.1, le=0.1)]


class Point(NamedTuple):
    """A stage position in the controller's own axes."""

    x_mm: float
    y_mm: float


class HandOrigin(Model):
    """An origin that was set by hand, as a scan records it."""

    at_mm: Point
    count: str | None = None
    """Names the count of positions that it belongs to. Home switches always give the same one, which has no name."""


class Geometry(Model):
    origin_mm: Point | None = None
    """The stage position at row 0, column 0. A stage without home switches leaves it out and is set by hand."""
    offset_mm: Point = Point(0.0, 0.0)
    """From the origin to where row 0, column 0 really is. Calibration sets it where the origin is a hand-set mark."""
    x_sense: Literal[1, -1] = 1
    """-1 if the stage's X falls as the position rises."""
    y_sense: Literal[1, -1] = 1
    """-1 if the stage's Y falls as the position rises."""
    swap_axes: bool = False
    """Whether X steps through rows and Y through columns, instead of the other way round."""
    scale: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    """Millimetres to command on X and Y for each true millimetre of the plate."""
    skew: tuple[Skew, Skew] = (0.0, 0.0)
    """Millimetres to add on X for each one along Y, and on Y for each one along X: the plate is mounted askew."""
    backlash_mm: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)
    """The play of X and Y. Each move goes half of it further in its direction of travel."""
    magnification: PositiveFloat | None = None
    """Size at the sample over size at the mask. Left out, axes are given at the mask."""
    inverted: bool = False
    """Whether a lens turns the image by 180°."""
    polarity: Literal[1, -1] = 1
    """-1 if a brighter pixel lowers the reading, as with an inverted plate or a lock-in phased by 180°."""

    def to_stage(self, row: float, col: float, pitch_mm: float) -> Point:
        x_cells, y_cells = (row, col) if self.swap_axes else (col, row)
        along_x, along_y = self.x_sense * x_cells * pitch_mm, self.y_sense * y_cells * pitch_mm
        first = self._first_position()
        return Point(
            first.x_mm + self.scale[0] * along_x + self.skew[0] * along_y,
            first.y_mm + self.scale[1] * along_y + self.skew[1] * along_x,
        )

    def to_cells(self, point: Point, pitch_mm: float) -> tuple[float, float]:
        """(row, col) of a stage position. Arrays in `point` give arrays."""
        first = self._first_position()
        x_mm, y_mm = point.x_mm - first.x_mm, point.y_mm - first.y_mm
        cell_mm = pitch_mm * (self.scale[0] * self.scale[1] - self.skew[0] * self.skew[1])
        x_cells = self.x_sense * (self.scale[1] * x_mm - self.skew[0] * y_mm) / cell_mm
        y_cells = self.y_sense * (self.scale[0] * y_mm - self.skew[1] * x_mm) / cell_mm
        return (x_cells, y_cells) if self.swap_axes else (y_cells, x_cells)

    def _first_position(self) -> Point:
        x_mm, y_mm = self.origin_mm or (0.0, 0.0)
        return Point(x_mm + self.offset_mm.x_mm, y_mm + self.offset_mm.y_mm)
