"""The detector's delay beyond its filter, from places that were passed in two directions.

Each pass shows a place's value in the signal a lag later. Only at the right lag do the two agree.
"""

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.trajectory import Trajectory

_FEWEST_MEETINGS = 6
_LIKELY_DELAY_S = 0.1
"""The spread of the prior, which keeps the estimate near zero where the readings show nothing."""


def estimate_delay_s(trajectory: Trajectory, values: Floats, usable: Bools, memory: DetectorResponse) -> float:
    filter_s = float(memory.ages_s().mean())
    moving = usable & (trajectory.rests_s == 0)
    inside = np.flatnonzero(moving[:-2] & moving[1:-1] & moving[2:]) + 1
    kinds = _meetings(trajectory, inside, filter_s)
    if not kinds:
        return 0.0
    times_s, signal = trajectory.times_s[usable], values[usable]
    rate = np.gradient(signal) / np.maximum(np.gradient(times_s), 1e-9)
    delay_s = 0.0
    for _ in range(8):
        slope, curvature = delay_s / _LIKELY_DELAY_S**2, 1 / _LIKELY_DELAY_S**2
        for passed_s in kinds:
            seen, changing = (np.interp(passed_s + filter_s + delay_s, times_s, series) for series in (signal, rate))
            misfit, gain = seen @ (1, -1), changing @ (1, -1)
            # On a featureless sample the rate of change is only noise, which the two passes do not share.
            if 0 < misfit.var() < seen.sum(axis=1).var() / 3:
                weights = 1 / (np.percentile(misfit**2, 75) + 1e-3 * misfit.var() + misfit**2 / 4)
                slope, curvature = slope + weights @ (gain * misfit), curvature + weights @ gain**2
        delay_s -= float(slope / curvature)
    return max(delay_s, 0.0)  # noise can make it seem that the detector answers early


def _meetings(trajectory: Trajectory, readings: Ints, filter_s: float) -> list[Floats]:
    """(meetings, 2): when the plate passed a cell, and then it or the cell below in another direction.

    Crossings agree more closely, but they may all miss the sample's edges. A kind that is rare is left out.
    """
    times_s = trajectory.times_s[readings] - filter_s
    places = trajectory.at(times_s)
    span_s = trajectory.times_s[readings + 1] - trajectory.times_s[readings - 1]
    velocity = (trajectory.positions[readings + 1] - trajectory.positions[readings - 1]) / np.maximum(span_s, 1e-9)[
        :, None
    ]
    speed = np.maximum(np.linalg.norm(velocity, axis=1), 1e-9)
    passed_s = times_s + np.sum((places.round() - places) * velocity, axis=1) / speed**2
    headings = np.round(velocity / speed[:, None])
    rows, cols = places.round().astype(int).T
    width = np.ptp(cols) + 1 if len(cols) else 1
    order = np.argsort(cells := rows * width + cols, kind="stable")
    cells, each = cells[order], np.arange(len(order))
    kinds = []
    for below in (0, 1):
        # The next pass of the same cell, or the pass of the same number in the cell below.
        partner = each - np.searchsorted(cells, cells) + np.searchsorted(cells, cells + width) if below else each + 1
        met = np.flatnonzero(np.append(cells, np.nan)[np.minimum(partner, len(cells))] == cells + below * width)
        pairs = np.column_stack([order[met], order[partner[met]]])
        one, other = headings[pairs.T]
        pairs = pairs[(one != other).any(axis=1) & ((not below) | ((one[:, 0] == 0) & (other[:, 0] == 0)))]
        if len(pairs) >= _FEWEST_MEETINGS:
            kinds.append(passed_s[pairs])
    return kinds
