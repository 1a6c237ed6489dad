"""Spikes that the noise model cannot see, because it predicts a reading far less well than a sharp image does."""

from dataclasses import replace

import numpy as np

from maskraster.recon.learned.data_step import data_step
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.preprocessing.spikes import THRESHOLD, may_be_spikes
from maskraster.recon.problem import DivergedError, Estimate
from maskraster.recon.solvers import LEARNED

_QUIET_DB = 33
"""At a lower SNR, any reading that is worth leaving out has stood out to the noise model."""
_MOST_SHARE = 0.02
"""More are no spikes, but an error of the model."""
_SLACK = 0.1
"""Of the variance with which the image predicts a reading. With so much more noise, the prior resists a spike."""


def without_faint_spikes(prepared: Prepared, sharp: Estimate) -> Prepared:
    """Leave out the readings that an image refuses to follow once it is given some slack.

    Parameters
    ----------
    prepared, sharp
        The readings, and their image by `learned`.
    """
    problem, sensing = prepared.problem, prepared.problem.sensing
    if not sensing.plate or prepared.snr_db < _QUIET_DB:
        return prepared
    slack = _SLACK * sensing.gains * (0 if sharp.std is None else np.mean(sharp.std**2))
    slackened = replace(problem, noise_variance=problem.noise_variance + slack)
    try:
        image = LEARNED.solve(slackened, live=True).image
    except DivergedError:
        return prepared
    misfit = np.abs(data_step(slackened).weighted((problem.values - sensing.forward(image))[None])[0])
    spikes = may_be_spikes(sensing, sensing.place_labels()) & (misfit > THRESHOLD * np.median(misfit) / 0.6745)
    if not 0 < spikes.mean() < _MOST_SHARE:
        return prepared
    new_rows = np.append(np.where(spikes, -1, np.cumsum(~spikes) - 1), -1)
    return replace(prepared, problem=problem.take(np.flatnonzero(~spikes)), rows=new_rows[prepared.rows])
