"""The sampling rule of Spinoulas et al.: read next where the `bayes` posterior is least sure of the reading."""

from typing import cast

import numpy as np

from maskraster.recon.arrays import InputError, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.sensing import ScannedSensing
from maskraster.recon.solvers import bayes
from maskraster.recon.solvers.posterior import Posterior
from maskraster.recon.threads import one_blas_thread

_SAMPLE_PIXELS = 900_000
"""Pixels of all posterior samples together: 510 samples at 41 x 43, which fix a variance to 6 %."""


@one_blas_thread()
def most_uncertain(measurements: Measurements, count: int) -> Ints:
    """The (row, col) of the `count` positions r with the largest rᵀ Σ r, all in one step and the largest first.

    Positions that were read come last.
    """
    sensing = cast(ScannedSensing, measurements.sensing)
    if not sensing.is_scanned:
        raise InputError("Positions can be chosen only for a scan over a plate or a region, not for given patterns.")
    problem = prepare(measurements.as_real()).problem
    prior = bayes.HighPassPrior(problem)
    prior.learn(bayes.LIVE_ROUNDS)
    _, errors = Posterior(problem, min(_SAMPLE_PIXELS // sensing.pixels, 1000), steps=25).under(prior.gaussian())
    variance = np.mean(sensing.everywhere().forward(errors) ** 2, axis=0).ravel()
    was_read = np.isin(np.arange(sensing.pixels), sensing.place_labels())
    return np.column_stack(np.divmod(np.resize(np.lexsort([-variance, was_read]), count), sensing.shape[1]))
