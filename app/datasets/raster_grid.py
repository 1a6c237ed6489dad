"""The grid of a raster scan, from positions in any order and with some jitter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maskraster.app.common.pixel_grid import PixelGrid
from maskraster.app.datasets.options import AmbiguityError, OpenChoice
from maskraster.recon import SpotSensing
from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.limits import MAX_PIXELS, MAX_RASTER_PIXELS, check_size

_COHERENCE = 0.7
"""|mean exp(2πi · position / step)|. Jitter of 0.13 step rms gives this, and a wrong step gives a third at most."""
_FURTHEST_OFF = 0.45
"""In steps."""
_OVERSAMPLING = 8
_SPARSEST = 200
"""Pixels to a reading. A large grid that is emptier is only the last digit of scattered positions."""
UNITS = {"mm": "", "um": "", "cm": "", "m": "", "in": ""}
NO_UNIT = OpenChoice("position_unit", "The positions have no unit of length, so the axes count pixels.", UNITS)


@dataclass(frozen=True)
class RasterGrid:
    shape: Shape
    positions: Floats
    """The (row, col) of each reading."""
    first: tuple[float, float]
    step: tuple[float, float]
    """Both as (x, y), in the unit of the positions."""

    @property
    def sensing(self) -> SpotSensing:
        return SpotSensing.settled(self.shape, self.positions)

    @property
    def share_read(self) -> float:
        """Of the pixels. A scan that stopped early counts as complete, so its last line is left out."""
        read = np.zeros(self.shape, bool)
        read[tuple(self.positions.round().astype(int).T)] = True
        row, col = self.positions[-1].round().astype(int)
        rests = [np.delete(read, line, axis) for axis, line in enumerate((row, col)) if self.shape[axis] > 1]
        return float(max(each.mean() for each in (read, *rests)))

    def in_mm(self, per_unit: float = 1.0) -> PixelGrid:
        # Six digits, so that a step of 0.1 does not come out as 0.09999999999999998.
        (x, y), (dx, dy) = np.multiply(self.first, per_unit), (float(f"{per_unit * step:.6g}") for step in self.step)
        return PixelGrid(self.shape, (round(float(x - dx / 2), 9), round(float(y - dy / 2), 9)), (dx, dy), "sample")


def find_grid(x: Floats, y: Floats, shape: Shape | None = None) -> RasterGrid:
    """Find the even grid on which positions lie. Rows run with rising y, and columns with rising x.

    Parameters
    ----------
    x, y
        Of each reading.
    shape
        Spreads this many rows and columns over the positions instead. Readings may then lie between pixels.

    Raises
    ------
    AmbiguityError
        If the positions lie on no grid, or on one past the limit of an image's size.
    """
    if shape:
        check_size(shape, raster=True)
        steps = [np.ptp(axis) / (side - 1) if side > 1 else 0.0 for axis, side in zip((x, y), shape[::-1], strict=True)]
        cells = [(axis - axis.min()) / (step or np.inf) for axis, step in zip((x, y), steps, strict=True)]
        positions = np.column_stack(cells[::-1]).round(6).clip(0, np.subtract(shape, 1))
        return RasterGrid(shape, positions, (float(x.min()), float(y.min())), _both(steps))
    lines = [_lines(x), _lines(y)]
    for along, across in ((0, 1), (1, 0)):
        # One axis alone tells the readings apart, so what varies along the other is the jitter of a line scan.
        found = lines[along]
        if found and len(np.unique(found[2])) > 0.9 * len(x) and np.ptp((x, y)[across]) < found[1] / 2:
            lines[across] = float(np.mean((x, y)[across])), 0.0, np.zeros(len(x))
    if not (lines[0] and lines[1]):
        raise _ask_for_shape("The positions do not lie on an even grid.", x, y, len(x))
    (left, dx, cols), (top, dy, rows) = lines[0], lines[1]
    shape = int(rows.max()) + 1, int(cols.max()) + 1
    if shape[0] * shape[1] > (most := min(max(MAX_PIXELS, _SPARSEST * len(x)), MAX_RASTER_PIXELS)):
        doubt = f"A grid of {shape[0]} x {shape[1]} is past the limit of {most:,} pixels. A coarser one is not."
        raise _ask_for_shape(doubt, x, y, len(x))
    return RasterGrid(shape, np.column_stack([rows, cols]), (left, top), _both([dx, dy]))


def _lines(places: Floats) -> tuple[float, float, Floats] | None:
    """The first line, the step and each place's line, for the coarsest even spacing that fits."""
    low, span = places.min(), np.ptp(places)
    if span <= 1e-9 * abs(low):
        return float(low), 0.0, np.zeros(len(places))
    # Repeated readings of one position would make every step look right.
    distinct = np.unique((places - low) / span)
    bins = _OVERSAMPLING * min(max(4 * len(distinct), 256), MAX_PIXELS)
    counts = np.bincount(np.rint(distinct * bins).astype(int))
    waves = np.fft.rfft(counts, 2 * _OVERSAMPLING * bins)[: 2 * bins] / len(distinct)
    height = np.abs(waves)
    for peak in np.flatnonzero((height[1:-1] > _COHERENCE) & (height[1:-1] >= np.maximum(height[:-2], height[2:]))) + 1:
        lines = np.rint((places - low) / span * peak / (2 * _OVERSAMPLING) + np.angle(waves[peak]) / (2 * np.pi))
        if (lines := lines - lines.min()).any():
            step, first = np.polyfit(lines, places, 1)
            if np.abs(first + step * lines - places).max() < _FURTHEST_OFF * step and not _hides_finer(places, lines):
                return float(first), float(step), lines
    return None


def _hides_finer(places: Floats, lines: Floats) -> bool:
    """Whether the places near a line are exact repeats of a few values that are evenly spaced with all the others."""
    distinct, counts = np.unique(places, return_counts=True)
    if len(distinct) == len(np.unique(lines)):
        return False
    # Jitter that is rounded to a read-out's last digit repeats too, but some of its values are much rarer than others.
    steps = np.diff(distinct) / np.diff(distinct).min()
    return bool(np.allclose(steps, np.rint(steps), atol=0.01) and counts.min() == counts.max() and steps.max() < 20)


def _both(steps: Sequence[float | np.floating]) -> tuple[float, float]:
    """A single line's pixels are taken to be square."""
    return float(steps[0] or steps[1] or 1), float(steps[1] or steps[0] or 1)


def _ask_for_shape(doubt: str, x: Floats, y: Floats, pixels: int) -> AmbiguityError:
    pixels = min(pixels, MAX_RASTER_PIXELS)
    rows = int(np.clip(np.sqrt(pixels * np.ptp(y) / (np.ptp(x) or 1e-300)), 1, pixels))
    return AmbiguityError(OpenChoice("shape", doubt, {f"{rows}x{pixels // rows}": ""}, "ROWSxCOLS"))
