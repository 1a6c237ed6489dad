"""The ways in which a detector's level may wander during a scan."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import Measurements

READINGS_TO_FIT_DRIFT = 24
MOST_STEPS = 48
USUAL_GAIN_DRIFT = 0.0015
"""How far a detector's gain wanders (rms) during a scan, as a share of the readings, where they cannot tell."""
_BAND_WAVES = 12
_MOST_WAVES = 160


def drift_shapes(measurements: Measurements, repeats: np.ndarray) -> dict[str, Floats]:
    """For each kind of drift, (count, K) curves whose sum with N(0, 1) amounts is a drift of unit variance.

    Every curve has zero mean, since a constant cannot be told from the image's own level.
    `repeats` marks the readings whose pattern was read before.
    """
    count = len(measurements)
    if count < READINGS_TO_FIT_DRIFT:
        return {}
    times = _times(measurements)
    time = ((times - times.min()) / np.ptp(times))[:, None]
    shapes = {}
    if _separable(measurements, time.ravel(), repeats):
        waves = np.arange(1, int(np.clip(count // 16, min(count // 6, 40), _MOST_WAVES)) + 1)
        shapes["trend"] = _bumps(time, 0.4)
        shapes["swing"] = _bumps(time, 0.12)
        shapes["walk"] = np.cos(np.pi * waves * time) / waves
    if measurements.segments is not None and (starts := np.flatnonzero(np.diff(measurements.segments)) + 1).size:
        after_longest_gaps = starts[np.argsort(times[starts - 1] - times[starts], kind="stable")[:MOST_STEPS]]
        shapes["steps"] = 1.0 * (np.arange(count)[:, None] >= after_longest_gaps)
    centred = {kind: curves - curves.mean(axis=0) for kind, curves in shapes.items()}
    return {kind: curves * np.sqrt(count) / np.linalg.norm(curves) for kind, curves in centred.items()}


def inseparable_drift(measurements: Measurements, repeats: np.ndarray) -> float:
    """The variance of the drift that may pass for bands in the image: 0 where the path separates the two.

    It is that of a usual detector, unless the readings vary less than that over time.
    """
    if len(measurements) < READINGS_TO_FIT_DRIFT:
        return 0.0
    times, values = _times(measurements), measurements.values
    time = (times - times.min()) / np.ptp(times)
    if _separable(measurements, time, repeats):
        return 0.0
    waves = np.cos(np.pi * np.arange(_BAND_WAVES) * time[:, None])
    slow = waves @ np.linalg.lstsq(waves, values)[0]
    return float(min(slow.var(), USUAL_GAIN_DRIFT**2 * np.mean(values**2)))


def _times(measurements: Measurements) -> Floats:
    given = measurements.times_s
    return np.arange(float(len(measurements))) if given is None or not np.ptp(given) else given


def _bumps(time: Floats, width: float) -> Floats:
    return np.exp(-0.5 * ((time - np.arange(-2 * width, 1 + 2.5 * width, width)) / width) ** 2)


def _separable(measurements: Measurements, time: Floats, repeats: np.ndarray) -> bool:
    """In a single sweep over the positions, a slow drift looks just like a band across the image."""
    sensing = measurements.sensing
    if not sensing.is_scanned or np.count_nonzero(np.histogram(time[repeats], 5, (0, 1))[0]) >= 4:
        return True
    sample = np.linspace(0, sensing.count - 1, 24).astype(int)
    distances = np.linalg.norm(sensing.positions[sample, None] - sensing.positions, axis=2)
    neighbours = np.argpartition(distances, 6, axis=1)[:, :7]
    return bool(np.median(np.ptp(time[neighbours], axis=1)) > 0.3)
