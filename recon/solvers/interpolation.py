"""The smoothest surface through the pixels that were read, in a time that is proportional to the pixels."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats
from maskraster.recon.solvers.bayes import neighbourhood_mean

_TENSION = 0.15
"""Keeps the surface from overshooting beside an edge, and levels it far from all readings."""
_STEPS = 10
_SETTLED = 1e-20


def interpolated(values: Floats, known: Bools, steps: int = _STEPS) -> Floats:
    """Fill the unknown pixels with a spline in tension (Smith and Wessel, Geophysics 1990).

    The same problem at half the resolution gives the start, so that a few conjugate-gradient steps suffice.

    Parameters
    ----------
    values, known
        An image, and which of its pixels count. At least one must.
    steps
        At each resolution. With 0 the result is a mean of the nearest known values, which never overshoots.
    """
    if known.all():
        return values
    # Single precision takes half the time, and is enough once level and unit are taken out.
    level, scale = values[known].mean(), np.ptp(values[known]) or 1
    surface = _surface((np.where(known, values - level, 0) / scale).astype(np.float32), known, steps)
    return np.where(known, values, level + scale * surface.astype(float))


def _surface(values: Floats, known: Bools, steps: int) -> Floats:
    """`values` are zero where they are not known."""
    if known.all():
        return values
    sums, counts = _halved(values), _halved(known.astype(values.dtype))
    coarse = _surface(sums / np.maximum(counts, 1), counts > 0, steps)
    start = neighbourhood_mean(coarse.repeat(2, axis=0).repeat(2, axis=1))[: known.shape[0], : known.shape[1]]
    image, free = np.where(known, values, start), ~known

    def stiffness(surface: Floats) -> Floats:
        bends = _bends(surface)
        return free * (_bends(bends) + _TENSION * bends)

    residual = direction = -stiffness(image)
    size = np.vdot(residual, residual)
    for _ in range(steps):
        pushed = stiffness(direction)
        if (resistance := np.vdot(direction, pushed)) <= _SETTLED:
            break
        image += size / resistance * direction
        residual = residual - size / resistance * pushed
        size, before = np.vdot(residual, residual), size
        direction = residual + size / before * direction
    return image


def _halved(image: Floats) -> Floats:
    """The sums of blocks of 2 × 2 pixels."""
    even = np.pad(image, [(0, side % 2) for side in image.shape])
    return even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2]


def _bends(image: Floats) -> Floats:
    """Minus the Laplacian, with free edges."""
    bends = np.zeros_like(image)
    for before, after in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        rise = image[after] - image[before]
        bends[before] -= rise
        bends[after] += rise
    return bends
