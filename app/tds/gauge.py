"""Values by which the engine compares readings of traces. Their peak to peak moves with the rig's gain."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from maskraster.app.files.scan import Reading
from maskraster.recon.tds.gauge import trace_gauge

_LEARNED_FROM = 100


def gauge_of(readings: Sequence[Reading]) -> Callable[[Sequence[Reading]], list[Reading]]:
    """Learns from a scan's first usable readings. Returns what gives copies of any readings a jitter-proof value."""
    first = readings[:_LEARNED_FROM]
    labels = np.unique([(reading.row, reading.col) for reading in first], axis=0, return_inverse=True)[1]
    gauge = trace_gauge(_traces(first), labels.ravel())

    def gauged(others: Sequence[Reading]) -> list[Reading]:
        values = gauge(_traces(others))
        return [replace(reading, value=float(value)) for reading, value in zip(others, values, strict=True)]

    return gauged


def _traces(readings: Sequence[Reading]) -> np.ndarray:
    return np.array([reading.trace for reading in readings])
