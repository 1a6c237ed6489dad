"""Noise and signal from positions that were each read twice in a row.

Within a pair only noise differs. Between pairs spread over the plate, the readings vary as those of a scan will.
"""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Floats, InputError

FEWEST_PAIRS = 12
_SPIKE = 5.0
"""Standard deviations."""
_ALIKE = 2.0
"""Positions on a lattice read alike on a regular sample, so this many count as one independent position."""
_NINETY_PERCENT = 1.645


@dataclass(frozen=True)
class NoiseEstimate:
    noise: float
    """Of one reading, rms."""
    signal: float
    """The spread of noiseless readings. 0 if it is lost in the noise."""
    snr_range: tuple[float, float]
    """Where signal² / noise² lies, about nine times in ten."""
    peak: float
    """The largest magnitude that a scan may read."""

    @property
    def snr(self) -> float:
        return (self.signal / self.noise) ** 2


def estimate_noise(pairs: Floats, times_s: Floats) -> NoiseEstimate:
    """`pairs` is (count, 2), with one time for each pair."""
    if len(pairs) < FEWEST_PAIRS:
        raise InputError(f"The noise takes at least {FEWEST_PAIRS} positions read twice in a row, not {len(pairs)}.")
    changes = pairs[:, 1] - pairs[:, 0]
    if not changes.any():
        raise InputError("No repeated reading differs from the first: the range is too coarse, or there is no input.")
    # The upper quartile, since with a coarse converter half of the changes may be zero.
    sound = np.abs(changes) <= (_SPIKE * np.quantile(np.abs(changes), 0.75) / 1.15 or np.inf)
    means, times_s, count = pairs[sound].mean(axis=1), times_s[sound], int(sound.sum())
    noise_variance = float(np.mean(changes[sound] ** 2) / 2)
    steady = means - np.polynomial.Polynomial.fit(times_s, means, 2)(times_s)
    ratio = float(steady @ steady / (count - 3) / noise_variance)  # its expectation is snr + 1/2
    doubt = np.exp(_NINETY_PERCENT * np.sqrt(2 / count * (1 + _ALIKE)))
    low, high = max(ratio / doubt - 0.5, 0.0), max(ratio * doubt - 0.5, doubt - 1)
    signal = float(np.sqrt((ratio - 0.5) * noise_variance)) if low else 0.0
    peak = abs(float(means.mean())) + 5 * float(np.sqrt(means.var() + noise_variance))
    return NoiseEstimate(float(np.sqrt(noise_variance)), signal, (float(low), float(high)), peak)
