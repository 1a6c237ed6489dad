"""When more readings are no longer worth their time."""

from collections.abc import Sequence

import numpy as np

LEAST_GAIN_DB = 1.0
"""For a doubling of the readings. Even plain averaging gains 3 dB, so less means that something else sets a limit."""
READINGS_TO_CONVERGE = 100


def no_longer_improves(history: Sequence[tuple[int, float]]) -> bool:
    """From (readings, estimated PSNR in dB) in the order made: whether the trend over the last doubling is flat."""
    if not history or history[-1][0] < READINGS_TO_CONVERGE:
        return False
    counts, psnrs = np.array(list(dict(history).items()), float).T
    recent = counts >= counts[-1] / 2
    if recent.sum() < 4 or counts[recent].min() > 0.65 * counts[-1]:
        return False
    return bool(np.polyfit(np.log2(counts[recent]), psnrs[recent], 1)[0] < LEAST_GAIN_DB)
