"""The ways in which a detector's level may wander during a scan."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import StageSensing

FEWEST_READINGS = 24
MOST_STEPS = 48


def drift_shapes(measurements: Measurements, repeats: np.ndarray) -> dict[str, Floats]:
    """For each kind of drift, (count, K) curves whose sum with N(0, 1) amounts is a drift of unit variance.

    Every curve has zero mean, since a constant cannot be told from the image's own level.
    `repeats` marks the readings whose pattern was read before.
    """
    count = len(measurements)
    if count < FEWEST_READINGS:
        return {}
    given = measurements.times_s
    times: Floats = np.arange(float(count)) if given is None or not np.ptp(given) else given
    time = ((times - times.min()) / np.ptp(times))[:, None]
    shapes = {}
    if _separable(measurements, time.ravel(), repeats):
        waves = np.arange(1, min(count // 6, 40) + 1)
        shapes["trend"] = _bumps(time, 0.4)
        shapes["swing"] = _bumps(time, 0.12)
        shapes["walk"] = np.cos(np.pi * waves * time) / waves
    if measurements.segments is not None and (starts := np.flatnonzero(np.diff(measurements.segments)) + 1).size:
        after_longest_gaps = starts[np.argsort(times[starts - 1] - times[starts], kind="stable")[:MOST_STEPS]]
        shapes["steps"] = 1.0 * (np.arange(count)[:, None] >= after_longest_gaps)
    centred = {kind: curves - curves.mean(axis=0) for kind, curves in shapes.items()}
    return {kind: curves * np.sqrt(count) / np.linalg.norm(curves) for kind, curves in centred.items()}


def _bumps(time: Floats, width: float) -> Floats:
    return np.exp(-0.5 * ((time - np.arange(-2 * width, 1 + 2.5 * width, width)) / width) ** 2)


def _separable(measurements: Measurements, time: Floats, repeats: np.ndarray) -> bool:
    """In a single sweep over the positions, a slow drift looks just like a band across the image."""
    sensing = measurements.sensing
    if not isinstance(sensing, StageSensing) or np.count_nonzero(np.histogram(time[repeats], 5, (0, 1))[0]) >= 4:
        return True
    sample = np.linspace(0, sensing.count - 1, 24).astype(int)
    distances = np.linalg.norm(sensing.positions[sample, None] - sensing.positions, axis=2)
    neighbours = np.argpartition(distances, 6, axis=1)[:, :7]
    return bool(np.median(np.ptp(time[neighbours], axis=1)) > 0.3)
