"""Finding a code by its three finder patterns, in a back-projection that is mostly noise."""

from functools import lru_cache
from itertools import permutations

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.two_level.qr.grid import SIZES, USUAL_BLUR, Grid, fixed_modules, share_before

_SQUARES = np.array([9, 7, 5, 3])
_DARKNESS = np.array([-33 / 81, 1, -1, 1])
"""A finder pattern and its light border as nested squares of these sides, with zero mean."""

_PEAKS = 10
_LEAST_SCORE, _LEAST_DETAIL = 5.6, 5.8
"""In standard deviations of the noise. An image without a code seldom reaches both."""
_TRIPLES = np.array([triple for triple in permutations(range(_PEAKS), 3) if triple[1] < triple[2]])


def locate(image: Floats) -> Grid | None:
    """The likeliest code in the image, of either polarity, turned by quarters and tilted by up to about 15°."""
    shape = (image.shape[0], image.shape[1])
    if min(shape) < SIZES[0] or not np.ptp(image):
        return None
    image = (image - image.mean()) / image.std()
    pitches, down, across, norms = _templates(shape)
    matches = np.sum(_DARKNESS[:, None, None] * (down @ image @ across), axis=1) / norms
    candidates = [
        (score, sign, size, finders)
        for sign in (1, -1)
        for score, size, finders in _corners(sign * matches, pitches)
        if score > _LEAST_SCORE
    ]
    candidates.sort(key=lambda candidate: -candidate[0])
    grids = [(sign, Grid.through(shape, size, finders)) for _, sign, size, finders in candidates[:4]]
    ranked = [(*_match(sign * image, grid), grid) for sign, grid in grids]
    sharp = [(match, grid) for match, detail, grid in ranked if detail > _LEAST_DETAIL]
    return max(sharp, key=lambda pair: pair[0])[1] if sharp else None


@lru_cache(maxsize=4)
def _templates(shape: Shape) -> tuple[Floats, Floats, Floats, Floats]:
    """The pitches tried and, centred on every half pixel, the squares' profiles and the whole pattern's norm."""
    pitches = np.exp(np.arange(0, np.log(min(shape) / SIZES[0]) + 0.06, 0.09))
    halves = (pitches[:, None] * _SQUARES / 2)[:, :, None]
    distances = np.arange(0, max(shape), 0.5)
    profiles = share_before(distances + halves, USUAL_BLUR) - share_before(distances - halves, USUAL_BLUR)
    down, across = (
        profiles.take(abs(np.arange(2 * side - 1)[:, None] - 2 * np.arange(side)), axis=2) for side in shape
    )
    overlaps = [np.einsum("pkci,plci->pklc", profile, profile) for profile in (down, across)]
    weighted = np.outer(_DARKNESS, _DARKNESS)[..., None] * overlaps[0]
    norms = np.sqrt(np.einsum("pklr,pklc->prc", weighted, overlaps[1], optimize=True))
    return pitches, down, np.ascontiguousarray(across.swapaxes(2, 3)), norms


def _corners(matches: Floats, pitches: Floats) -> list[tuple[float, int, Floats]]:
    """Score, size and centres for each three of the strongest peaks that lie as a code's finder patterns do."""
    best = matches.max(axis=0)
    peaks = np.where(best == ndimage.maximum_filter(best, 5), best, -np.inf)
    rows, cols = np.unravel_index(np.argpartition(-peaks, _PEAKS, axis=None)[:_PEAKS], best.shape)
    points = (cols + 1j * rows)[_TRIPLES] / 2
    one, other = (points[:, 1:] - points[:, :1]).T
    square = np.abs(one**2 + other**2) < 0.3 * np.abs(one * other)
    upright = np.abs(np.angle(one**4)) < 4 * np.radians(17)
    found = []
    for triple, side in zip(
        *(part[square & upright] for part in (_TRIPLES, np.sqrt(np.abs(one * other)))), strict=True
    ):
        for size in SIZES:
            misses = np.abs(np.log(pitches * (size - 7) / side))
            if misses.min() < 0.07:
                scores = matches[misses.argmin(), rows[triple], cols[triple]]
                # The weakest counts double, so that two striking shapes and any third point make no code.
                score = (scores.sum() + scores.min()) * np.sqrt(3) / 4
                found.append((float(score), size, np.c_[rows[triple], cols[triple]] / 2))
    return found


def _match(image: Floats, grid: Grid) -> tuple[float, float]:
    """The correlation with the modules that are known beforehand, and with their fine detail, which blobs lack."""
    near = grid.near().reshape(grid.shape)
    template = (grid.coverage() @ fixed_modules(grid.size).ravel()).reshape(grid.shape)
    whole, detail = near * (template - template[near].mean()), template - ndimage.gaussian_filter(template, grid.pitch)
    return float(np.sum(image * whole) / np.linalg.norm(whole)), float(np.sum(image * detail) / np.linalg.norm(detail))
