"""How large an image's error is, and where it lies."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.auto import Outcome, relative_variance
from maskraster.recon.bayes import neighbourhood_mean
from maskraster.recon.preparation import Prepared
from maskraster.recon.problem import Estimate
from maskraster.recon.trials import Trial, usual_ratio

_OWN_SQUARED_ERROR = 0.8
"""Of the learned prior, against its mean variance: it is trained to place a quantile, and hedges where unsure."""
WIDENING = 1.08
"""On a pixel's standard deviation, since the size of the error is itself known only to a decibel or so."""


def error_map(outcome: Outcome, now: Trial, factor: float = 1.0) -> Floats:
    """The standard deviation of each pixel's error. `now` may be an earlier trial, whose errors `factor` updates."""
    estimate = outcome.estimate
    if "binary" in outcome.blend and estimate.std is not None:
        return estimate.std
    linear, errors = now.linear
    variance = float(np.mean(errors**2))
    if "direct" in outcome.blend:
        variance += float(np.mean((estimate.image - linear) ** 2))
        return np.full_like(linear, np.sqrt(variance))
    ratio = outcome.scores.error_ratio(outcome.blend) if outcome.scores else usual_ratio(outcome.blend)
    variance *= factor**2 * _against_linear(now, ratio)
    if list(outcome.blend) == ["learned"] and estimate.std is not None:
        # The network judges its error about as well as held-out readings do, but is not told if readings crowd.
        weight = outcome.scores.reach / 2 if outcome.scores else 1
        variance = variance ** (1 - weight) * float(_OWN_SQUARED_ERROR * np.mean(estimate.std**2)) ** weight
    return np.sqrt(variance * _whereabouts(estimate, ratio))


def _whereabouts(estimate: Estimate, ratio: float) -> Floats:
    """How the squared error is shared among the pixels, with a mean of one.

    Solvers are too sure of where their edges lie; and one that barely beats a stationary prior has found no real
    structure, so its error lies everywhere.
    """
    padded = np.pad(estimate.image, 1, mode="edge")
    edges = neighbourhood_mean(
        (padded[2:, 1:-1] - padded[:-2, 1:-1]) ** 2 + (padded[1:-1, 2:] - padded[1:-1, :-2]) ** 2
    )
    shares = relative_variance(estimate) + 0.4 * edges / (edges.mean() or 1) + min(ratio, 1.5) ** 2
    return shares / shares.mean()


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
