"""Tells whether sample and alignment are as they were, by reading a run of earlier positions again.

Drift and a step in level change every reading of a run alike; a shifted plate or another sample does not.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from maskraster.app.files.scan import Reading

RUN = 6
"""Readings in one check."""
BLOCK = 24
"""How finely, in readings, the moment of a slip is found."""
MIN_READINGS = 2 * BLOCK
"""A shorter scan is quicker to repeat than to check."""
_HARMLESS = 0.06
"""A mismatch below this share of the readings' spread passes, however quiet the detector."""
_BEYOND_NOISE = 4.0


class AlignmentCheck:
    def __init__(self, read_again: Callable[[Sequence[Reading]], list[float]]) -> None:
        """`read_again` retraces a run, and returns values for all but its first reading, which only leads in."""
        self._read_again = read_again

    def matches(self, readings: list[Reading], block: int) -> bool:
        """Whether this block of the readings still reads the same."""
        run = _roughest_run(readings[max(min(block * BLOCK, len(readings) - BLOCK), 0) :][:BLOCK])
        before = np.array([reading.value for reading in run[1:]])
        values = np.array([reading.value for reading in readings])
        harmless = _HARMLESS * float(np.std(np.clip(values, *np.percentile(values, (2, 98)))))
        repeats = [np.array(self._read_again(run))]
        if _scatter(repeats[0] - before) <= max(harmless, _revisit_noise(readings)):
            return True
        # Only repeats tell a mismatch from noise, and a false alarm costs more than two more runs.
        while len(repeats) < 3:
            repeats.append(np.array(self._read_again(run)))
            noise = max(_scatter(one - other) for one, other in pairwise([repeats[-1], *repeats]))
            if _scatter(np.median(repeats, axis=0) - before) <= max(harmless, _BEYOND_NOISE * noise / 2):
                return True
        return False

    def start_of_slip(self, readings: list[Reading]) -> int:
        """With the stage still displaced, the index from which on readings may have been taken displaced."""
        first_alike = bisect_left(range(_blocks(readings)), True, 1, key=lambda block: self.matches(readings, block))
        return (first_alike - 1) * BLOCK

    def start_of_mismatch(self, readings: list[Reading]) -> int:
        """With the stage in place, the index from which on readings do not compare; their count if all do."""
        last = _blocks(readings) - 1
        if last < 1 or self.matches(readings, last):
            return len(readings)
        unlike = bisect_left(range(last), True, 1, key=lambda block: not self.matches(readings, block))
        return (unlike - 1) * BLOCK


def revisit_is_suspect(readings: list[Reading]) -> bool:
    """Whether the last reading differs from the visit before it by more than drift and noise have so far."""
    *earlier, change = _revisit_changes(readings, readings[-1]) or [0.0]
    if len(earlier) < 2 or len(readings) < MIN_READINGS:
        return False
    return change > max(5 * median(earlier), 0.25 * float(np.std([reading.value for reading in readings])))


def _revisit_changes(readings: list[Reading], visit: Reading) -> list[float]:
    visits = [reading for reading in readings if (reading.row, reading.col) == (visit.row, visit.col)]
    return [abs(new.value - old.value) for old, new in pairwise(visits) if new.segment == old.segment]


def _revisit_noise(readings: list[Reading]) -> float:
    """A low guess at the scatter of a repeat. The median would take in the drift between visits."""
    changes = _revisit_changes(readings, readings[0])
    return float(np.percentile(changes, 25)) if len(changes) >= 4 else 0.0


def _blocks(readings: list[Reading]) -> int:
    return -(-len(readings) // BLOCK)


def _roughest_run(block: list[Reading]) -> list[Reading]:
    """Where readings change most from one to the next, a shift of the plate shows best."""
    runs = [block[start : start + RUN + 1] for start in range(max(len(block) - RUN, 1))]
    return max(runs, key=lambda run: median(abs(new.value - old.value) for old, new in pairwise(run)))


def _scatter(differences: np.ndarray) -> float:
    """Their spread without the one furthest out, which may be a spike."""
    differences = differences[np.isfinite(differences)]
    if len(differences) < 3:
        return np.inf
    return float(np.std(differences[np.argsort(np.abs(differences - np.median(differences)))[:-1]], ddof=1))
