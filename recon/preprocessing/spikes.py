"""Readings that all the others contradict."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.preprocessing.evidence import Fit
from maskraster.recon.sensing import Sensing
from maskraster.recon.spectrum import to_cosines

THRESHOLD = 5.0
"""Standard deviations. Of sound readings, one in 1.7 million lies further out."""
READINGS_TO_FIND_SPIKES = 20
MOST_SHARE = 0.1
USUAL_SHARE = 0.005
"""Of all readings, where these cannot tell how many are spikes."""


def may_be_spikes(sensing: Sensing, labels: Ints) -> Bools:
    """Which readings can be judged by the others.

    A pattern that mixes the whole image has a Gaussian surprise. One that picks out a spot or a frequency may
    surprise because of a real feature, so there only its own repeats can speak against a reading.
    """
    if sensing.count < READINGS_TO_FIND_SPIKES:
        return np.zeros(sensing.count, bool)
    if sensing.plate and 0.25 < sensing.plate.cells.mean() < 0.75:
        return np.ones(sensing.count, bool)
    patterns = sensing.take(np.linspace(0, sensing.count - 1, 16).astype(int)).patterns()
    patterns = patterns - patterns.mean(axis=(1, 2), keepdims=True)
    mixes = min(_spread(patterns), _spread(to_cosines(patterns))) > 0.15
    return mixes | (np.bincount(labels)[labels] >= 3)


def _spread(patterns: Floats) -> float:
    """The share of its elements that a typical pattern rests on."""
    energy = patterns.reshape(len(patterns), -1) ** 2
    return float(np.median(energy.mean(axis=1) ** 2 / np.maximum((energy**2).mean(axis=1), 1e-300)))


def without_spikes(fit: Fit, suspects: Bools) -> Fit | None:
    """The fit with its spikes left out, or None if it has none. Each reading is predicted from all the others."""
    values, rejected = fit.values.copy(), fit.rejected.copy()
    surprise = np.abs(fit.weights) / np.sqrt(np.maximum(fit.diagonal, 1e-12))
    typical = np.median(surprise[~rejected]) / 0.6745
    # Spikes inflate the fitted variances, so the bulk sets the scale; one huge spike lowers it most.
    limit = THRESHOLD * max(typical, min(1, surprise.max() / (2 * THRESHOLD)) if typical < 0.6 else 1)
    for number, block in enumerate(fit.model.blocks):
        readings = block.readings
        if not np.any(surprise[readings][suspects[readings]] > limit):
            continue
        precision, weights = fit.precision_within(number), fit.weights[readings]
        while rejected.mean() < MOST_SHARE:
            open_to_doubt = suspects[readings] & ~rejected[readings]
            scores = open_to_doubt * np.abs(weights) / np.sqrt(np.maximum(np.diagonal(precision), 1e-12))
            if scores[worst := scores.argmax()] <= limit:
                break
            # A spike makes its neighbours look wrong too, so take it out before judging the next.
            influence = precision[worst] / precision[worst, worst]
            values[readings[worst]] -= weights[worst] / precision[worst, worst]
            rejected[readings[worst]] = True
            weights = weights - influence * weights[worst]
            precision = precision - np.outer(influence, precision[worst])
    return None if np.array_equal(rejected, fit.rejected) else Fit(fit.model, fit.theta, values, rejected)
