"""One number a trace, for telling whether a position reads as it did before."""

from collections.abc import Callable

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.sensing.revisits import revisit_changes
from maskraster.recon.tds.components import RIG_COMPONENTS, decompose, drift_curves
from maskraster.recon.tds.traces import DRIFT_REACH, lags, shifted, without_baseline
from maskraster.recon.threads import one_blas_thread


@one_blas_thread()
def trace_gauge(traces: Floats, labels: Ints) -> Callable[[Floats], Floats]:
    """How far a trace lies along the direction in which these differ most, gain and delay aside.

    Where they differ in nothing else, or revisits (equal `labels`) show that direction to be the noisier, it is the
    trace's size, which jitter leaves alone but gain noise does not.
    """
    count = len(traces)
    parts = decompose(without_baseline(traces.astype(float)), np.ones(count), drift_curves(count), most_shapes=1)
    # Each weighting picks out its own waveform and is blind to the others.
    size, _, *shapes = np.linalg.pinv(parts.waveforms).T

    def along(weighting: Floats, others: Floats) -> Floats:
        others = without_baseline(others.astype(float))
        return shifted(others, -lags(others, parts.mean, DRIFT_REACH)) @ weighting

    weighting = shapes[0] if shapes else size
    if shapes and len(changes := revisit_changes(scores := parts.readings[:, RIG_COMPONENTS], labels)) > 1:
        sizes = along(size, traces)
        if np.median(np.abs(revisit_changes(sizes, labels))) * scores.std() < np.median(np.abs(changes)) * sizes.std():
            weighting = size
    return lambda others: along(weighting, others)
