"""How large an image's error is, and where it lies."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.auto import Outcome
from maskraster.recon.trials import Trial


def error_map(outcome: Outcome, now: Trial) -> Floats:
    """The standard deviation of each pixel's error."""
    estimate = outcome.estimate
    if "binary" in outcome.blend and estimate.std is not None:
        return estimate.std
    linear, errors = now.linear
    variance = float(np.mean(errors**2))
    if "direct" in outcome.blend:
        variance += float(np.mean((estimate.image - linear) ** 2))
    elif outcome.scores:
        variance *= outcome.scores.error_ratio(outcome.blend)
    shape = np.ones_like(linear) if estimate.std is None else estimate.std
    return shape * np.sqrt(variance / np.mean(shape**2))
