"""The detector's delay beyond its filter, from lines that were swept in both directions.

A delay δ shifts a sweep at speed v by -vδ, so two opposite sweeps differ by 2vδ times the signal's slope.
"""

from itertools import pairwise

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.motion.memory import Memory
from maskraster.recon.motion.path import Path

_SHORTEST_OVERLAP = 8
_LIKELY_DELAY_S = 0.1
"""The spread of the prior, which keeps the estimate near zero where the readings show nothing."""
_MOST_PAIRS = 40


def estimate_delay_s(path: Path, values: Floats, usable: Bools, memory: Memory) -> float:
    pairs = _opposite_sweeps(path, usable)
    delay_s, filter_s = 0.0, float(memory.ages_s().mean())
    for _ in range(6 if pairs else 0):
        slope, curvature = delay_s * _LIKELY_DELAY_S**-2, _LIKELY_DELAY_S**-2
        for pair in pairs:
            misfit, gain = _compare(path, values, pair, filter_s + delay_s)
            weights = 1 / (np.mean(misfit**2) + misfit**2 / 4) if misfit.any() else 0 * misfit
            slope, curvature = slope + weights @ (gain * misfit), curvature + weights @ gain**2
        delay_s -= float(slope / curvature)
    return delay_s


def _opposite_sweeps(path: Path, usable: Bools) -> list[tuple[Ints, Ints]]:
    """Pairs of a rising and a falling sweep along one row or along neighbouring rows."""
    latest: dict[tuple[int, bool], Ints] = {}
    pairs = []
    for start, end in pairwise([*np.flatnonzero(path.rests_s > 0), len(usable)]):
        if len(sweep := start + np.flatnonzero(usable[start:end])) >= _SHORTEST_OVERLAP:
            row, rising = round(path.positions[start, 0]), path.positions[end - 1, 1] > path.positions[start, 1]
            latest[row, bool(rising)] = sweep if rising else sweep[::-1]
            for other in (row - 1, row, row + 1):
                if (other, not rising) in latest:
                    pairs.append((latest[row if rising else other, True], latest[other if rising else row, False]))
    return pairs[:_MOST_PAIRS]


def _compare(path: Path, values: Floats, pair: tuple[Ints, Ints], lag_s: float) -> tuple[Floats, Floats]:
    """The difference of the two sweeps at this lag, and how it grows with the lag. Drift between them is left out."""
    columns = [path.at(path.times_s[sweep] - lag_s)[:, 1] for sweep in pair]
    shared = np.arange(max(c[0] for c in columns) + 1, min(c[-1] for c in columns) - 1, 1.0)
    if len(shared) < 4:
        return np.zeros(0), np.zeros(0)
    rising, falling = (np.interp(shared, c, values[sweep]) for c, sweep in zip(columns, pair, strict=True))
    closing_speed = sum(
        np.interp(shared, c, np.abs(np.gradient(c, path.times_s[sweep])))
        for c, sweep in zip(columns, pair, strict=True)
    )
    # Along a featureless row the slope is only noise, which the two sweeps do not share.
    if np.var(rising - falling) >= np.var(rising + falling) / 4:
        return np.zeros(0), np.zeros(0)
    misfit, gain = rising - falling, np.gradient((rising + falling) / 2) * closing_speed
    return misfit - np.median(misfit), gain - gain.mean()
