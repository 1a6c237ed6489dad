"""Where the stage must be for a plate position, and how the mask's plane relates to the sample's."""

from typing import Literal, NamedTuple

from pydantic import NonNegativeFloat, PositiveFloat

from maskraster.config.model import Model


class Point(NamedTuple):
    """A stage position in the controller's own axes."""

    x_mm: float
    y_mm: float


class Geometry(Model):
    origin_mm: Point | None = None
    """The stage position at row 0, column 0. A stage without home switches leaves it out and is set by hand."""
    x_sense: Literal[1, -1] = 1
    """-1 if the stage's X falls as the position rises."""
    y_sense: Literal[1, -1] = 1
    """-1 if the stage's Y falls as the position rises."""
    swap_axes: bool = False
    """Whether X steps through rows and Y through columns, instead of the other way round."""
    scale: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    """Millimetres to command on X and Y for each true millimetre of the plate."""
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
        (x_origin, y_origin), (x_step, y_step) = self.origin_mm or (0.0, 0.0), self._steps_mm(pitch_mm)
        return Point(x_origin + x_cells * x_step, y_origin + y_cells * y_step)

    def to_cells(self, point: Point, pitch_mm: float) -> tuple[float, float]:
        """(row, col) of a stage position. Arrays in `point` give arrays."""
        (x_origin, y_origin), (x_step, y_step) = self.origin_mm or (0.0, 0.0), self._steps_mm(pitch_mm)
        x_cells, y_cells = (point.x_mm - x_origin) / x_step, (point.y_mm - y_origin) / y_step
        return (x_cells, y_cells) if self.swap_axes else (y_cells, x_cells)

    def _steps_mm(self, pitch_mm: float) -> tuple[float, float]:
        return self.x_sense * self.scale[0] * pitch_mm, self.y_sense * self.scale[1] * pitch_mm
