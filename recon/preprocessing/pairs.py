"""Pattern sets in which each pattern is shown together with its complement.

The image is in the difference of the two readings. What they share, such as the source's flicker and the light that a
modulator loses at the edges of its cells, is no linear function of the image and would be taken for a huge noise.
"""

from collections import defaultdict, deque

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import PatternSensing

_MOST_UNPAIRED = 2
"""One at each end, as a scan under way or a corrected lag leaves."""
_LEAST_KEPT = 0.2
"""No modulator loses more. Sums that vary further are noise about zero, and say nothing of the light."""


def complementary_pairs(measurements: Measurements) -> Ints | None:
    """(pairs, 2) numbers of readings, the earlier first; or None unless the readings come in pairs throughout."""
    if measurements.sensing.is_scanned:
        return None
    patterns = measurements.sensing.matrix()
    both = patterns.max() + patterns.min()
    waiting: dict[int, deque[int]] = defaultdict(deque)
    pairs = []
    for number, pattern in enumerate(patterns):
        if partners := waiting.get(hash((both - pattern).tobytes())):
            pairs.append((partners.popleft(), number))
        else:
            waiting[hash((pattern + 0.0).tobytes())].append(number)  # adding zero turns -0.0 into 0.0
    return np.array(pairs) if len(patterns) - 2 * len(pairs) <= _MOST_UNPAIRED < len(pairs) else None


def scatter_of_sums(measurements: Measurements, pairs: Ints) -> Floats:
    """The noise in each pair's sum, apart from losses that grow with the pattern's edges."""
    patterns = measurements.sensing.matrix()[pairs[:, 0]].reshape(-1, *measurements.sensing.shape)
    edges = [np.count_nonzero(np.diff(patterns, axis=axis), axis=(1, 2)) for axis in (1, 2)]
    causes, sums = np.column_stack([np.ones(len(pairs)), *edges]), measurements.values[pairs].sum(axis=1)
    return sums - causes @ np.linalg.lstsq(causes, sums)[0]


def differences(measurements: Measurements, pairs: Ints) -> Measurements:
    """One reading for each pair: its difference, under a pattern dimmed by the light that its sum shows to be lost.

    If all differences are blind to the image's level, the usual sum follows them as one more reading.
    """
    first, second = pairs.T
    patterns, values = measurements.sensing.matrix(), measurements.values
    rows, changes = patterns[first] - patterns[second], values[first] - values[second]
    whole, sums, imbalance = patterns[first[0]] + patterns[second[0]], values[pairs].sum(axis=1), rows.sum(axis=1)
    total = sums[np.abs(imbalance).argmax()] if imbalance.any() else np.median(sums)
    if whole.any() and np.all(sums * np.sign(total) > _LEAST_KEPT * np.abs(sums).max()):
        rows *= (sums / total)[:, None]
    if whole.any() and not imbalance.any():
        rows, changes, second = np.vstack([rows, whole]), np.append(changes, total), np.append(second, second[-1])
    return Measurements(
        PatternSensing(rows.reshape(-1, *measurements.sensing.shape)),
        changes,
        None if measurements.times_s is None else measurements.times_s[second],
        None if measurements.segments is None else measurements.segments[second],
    )
