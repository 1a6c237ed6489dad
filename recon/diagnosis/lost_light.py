"""What the readings near the plate's edges say about where it is.

The readings in one row or column of positions deviate alike from the image's stationary field, for two reasons:

    lost light: the part of the window that falls on the frame, times the image's contrast against closed cells;
    straight lines along the sample's own edges, which are Gaussian with an unknown strength.

A sound rig loses only stray light. Each misplacement of the plate has a marginal likelihood in closed form, and
summing over the contrast and the lines' strength gives the odds that the rig is not sound.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.special import logsumexp

from maskraster.recon.arrays import Floats
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.noise_model import NoiseModel
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.preprocessing.rim import USUAL_LOSS, WATCHED_DEPTH, likely_contrast
from maskraster.recon.preprocessing.spikes import MOST_SHARE
from maskraster.recon.sensing.misplacement import lost_cells

HARMLESS_CELLS = 0.35
"""Of error at the plate's edge. With a quiet detector, a sound rig's stray light is fitted as up to 0.3."""
_DEPTH = 2 * WATCHED_DEPTH
_DEPTHS = np.repeat(np.arange(_DEPTH), 4)
"""Of each of `Sensing.rim_curves`."""
_OFFSETS, _STRETCHES = np.arange(-5, 5.01, 0.25), np.array([0.0, 0.5, 1.0])
"""Cells at the plate's edge."""
_SOUND = 0, len(_OFFSETS) // 2, len(_OFFSETS) // 2
_LINES = np.geomspace(0.04, 40, 7)
"""Strengths of the sample's own lines, against the image's standard deviation. Each is e times rarer than the last."""
_FAINT = 2
"""So many of them are no more than stray light draws."""


@dataclass(frozen=True)
class Overhang:
    """A misplacement, in cells at the plate's edge, and a contrast in the image's units."""

    offset: tuple[float, float]
    stretch: float
    contrast: float


@dataclass(frozen=True)
class LostLight:
    overhangs: list[Overhang]
    """The most probable one for each stretch that comes into question."""
    of_overhang: float
    """The evidence in nats for a harmful overhang, against any sample on a sound rig."""
    of_anything: float
    """The evidence for an overhang or for lines, against neither. It is never less."""


def lost_light(prepared: Prepared) -> LostLight:
    """Weigh every misplacement against the readings of a bare plate."""
    problem, plate = prepared.problem, prepared.problem.sensing.plate
    assert plate
    information, score = _at_the_rim(prepared)
    level = problem.level / problem.scale
    sizes = np.copysign(np.geomspace(0.7, 1.5 * likely_contrast(level, 1), 6), level)
    contrasts, losses = np.array([sizes, -sizes]), _losses(plate)

    # Stray light is known only to about a third. On a blank sample it is all that there is to see.
    own, stray = np.outer(_LINES, _DEPTHS < WATCHED_DEPTH), USUAL_LOSS / 3 * level * (_DEPTHS < 2)
    by_lines = np.array([_likelihood(information, score, losses, contrasts, lines) for lines in np.hypot(own, stray)])
    by_lines -= np.arange(len(_LINES)).reshape(-1, 1, 1, 1, 1, 1)
    odds = np.exp(by_lines - by_lines.max()).sum(axis=0) * _prior()[..., None, None]
    # The frame takes light away. Only a detector's offset can give the level the other sign, so that proves nothing.
    harmful = np.log(odds[..., 0, :].sum() + 1e-300) + by_lines.max()
    sound = by_lines[:, *_SOUND, 0]

    overhangs = []
    for stretch, each in zip(_STRETCHES, odds, strict=True):
        down, across, *contrast = np.unravel_index(each.argmax(), each.shape)
        if each.max() >= 0.01 * odds.max():
            offset = float(_OFFSETS[down]), float(_OFFSETS[across])
            overhangs.append(Overhang(offset, float(stretch), problem.scale * float(contrasts[*contrast])))
    anything = np.logaddexp(harmful, logsumexp(sound))
    return LostLight(overhangs, float(harmful - logsumexp(sound)), float(anything - logsumexp(sound[:_FAINT])))


def _at_the_rim(prepared: Prepared) -> tuple[Floats, Floats]:
    """Bᵀ P B and Bᵀ P y, for the rim's curves B in the problem's units and the noise model's precision P."""
    sensing, spikes = prepared.measurements.sensing, prepared.rejected
    on_rim = sensing.rim_curves().any(axis=1)
    # A gross loss passes for spikes, but those would be scattered. In a sweep they gather at any steep edge.
    if not sensing.sweeps and spikes[on_rim].sum() > 2 + MOST_SHARE * on_rim.sum() / 2:
        spikes = spikes & ~on_rim
    readings = prepared.measurements.take(np.flatnonzero(~spikes))
    model = NoiseModel(readings, with_rim=False)
    fit, _ = model.fitted(replace(prepared.start, rejected=np.zeros(0, bool)))
    curves = readings.sensing.rim_curves(_DEPTH) * prepared.problem.scale / model.unit
    return curves.T @ fit.whiten(curves), fit.weights @ curves


def _likelihood(information: Floats, score: Floats, losses: Floats, contrasts: Floats, lines: Floats) -> Floats:
    """Its logarithm for each of the losses and contrasts, with lines of these standard deviations integrated out."""
    inner = np.eye(len(lines)) + np.outer(lines, lines) * information
    covariance = lines[:, None] * np.linalg.solve(inner, np.diag(lines))
    left = np.eye(len(lines)) - information @ covariance
    overlap, size = losses @ (left @ score), np.sum(losses @ (left @ information) * losses, axis=-1)
    of_lines = (score @ covariance @ score - np.linalg.slogdet(inner)[1]) / 2
    return of_lines - np.multiply.outer(overlap, contrasts) - np.multiply.outer(size, contrasts**2 / 2)


def _prior() -> Floats:
    """Of each harmful stretch, offset down and offset across. Most such offsets are about one cell."""
    stretch, down, across = np.meshgrid(_STRETCHES, abs(_OFFSETS), abs(_OFFSETS), indexing="ij")
    weights = np.exp(-down - across) * (stretch + np.maximum(down, across) > HARMLESS_CELLS)
    return weights / weights.sum()


@lru_cache(maxsize=2)
def _losses(plate: Plate) -> Floats:
    """(stretches, offsets down, offsets across, curves): the lines of cells lost, as amounts of the rim's curves."""
    shape, lines = np.array(plate.shape), np.zeros((2, len(_STRETCHES), len(_OFFSETS), _DEPTH, 4))
    for axis, is_far in product(range(2), range(2)):
        middle = (shape[axis] - 1) / 2
        outwards = (middle - np.arange(_DEPTH)) * (2 * is_far - 1)
        moved = middle + outwards * (1 + _STRETCHES[:, None, None] / middle) + _OFFSETS[:, None]
        positions = np.where(np.arange(2) == axis, moved[..., None], shape // 2)
        lines[axis, ..., 2 * axis + is_far] = lost_cells(plate, positions) / (plate.cells.mean() * shape[1 - axis])
    down, across = lines.reshape(2, len(_STRETCHES), len(_OFFSETS), -1)
    return np.maximum(down[:, :, None] + across[:, None], USUAL_LOSS * (_DEPTHS == 0))
