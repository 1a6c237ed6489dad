"""Whether a column of times is a clock. It may as well hold each reading's dwell, which says nothing of the order."""

import numpy as np

from maskraster.recon.arrays import Floats

_FEWEST_TICKS = 10
"""A dwell that was raised now and then rises as a coarse clock does, but in fewer steps."""
_LONGEST_DWELL_S = 600.0
_SHORT_GAP, _MOST_SHORT_GAPS = 0.2, 0.05
"""Among unrelated numbers, 1 - 2^-0.2 = 13 % of the gaps are under a fifth of the median. Readings all take time."""
_MOST_RESTARTS = 4


def is_clock(times_s: Floats) -> bool:
    """Say whether these are the moments at which readings were taken, even if the rows have been sorted since.

    Parameters
    ----------
    times_s
        One finite number for each row, in the order of the file.

    Returns
    -------
    bool
        False for dwells, for a placeholder and for a clock that starts again.
    """
    order = np.argsort(times_s, kind="stable")
    gaps, falls = np.diff(times_s[order]), np.count_nonzero(np.diff(times_s) < 0)
    if not gaps.any():
        return False
    if not falls:
        return int(np.count_nonzero(gaps)) + 1 >= min(len(times_s) / 2, _FEWEST_TICKS)
    # Dwells scatter by less than their size, whereas a clock soon runs far past its first reading.
    clustered = np.ptp(times_s) < times_s.min() < _LONGEST_DWELL_S
    crowded = np.mean(gaps <= _SHORT_GAP * np.median(gaps)) > _MOST_SHORT_GAPS and len(gaps) > 2
    # Sorting would shuffle a few long runs into one another.
    restarted = falls <= _MOST_RESTARTS and np.count_nonzero(np.diff(order) != 1) > 4 * (falls + 1)
    return not (clustered or crowded or restarted)
