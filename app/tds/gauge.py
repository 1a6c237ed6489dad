"""Values by which the engine compares readings of traces. Their peak to peak moves with the rig's gain."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from maskraster.app.files.scan import Reading
from maskraster.recon.tds.gauge import trace_gauge

LEARNED_FROM = 100
_TRACES_AT_ONCE = 100


def gauge_of(readings: Sequence[Reading]) -> Callable[[Sequence[Reading]], list[Reading]]:
    """Learns from a scan's first usable readings. Returns what gives copies of any readings a jitter-proof value."""
    first = readings[:LEARNED_FROM]
    labels = np.unique([(reading.row, reading.col) for reading in first], axis=0, return_inverse=True)[1]
    gauge = trace_gauge(_traces(first), labels.ravel())

    def gauged(others: Sequence[Reading]) -> list[Reading]:
        starts = range(0, len(others), _TRACES_AT_ONCE)
        values = np.concatenate([gauge(_traces(others[start : start + _TRACES_AT_ONCE])) for start in starts])
        return [replace(reading, value=float(value)) for reading, value in zip(others, values, strict=True)]

    return gauged


def _traces(readings: Sequence[Reading]) -> np.ndarray:
    return np.array([reading.trace for reading in readings])
