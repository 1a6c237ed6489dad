"""Where a focused spot reads next: where the image has structure, and no reading is near."""

from functools import lru_cache
from math import ceil

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import Bools, Floats, Ints, Shape
from maskraster.recon.limits import is_large
from maskraster.recon.orders import pass_ends, plan_positions

FIRST_SHARE = 0.5
"""Of an adaptive raster's readings, which are spread evenly before the image has a say."""
PASSES = 4
_SMOOTHING = 1.0
"""Pixels."""
_PLAIN = 0.1
"""The interest of a pixel in a flat and certain part, against a mean of about 2."""
_ROUNDS = 10
_GREED = 0.7
"""With a higher power of the interest, readings crowd onto a few edges."""


def first_pass(shape: Shape, count: int) -> int:
    """How many of an adaptive raster's readings follow the progressive order, which they leave at the end of a pass."""
    ends = [end for end in pass_ends(shape) if end <= count]
    return min(ends, key=lambda end: abs(np.log(end / (FIRST_SHARE * count))), default=count)


@lru_cache(maxsize=4)
def readings_for_gap(shape: Shape, gap: float) -> int | None:
    """How many readings of the progressive order leave no gap wider than so many pixels. None if no number does."""

    def is_enough(count: int) -> bool:
        visited = np.zeros(shape, bool)
        visited[tuple(plan_positions(shape, count).T)] = True
        return largest_gap(visited) <= gap

    # Each square of a grid as wide as the gap needs a reading.
    ends = [end for end in pass_ends(shape) if end >= np.prod(np.array(shape) // (gap + 1))]
    return next(filter(is_enough, ends), None)


def most_telling(image: Floats, std: Floats, visited: Bools, count: int) -> Ints:
    """Choose pixels one after another, each with the largest product of its interest and its distance from all read.

    Parameters
    ----------
    image, std
        The image so far, and how unsure each pixel is.
    visited
        The pixels that were read.
    count
        How many to choose. It may not pass the number of those not read.

    Returns
    -------
    (count, 2) rows and columns.
    """
    padded = np.pad(image, 1, mode="edge")
    slope = np.hypot(padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2])
    signs = (ndimage.gaussian_filter(sign, _SMOOTHING) for sign in (slope, std))
    interest = (_PLAIN + sum(sign / (sign.mean() or 1) for sign in signs)) ** _GREED
    if is_large(image.shape):
        return _peaks_in_rounds(interest, visited, count)
    apart = ndimage.distance_transform_edt(~visited)
    rows, cols = np.arange(image.shape[0])[:, None], np.arange(image.shape[1])
    chosen = []
    for _ in range(count):
        chosen.append(at := np.unravel_index(np.argmax(apart * interest), image.shape))
        down, across = rows - at[0], cols - at[1]
        apart = np.minimum(apart, np.hypot(down, across))
    return np.array(chosen, int).reshape(-1, 2)


def _peaks_in_rounds(interest: Floats, visited: Bools, count: int) -> Ints:
    """The same rule for many pixels at a time. Each is the best of its gap, so that they hardly affect one another."""
    # The jitter leaves one peak on a plateau.
    interest, read, left = interest * np.random.default_rng(0).uniform(1, 1.001, interest.shape), visited.copy(), count
    while left:
        scores = ndimage.distance_transform_edt(~read) * interest
        peaks = np.flatnonzero((scores == ndimage.maximum_filter(scores, 3)) & ~read)
        best = peaks[np.argsort(-scores.flat[peaks])[: min(left, ceil(count / _ROUNDS))]]
        read.flat[best], left = True, left - len(best)
    return np.argwhere(read & ~visited)


def largest_gap(visited: Bools) -> float:
    """The diameter, in pixels, of the largest disc that holds the centre of no pixel that was read.

    The disc lies within the field, except along a side that is too short for it.
    """
    # A disc's centre may lie between pixels, so the search runs on a finer grid.
    finer = 2 if is_large(visited.shape) else 4
    unread = np.ones(finer * np.subtract(visited.shape, 1) + 1, bool)
    unread[::finer, ::finer] = ~visited
    radii = ndimage.distance_transform_edt(unread)
    fitting = radii
    for axis in np.ix_(*map(np.arange, unread.shape)):
        to_edge = np.minimum(axis, axis.max() - axis) + finer / 2
        fitting = np.where(radii > to_edge.max(), fitting, np.minimum(fitting, to_edge))
    # The last term is the most that the coarser grid misses beyond what the finer one does.
    return 2 * float(fitting.max()) / finer + 2**0.5 * (1 / finer - 1 / 4)
