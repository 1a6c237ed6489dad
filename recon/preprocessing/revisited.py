"""Drift, noise and spikes of a large raster, from the pixels that were read more than once.

reading = the pixel's value + drift(time) + noise, where the drift is a random walk whose size the readings decide.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.drift import MOST_STEPS, inseparable_drift
from maskraster.recon.preprocessing.spikes import THRESHOLD, USUAL_SHARE

_FEWEST_REPEATS = 8
_MOST_READINGS = 8000
"""So many fix the drift far better than the noise of any pixel."""
_MOST_KNOTS, _REPEATS_A_KNOT = 128, 4
_PAUSE = 0.2
"""Over a pause the level may move as far as in this share of the scan."""
_WALKS = 10.0 ** np.arange(-3, 7, 0.25)
"""The variance that the drift may gain over the scan, against that of the noise."""
_WORTH_READINGS = 100
"""The usual share of spikes counts as much as so many readings."""
_ROUNDS = 4
_HUBER = 2.0
"""Standard deviations. A revisit that is further off, such as one across an edge, counts for less."""


@dataclass(frozen=True)
class Revisited:
    drift: Floats
    """For each reading, with a mean of zero."""
    drift_variance: float
    """Of what may remain."""
    noise_std: float | None
    """None where too few pixels were read again."""
    spikes: Bools
    spike_share: float
    """Of all readings, as far as the revisits tell."""


def from_revisits(measurements: Measurements, pixels: Ints) -> Revisited:
    """`pixels` holds the flat index of each reading's pixel."""
    count, visits = len(pixels), np.bincount(pixels)[pixels]
    again = np.flatnonzero(visits > 1)
    places = np.unique(pixels[again])
    if len(again) > _MOST_READINGS:
        spare = np.random.default_rng(0).random(int(pixels.max()) + 1) > _MOST_READINGS / len(again)
        # A reference position is worth more than any other.
        again = again[~spare[pixels[again]] | (visits[again] > _FEWEST_REPEATS)]
        places = np.unique(pixels[again])
    sample = np.union1d(again, np.linspace(0, count - 1, min(count, 2000)).astype(int))
    repeats = np.isin(sample, again) & ~np.isin(sample, again[np.unique(pixels[again], return_index=True)[1]])
    hidden = inseparable_drift(measurements.take(sample), repeats)
    if len(again) - len(places) < _FEWEST_REPEATS:
        return Revisited(np.zeros(count), hidden, None, np.zeros(count, bool), USUAL_SHARE)
    ages, labels = _ages(measurements), np.searchsorted(places, pixels[again])
    knots = _knots(ages, len(again) - len(places))
    levels, doubt, noise_std, misfits = _walk(measurements.values[again], labels, ages[again], knots)
    drift = np.interp(ages, knots, levels)
    drift -= drift.mean()
    # On the move, two readings of one pixel lie a little apart, and differ across an edge.
    judged = (visits > 2) & (measurements.sensing.is_settled or not measurements.sensing.sweeps)
    spikes = _spikes(measurements.values - drift, pixels, judged, noise_std)
    # Both readings of a pair stand out if one is a spike.
    seen = np.sum((1 - 1 / visits[again])[misfits > THRESHOLD * noise_std])
    share = float(seen + USUAL_SHARE * _WORTH_READINGS) / (len(again) + _WORTH_READINGS)
    return Revisited(drift, doubt + hidden, noise_std, spikes, share)


def _ages(measurements: Measurements) -> Floats:
    """Time from 0 to 1, with more added at each of the longest pauses."""
    times = measurements.times_s
    times = np.arange(float(len(measurements))) if times is None or not np.ptp(times) else times
    steps = np.abs(np.diff(times, prepend=times[0]))
    steps /= steps.sum()
    if measurements.segments is not None:
        starts = np.flatnonzero(np.diff(measurements.segments)) + 1
        steps[starts[np.argsort(-steps[starts], kind="stable")[:MOST_STEPS]]] += _PAUSE
    return np.cumsum(steps)


def _knots(ages: Floats, repeats: int) -> Floats:
    even = np.linspace(0, len(ages) - 1, min(repeats // _REPEATS_A_KNOT, _MOST_KNOTS) + 2).astype(int)
    pauses = np.flatnonzero(np.diff(ages) >= _PAUSE)
    return np.unique(ages[np.r_[even, pauses, pauses + 1]])


def _walk(values: Floats, labels: Ints, ages: Floats, knots: Floats) -> tuple[Floats, float, float, Floats]:
    """The drift at the knots, the mean variance of its error, the noise's standard deviation, and the misfits."""
    lengths = np.diff(knots)
    # Each curve rises between two knots. With N(0, 1) amounts they add up to a random walk.
    curves = np.clip((ages[:, None] - knots[:-1]) / lengths, 0, 1) * np.sqrt(lengths)
    at_knots = np.tri(len(knots), len(lengths), -1) * np.sqrt(lengths)
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    visits, weights = np.bincount(labels)[labels], np.ones(len(labels))
    freedom, both = len(labels) - labels.max() - 1, np.column_stack([values - np.median(values), curves])
    for _ in range(_ROUNDS):
        # Each pixel's own value drops out with its mean.
        centred = both - (members @ (weights[:, None] * both) / (members @ weights)[:, None])[labels]
        products = centred.T @ (weights[:, None] * centred)
        strengths, directions = np.linalg.eigh(products[1:, 1:])
        seen, precisions = products[0, 1:] @ directions, strengths.clip(0) + 1 / _WALKS[:, None]
        noises = np.maximum(products[0, 0] - np.sum(seen**2 / precisions, axis=1), 1e-12 * products[0, 0] + 1e-300)
        evidence = -freedom / 2 * np.log(noises) - np.log(precisions * _WALKS[:, None]).sum(axis=1) / 2
        chances = np.exp(evidence - evidence.max())
        shrunk = np.average(1 / precisions, axis=0, weights=chances)
        amounts = directions @ (seen * shrunk)
        misfits = np.abs(centred[:, 0] - centred[:, 1:] @ amounts) * np.sqrt(visits / (visits - 1))
        # The median would be 0 for a converter whose steps are larger than the noise.
        noise_std = float(np.quantile(misfits, 0.8) / 1.282 * np.sqrt(freedom / max(freedom - strengths @ shrunk, 1)))
        weights = np.minimum(_HUBER * noise_std / np.maximum(misfits, 1e-300), 1) ** 2 if noise_std else weights
    modes = (at_knots - at_knots.mean(axis=0)) @ directions
    return at_knots @ amounts, float(noise_std**2 * np.mean(modes**2 @ shrunk)), noise_std, misfits


def _spikes(values: Floats, pixels: Ints, judged: Bools, noise_std: float) -> Bools:
    """Only a pixel's other readings can speak against one, since a single pixel may truly stand out."""
    spikes, readings = np.zeros(len(values), bool), np.flatnonzero(judged)
    readings = readings[np.lexsort([values[readings], pixels[readings]])]
    _, first, visits = np.unique(pixels[readings], return_index=True, return_counts=True)
    medians = values[readings[first + visits // 2]].repeat(visits)
    # One reading differs from another by √2 times the noise.
    spikes[readings] = np.abs(values[readings] - medians) > THRESHOLD * 2**0.5 * (noise_std or np.inf)
    return spikes
