"""Spikes that the noise model cannot see, because it predicts a reading far less well than a sharp image does."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import DivergedError, Floats, Ints, Shape
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.preprocessing.spikes import THRESHOLD, may_be_spikes
from maskraster.recon.problem import Estimate

_QUIET_DB = 32
"""At a lower SNR, any reading that is worth leaving out has stood out to the noise model."""
_SLACK = 0.1
"""Of the variance with which the image predicts a reading. With so much more noise, the prior resists a spike."""


def without_faint_spikes(prepared: Prepared, sharp: Estimate) -> Prepared:
    """Leave out the readings that an image refuses to follow once it is given some slack.

    Parameters
    ----------
    prepared, sharp
        The readings, and their image by `learned`.
    """
    from maskraster.recon.learned.solver import surprises  # slow to import

    problem, sensing = prepared.problem, prepared.problem.sensing
    if not sensing.plate or prepared.snr_db < _QUIET_DB:
        return prepared
    slack = _SLACK * sensing.gains * (0 if sharp.std is None else np.mean(sharp.std**2))
    try:
        sizes = np.abs(surprises(replace(problem, noise_variance=problem.noise_variance + slack)))
    except DivergedError:
        return prepared
    places = sensing.place_labels()
    spikes = may_be_spikes(sensing, places) & (sizes > THRESHOLD * np.median(sizes) / 0.6745)
    spikes &= sizes > THRESHOLD * _along_its_lines(sizes, places, sensing.shape)
    # A spike makes its neighbours look wrong too. The plate repeats, so opposite edges are neighbours.
    plane = np.zeros(sensing.shape)
    np.maximum.at(plane.ravel(), places, sizes)
    spikes &= sizes >= ndimage.maximum_filter(plane, 3, mode="wrap").flat[places]
    if not spikes.any():
        return prepared
    new_rows = np.append(np.where(spikes, -1, np.cumsum(~spikes) - 1), -1)
    return replace(prepared, problem=problem.take(np.flatnonzero(~spikes)), rows=new_rows[prepared.rows])


def _along_its_lines(sizes: Floats, places: Ints, shape: Shape) -> Floats:
    """For each reading, the median size in its row or in its column of positions, whichever is larger.

    A level or upright edge in the sample shows in a few rows or columns of positions alone. The readings change
    steeply there, so that the least error of position surprises.
    """
    along_lines = [
        np.asarray(ndimage.median(sizes, lines, np.arange(side)))[lines]
        for lines, side in zip(np.divmod(places, shape[1]), shape, strict=True)
    ]
    return np.max(along_lines, axis=0)
