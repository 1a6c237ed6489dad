"""Whether a pixel's signal is strong enough to have a delay or a phase."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats

LEAK = 0.03
"""30 dB below the strong pixels. What comes round a blocker stands well above a spectrometer's noise, but its delay
is that of the way round."""
_STRONG_QUANTILE = 0.99
"""Not the strongest, which may be one glitch."""


def too_weak(strengths: Floats, noise: Floats | float) -> Bools:
    """Find the pixels whose delay or phase says nothing about the sample.

    Parameters
    ----------
    strengths
        The magnitude of each pixel's signal.
    noise
        The magnitude that errors alone could give it.

    Returns
    -------
    Bools
        True where the signal is no more than that, or than `LEAK` of the strong pixels' signal.
    """
    return strengths <= np.maximum(noise, LEAK * np.quantile(strengths, _STRONG_QUANTILE))
