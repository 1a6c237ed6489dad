"""Readings that belong to an earlier or later pattern than the one recorded with them."""

from dataclasses import replace
from math import ceil, floor

import numpy as np
from scipy import sparse

from maskraster.recon.measurements import Measurements
from maskraster.recon.reading_model import ReadingModel

EVIDENCE = 12.0
"""Nats by which a lag must beat none."""
_LAGS = (1, 2, -1, 0.4)
"""In readings. A fraction is a detector that had not settled."""
_FRACTIONS = (0.15, 0.25, 0.55, 0.7, 0.85)
_READINGS = 360
"""So many settle the question."""


def find_lag(measurements: Measurements) -> float:
    """The lag under which the readings are most probable, or 0 unless one is clearly better than none."""
    first = measurements.take(np.arange(min(len(measurements), _READINGS)))

    def log_evidence(lag: float) -> float:
        trial = _with_lag(first, lag, np.arange(2, len(first) - 1))
        model = ReadingModel(trial)
        return model.fitted(None)[0].log_posterior - len(trial) * np.log(model.unit)

    evidence = {lag: log_evidence(lag) for lag in (0, *_LAGS)}
    if max(evidence.values()) < evidence[0] + EVIDENCE:
        return 0
    evidence |= {lag: log_evidence(lag) - 3 for lag in _FRACTIONS}
    return max(evidence, key=lambda lag: evidence[lag])


def without_lag(measurements: Measurements, lag: float) -> Measurements:
    """Each reading with the pattern that it saw. Those at the ends, whose pattern is unknown, are left out."""
    return _with_lag(measurements, lag, np.arange(max(ceil(lag), 0), len(measurements) + min(floor(lag), 0)))


def _with_lag(measurements: Measurements, lag: float, readings: np.ndarray) -> Measurements:
    count, part = len(measurements), lag % 1
    shares = (1 - part) * sparse.eye_array(count, k=-floor(lag)) + part * sparse.eye_array(count, k=-ceil(lag))
    return replace(measurements.take(readings), sensing=measurements.sensing.mixed(sparse.csr_array(shares)[readings]))
