"""How large an image's error is, and where it lies."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.auto import Outcome
from maskraster.recon.preparation import Prepared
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
        variance *= _against_linear(now, outcome.scores.error_ratio(outcome.blend))
    shape = np.ones_like(linear) if estimate.std is None else estimate.std
    return shape * np.sqrt(variance / np.mean(shape**2))


def unseen_contrast(prepared: Prepared) -> Floats:
    """Where the readings give no image: the contrast that they hold, or else that would have stayed hidden in noise."""
    problem = prepared.problem
    hidden = np.median(problem.noise_variance / problem.sensing.gains) * np.sqrt(8 / problem.sensing.count)
    return np.full(problem.sensing.shape, np.sqrt(max(hidden, 1)))


def _against_linear(now: Trial, ratio: float) -> float:
    """An image's squared error against `wiener`'s, if its predictions err `ratio` times as much.

    That ratio holds for what was not read. What was read with noise n and predicted with error s errs by n·s / (n + s).
    """
    problem, errors = now.problem, now.linear[1]
    sensing = problem.sensing
    read = np.mean(sensing.forward(errors - errors.mean(axis=(1, 2), keepdims=True)) ** 2, axis=0)
    leverage = min(np.mean(read / problem.noise_variance), 1)
    read_share = min(np.mean(read / sensing.gains) * min(sensing.count / sensing.pixels, 1) / np.mean(errors**2), 1)
    return float(ratio * (1 - read_share + read_share / (1 - leverage + leverage * ratio)))
