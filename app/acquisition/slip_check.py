"""Tells whether sample and alignment are as they were, by reading a run of earlier positions again.

Drift and a step in level change the readings of a run smoothly; a shifted plate or another sample does not.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low

import numpy as np
from scipy.special import fdtri

from maskraster.app.files.scan import Reading, Readings

RUN = 7
"""Readings in one run, after the move that leads into it."""
BLOCK = 4 * (RUN + 1)
"""How finely, in readings, the moment of a slip is found."""
READINGS_TO_CHECK = 2 * BLOCK
"""A shorter scan is quicker to repeat than to check."""
_HARMLESS = 0.04
"""A mismatch below this share of the readings' spread passes, however quiet the detector."""
QUIET_SNR = 2 / _HARMLESS**2
"""From this ratio of variances on, one run read once settles a check."""
_LIKE_NOISE = 1.5
"""A mismatch below this many times the noise passes."""
_FALSE_ALARMS = 3e-6
_SAMPLED, _LATEST_VISITS = 400, 50
"""So many readings tell the spread of all, and so many visits their usual change. No check grows with the scan."""


@dataclass(frozen=True)
class Compared:
    """The usable readings of a scan, each with the value by which it is compared. That is worked out on demand."""

    readings: Readings
    indices: np.ndarray
    gauged: Callable[[Sequence[Reading]], list[Reading]]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, chosen: slice | np.ndarray) -> list[Reading]:
        return self.gauged(self.readings.take(self.indices[chosen]))

    def some_values(self) -> np.ndarray:
        return np.array(
            [each.value for each in self[np.linspace(0, len(self) - 1, min(len(self), _SAMPLED), dtype=int)]]
        )

    def revisit_changes(self, index: int) -> list[float]:
        """From visit to visit of this reading's position."""
        table = self.readings.table
        here = (table["row"] == table["row"][self.indices[index]]) & (table["col"] == table["col"][self.indices[index]])
        visits = self[np.flatnonzero(here[self.indices])[-_LATEST_VISITS:]]
        return [abs(new.value - old.value) for old, new in pairwise(visits) if new.segment == old.segment]


class SlipCheck:
    def __init__(self, read_again: Callable[[Sequence[Reading]], list[float]]) -> None:
        """`read_again` retraces a run, and returns values for all but its first reading, which only leads in."""
        self._read_again = read_again
        self._noise: list[float] = []

    def matches(self, readings: Compared, block: int) -> bool:
        """Whether this block of the readings still reads the same."""
        start = max(min(block * BLOCK, len(readings) - BLOCK), 0)
        return self._runs_match(readings, _runs(readings[start : start + BLOCK]))

    def _runs_match(self, readings: Compared, runs: list[list[Reading]]) -> bool:
        """A sequential F-test, which ends after one run if that settles it."""
        values = readings.some_values()
        harmless = (_HARMLESS * float(np.std(np.clip(values, *np.percentile(values, (2, 98)))))) ** 2
        mismatches: list[float] = []
        for run in runs:
            before, now = np.array([reading.value for reading in run[1:]]), np.array(self._read_again(run))
            if not mismatches and _variance(now - before) <= max(harmless, _revisit_noise(readings) ** 2):
                return True
            # Only a repeat tells a mismatch from noise.
            repeat = np.array(self._read_again(run))
            self._noise.append(_variance(repeat - now))
            mismatches.append(min(_variance(now - before), _variance(repeat - before)))
            mismatch, noise = median_low(mismatches), float(np.mean(self._noise))
            if mismatch <= max(harmless, _LIKE_NOISE**2 * noise) and max(mismatches) <= max(harmless, 8 * noise):
                return True
            freedom = (RUN - 3) * len(mismatches), (RUN - 3) * len(self._noise)
            most_runs_differ = mismatch > max(harmless, noise * fdtri(*freedom, 1 - _FALSE_ALARMS) / len(mismatches))
            one_run_differs = max(mismatches) > max(harmless, noise * fdtri(RUN - 3, freedom[1], 1 - _FALSE_ALARMS))
            if len(mismatches) > 1 and (most_runs_differ or one_run_differs):
                return False
        return True

    def start_of_slip(self, readings: Compared) -> int:
        """With the stage still displaced, the index from which on readings may have been taken displaced."""
        first_alike = bisect_left(range(_blocks(readings)), True, 1, key=lambda block: self.matches(readings, block))
        return (first_alike - 1) * BLOCK

    def start_of_mismatch(self, readings: Compared) -> int:
        """With the stage in place, the index from which on readings do not compare; their count if all do."""
        last = _blocks(readings) - 1
        # Only the very last run shows a slip that came just before the interruption.
        if self._runs_match(readings, [readings[-RUN - 1 :]] * (BLOCK // RUN)):
            return len(readings)
        unlike = bisect_left(range(last), True, 1, key=lambda block: not self.matches(readings, block))
        return max(min((unlike - 1) * BLOCK, len(readings) - BLOCK), 0)


def revisit_is_suspect(readings: Compared) -> bool:
    """Whether the last reading differs from the visit before it by more than drift and noise have so far."""
    *earlier, change = readings.revisit_changes(-1) or [0.0]
    if len(earlier) < 2:
        return False
    return change > 5 * median(earlier) and change > 0.25 * float(readings.some_values().std())


def _revisit_noise(readings: Compared) -> float:
    """A low guess at the scatter of a repeat. The median would take in the drift between visits."""
    changes = readings.revisit_changes(0)
    return float(np.percentile(changes, 25)) if len(changes) >= 4 else 0.0


def _blocks(readings: Compared) -> int:
    return -(-len(readings) // BLOCK)


def _runs(block: list[Reading]) -> list[list[Reading]]:
    """The earliest first, as a slip may lie within the block. Last come the flat ones, where no shift would show."""
    runs = [block[start : start + RUN + 1] for start in range(0, len(block) - RUN, RUN + 1)]
    roughness = np.array([median(abs(new.value - old.value) for old, new in pairwise(run)) for run in runs])
    return [runs[index] for index in np.argsort(roughness < roughness.max() / 5, kind="stable")]


def _variance(differences: np.ndarray) -> float:
    """About a straight line, which may be drift, and without the one reading that fits worst, which may be a spike."""
    misfits = []
    for left_out in range(len(differences)):
        kept = np.delete(np.arange(len(differences)), left_out)
        time, values = kept - kept.mean(), differences[kept] - differences[kept].mean()
        misfits.append(values @ values - (time @ values) ** 2 / (time @ time))
    return max(float(min(misfits)), 0.0) / (len(differences) - 3)
