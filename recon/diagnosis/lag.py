"""Readings that belong to an earlier or later pattern than the one recorded with them."""

from dataclasses import replace
from math import ceil, floor

import numpy as np
from scipy import sparse

from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.evidence import Fit
from maskraster.recon.preprocessing.noise_model import NoiseModel
from maskraster.recon.preprocessing.pairs import complementary_pairs, differences, scatter_of_sums

EVIDENCE = 12.0
"""Nats by which a lag must beat none."""
_WHOLE_LAGS = (1, 2, 3, -1)
_FRACTIONS = (0.3, 0.15, 0.5, 0.7, 0.85)
"""Of a reading: a detector that had not settled. The others are tried only once some lag is evident."""
_READINGS = 360
"""So many settle the question."""


def find_lag(measurements: Measurements) -> float:
    """The lag under which the readings are most probable, or 0 unless one is clearly better than none."""
    first = measurements.take(np.arange(min(len(measurements), _READINGS)))

    if lag := _lag_that_splits_pairs(first):
        return lag
    inner = np.arange(max(_WHOLE_LAGS) + 1, len(first) - 1)
    model = NoiseModel(first.take(inner))
    fit, start = model.fitted(None)

    def gain(lag: float) -> float:
        lagged = NoiseModel(_with_lag(first, lag, inner))
        refit = lagged.fitted(replace(start, rejected=np.zeros(0, bool)))[0]
        return refit.log_posterior - fit.log_posterior - len(inner) * np.log(lagged.unit / model.unit)

    gains: dict[float, float] = {lag: gain(lag) for lag in _WHOLE_LAGS if _fits_shifted(fit, lag)}
    if _echo(fit) > 2.5:
        gains[_FRACTIONS[0]] = gain(_FRACTIONS[0])
    if max(gains.values(), default=0) < EVIDENCE:
        return 0
    whole = round(max(gains, key=lambda lag: gains[lag]))
    nearby = (step + part for step in (whole - 1, whole) for part in _FRACTIONS)
    gains |= {lag: gain(lag) - 3 for lag in nearby if lag > 0 and lag not in gains}
    return max(gains, key=lambda lag: gains[lag])


def _lag_that_splits_pairs(measurements: Measurements) -> int:
    """An odd lag joins each pattern's reading to another's complement, so that the sums of the pairs scatter."""
    if (pairs := complementary_pairs(measurements)) is None:
        return 0
    given, evidence = scatter_of_sums(measurements, pairs).var(), {}
    for lag in _WHOLE_LAGS:
        lagged = without_lag(measurements, lag)
        pairs = complementary_pairs(lagged)
        if lag % 2 and pairs is not None and scatter_of_sums(lagged, pairs).var() < given / 2:
            model = NoiseModel(differences(lagged, pairs))
            evidence[lag] = model.fitted(None)[0].log_posterior / len(pairs) - np.log(model.unit)
    return max(evidence, key=lambda lag: evidence[lag], default=0)


def _fits_shifted(fit: Fit, lag: int) -> bool:
    """Whether the model, as it stands, finds the shifted readings about as probable. Sound ones it does not."""
    shifted = fit.values[np.clip(np.arange(len(fit.values)) + lag, 0, len(fit.values) - 1)]
    return bool(shifted @ fit.whiten(shifted) < 1.25 * fit.values @ fit.weights)


def _echo(fit: Fit) -> float:
    """In standard deviations, how much of what the model misses in each reading is the reading before."""
    before = np.append(fit.values[0], fit.values[:-1])
    return float(before @ fit.weights / np.sqrt(np.maximum(before @ fit.whiten(before), 1e-12)))


def without_lag(measurements: Measurements, lag: float) -> Measurements:
    """Each reading with the pattern that it saw. Those at the ends, whose pattern is unknown, are left out."""
    return _with_lag(measurements, lag, np.arange(max(ceil(lag), 0), len(measurements) + min(floor(lag), 0)))


def _with_lag(measurements: Measurements, lag: float, readings: np.ndarray) -> Measurements:
    count, part = len(measurements), lag % 1
    shares = (1 - part) * sparse.eye_array(count, k=-floor(lag)) + part * sparse.eye_array(count, k=-ceil(lag))
    return replace(measurements.take(readings), sensing=measurements.sensing.mixed(sparse.csr_array(shares)[readings]))
