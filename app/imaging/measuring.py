"""Lengths, widths and areas on any image, in its own unit of length."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from maskraster.app.common.colour_scale import finite_median
from maskraster.app.common.pixel_grid import XY, PixelGrid, Place
from maskraster.recon.arrays import Floats

_STEPS_PER_PIXEL = 4
_END_SHARE = 0.1
_FURTHEST_SHIFT, _COMPARED_SIDE = 3, 128
_ALIKE, _MOST_UNLIKE = 0.01, 0.3
"""One less the correlation of two images: below the first a shift does no harm, and above the second they differ."""


@dataclass(frozen=True)
class HalfHeight:
    """Where a peak or a dip crosses the level halfway between its top and the background."""

    level: float
    start: float
    end: float

    @property
    def width(self) -> float:
        return self.end - self.start


def values_along(image: Floats, grid: PixelGrid, start: XY, end: XY) -> tuple[Floats, Floats]:
    """The distance along a line, and the values there, interpolated between pixel centres. NaN off the image."""
    distances, cells, inside = grid.along(start, end, _STEPS_PER_PIXEL)
    centred = np.clip(cells - 0.5, 0, np.array(grid.shape)[:, None] - 1).round(9)
    (top, left), (bottom, right) = np.floor(centred).astype(int), np.ceil(centred).astype(int)
    down, across = centred % 1
    upper, lower = (image[row, left] * (1 - across) + image[row, right] * across for row in (top, bottom))
    return distances, np.where(inside, upper * (1 - down) + lower * down, np.nan)


def half_height(distances: Floats, values: Floats) -> HalfHeight | None:
    """Of the peak or dip that stands out most from the line's two ends. None unless it falls off on both sides."""
    known = np.isfinite(values)
    distances, values = distances[known], values[known]
    if len(values) < 3:
        return None
    count = max(round(_END_SHARE * len(values)), 1)
    ends = np.median(values[:count]), np.median(values[-count:])
    heights = values - np.mean(ends)
    top = int(np.abs(heights).argmax())
    # At a step, the ends differ by more than anything stands out from them.
    if abs(heights[top]) <= abs(ends[0] - ends[1]):
        return None
    shares = heights / heights[top] - 0.5
    below = np.flatnonzero(shares < 0)
    if not (below.size and below[0] < top < below[-1]):
        return None
    pairs = (outer := below[below < top][-1], outer + 1), (outer := below[below > top][0], outer - 1)
    start, end = (float(np.interp(0, shares[[*pair]], distances[[*pair]])) for pair in pairs)
    return HalfHeight(float(values[top] - heights[top] / 2), start, end)


def shift_between(before: Floats, after: Floats) -> tuple[int, int] | None:
    """By how many pixels down and across the same picture has moved. None unless that is plain."""
    middle = tuple(slice(max((side - _COMPARED_SIDE) // 2, 0), (side + _COMPARED_SIDE) // 2) for side in before.shape)
    before, after = (np.nan_to_num(each[middle] - finite_median(each[middle])) for each in (before, after))
    reach = min(_FURTHEST_SHIFT, min(before.shape) // 5)
    inner = before[reach : before.shape[0] - reach, reach : before.shape[1] - reach]
    unlike = {}
    for down, across in product(range(-reach, reach + 1), repeat=2):
        moved = after[reach + down :, reach + across :][: inner.shape[0], : inner.shape[1]]
        one, other = inner - inner.mean(), moved - moved.mean()
        unlike[down, across] = 1 - np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) or np.inf)
    best = min(unlike, key=unlike.__getitem__)
    return best if unlike[best] < min(_MOST_UNLIKE, unlike[0, 0] / 2) and unlike[0, 0] > _ALIKE else None


def area_above(image: Floats, grid: PixelGrid, threshold: float, place: Place = None) -> float:
    """Of the pixels above the threshold, in the square of the grid's unit."""
    return np.count_nonzero((image > threshold) & grid.picked(place)[0]) * grid.step[0] * grid.step[1]
