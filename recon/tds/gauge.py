"""One number a trace, for telling whether a position reads as it did before."""

from collections.abc import Callable

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.tds.components import decompose, drift_curves
from maskraster.recon.tds.traces import DRIFT_REACH, lags, shifted, slope, without_baseline


def trace_gauge(traces: Floats) -> Callable[[Floats], Floats]:
    """A measure of where a trace lies along the direction in which these traces differ most, gain and delay aside.

    Traces that differ in nothing else are measured by their size, which jitter leaves alone but gain noise does not.
    """
    parts = decompose(
        without_baseline(traces.astype(float)), np.ones(len(traces)), drift_curves(len(traces)), most_shapes=1
    )
    # Each weighting picks out its own waveform and is blind to the others.
    weightings = np.linalg.pinv(np.vstack([parts.mean, slope(parts.mean), parts.waveforms[2:]]))

    def gauge(others: Floats) -> Floats:
        others = without_baseline(others.astype(float))
        return (
            shifted(others, -lags(others, parts.mean, DRIFT_REACH)) @ weightings[:, 2 if len(weightings.T) > 2 else 0]
        )

    return gauge
