"""Any solver on a large raster, tile by tile. Under a focused spot, distant pixels say nothing about one another."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import numpy as np

from maskraster.recon.arrays import Bools, DivergedError, Floats
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.solvers import Solver
from maskraster.recon.threads import in_parallel

Tile = tuple[slice, slice]
_SIDE, _OVERLAP = 80, 8
"""Pixels. A tile reaches so far into each neighbour, and fades out over twice that."""
_LEAST_SHARE = 0.015
"""With fewer of a tile's pixels read, no prior does better than interpolation."""


@dataclass(frozen=True)
class ReadPixels:
    """A raster's readings, pixel by pixel."""

    image: Floats
    """Interpolated where nothing was read."""
    known: Bools
    noise_variance: Floats


def tiles_of(known: Bools) -> list[Tile]:
    """Those that hold enough readings to be solved."""
    cuts = (np.linspace(0, side, ceil(side / _SIDE) + 1).round().astype(int).tolist() for side in known.shape)
    down, across = ([slice(max(start - _OVERLAP, 0), end + _OVERLAP) for start, end in pairwise(each)] for each in cuts)
    return [tile for tile in product(down, across) if known[tile].mean() >= _LEAST_SHARE and known[tile].sum() > 1]


def solved_in_tiles(solver: Solver, pixels: ReadPixels, tiles: list[Tile]) -> Floats:
    """Outside these tiles, and where the solver diverges, the image stays as it is."""
    changes, weights = np.zeros((2, *pixels.image.shape))
    for tile, image in zip(tiles, in_parallel(lambda tile: _solved(solver, pixels, tile), tiles), strict=True):
        fade = np.outer(*(np.minimum(np.minimum(i := np.arange(n) + 0.5, n - i), 2 * _OVERLAP) for n in image.shape))
        changes[tile] += fade * (image - pixels.image[tile])
        weights[tile] += fade
    return pixels.image + changes / np.where(weights > 0, weights, 1)


def _solved(solver: Solver, pixels: ReadPixels, tile: Tile) -> Floats:
    image, known = pixels.image[tile], pixels.known[tile]
    noise = pixels.noise_variance[tile][known]
    level, scale = float(image.mean()), float(np.sqrt(max(image.var(), noise.mean())))
    sensing = SpotSensing.settled(known.shape, np.argwhere(known))
    problem = Problem(
        sensing, (image[known] - level) / scale, noise / scale**2, np.zeros((len(noise), 0)), level, scale
    )
    try:
        return problem.in_own_units(solver.solve(problem, live=True).image)
    except DivergedError:
        return image
