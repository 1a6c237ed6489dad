"""The error budget: how large an image's error is, what causes it, and where it lies."""

from functools import reduce

import numpy as np

from maskraster.recon.arrays import Bools, Floats
from maskraster.recon.preprocessing.placement import squared_slopes
from maskraster.recon.preprocessing.preparation import DRIFT_DOUBT, Prepared
from maskraster.recon.preprocessing.rim import USUAL_LOSS, likely_contrast
from maskraster.recon.preprocessing.spikes import THRESHOLD, USUAL_SHARE
from maskraster.recon.preprocessing.stray_light import USUAL_LINE
from maskraster.recon.problem import Estimate
from maskraster.recon.solvers.bayes import neighbourhood_mean
from maskraster.recon.validation.folds import Fold, usual_ratio
from maskraster.recon.validation.selection import Outcome, relative_variance

WIDENING = 1.08
"""On a pixel's standard deviation, since the size of the error is itself known only to a decibel or so."""


def error_budget(outcome: Outcome, prepared: Prepared, now: Fold, factor: float = 1.0) -> dict[str, Floats]:
    """Each cause's share of each pixel's squared error, in the units of the problem.

    Parameters
    ----------
    outcome
        The image, and how well it predicted held-out readings.
    prepared
        The readings that it was made from.
    now, factor
        The fold that holds the `wiener` errors. It may be an earlier one, whose errors `factor` brings up to date.

    Returns
    -------
    One map for each of `reconstruction.ERROR_TERMS`.
    """
    image, linear, sensing = outcome.estimate.image, now.linear, prepared.problem.sensing
    leverage, read_share = _what_was_read(now)
    if outcome.leader.error == "measured":
        assert outcome.estimate.std is not None
        variances = outcome.estimate.std**2
        noise, leverage = variances * sensing.visited, 1.0
    else:
        ratio = outcome.scores.error_ratio(outcome.blend) if outcome.scores else usual_ratio(outcome.blend)
        # What was read with noise n and predicted with error s errs by n·s / (n + s).
        read = read_share / (1 - leverage + leverage * ratio)
        variances = _solver_error(outcome, now, ratio, factor**2 * ratio * (1 - read_share + read))
        noise = variances * read / (1 - read_share + read)
    if outcome.leader.handicap is None and outcome.leader.error == "held-out":
        # A solver may fail to follow even what was read. Then it lies further from `wiener` than that one can err.
        apart = np.std(now.problem.image_in(prepared.problem, linear.image) - image) - factor * linear.errors.std()
        variances = np.maximum(variances, max(float(apart), 0) ** 2)
    unread = np.maximum(variances - noise, 0)
    if prepared.noise_is_a_guess and outcome.leader.error != "own":  # such a solver learns the noise itself
        noise = noise + noise.mean() * leverage * max(prepared.noise_ceiling - 1, 0)
    if sensing.is_spot:
        visits = prepared.measurements.sensing.coverage
        noise_std = prepared.noise_std / prepared.problem.scale
        noise = noise + spike_variances(image, sensing.visited & (visits < 2.5), noise_std, USUAL_SHARE)
    drift = factor**2 * linear.drift_variance / DRIFT_DOUBT**2 + _band_variance(prepared)
    return {
        "noise": noise,
        "unread": unread,
        "drift": np.full_like(image, drift),
        "placement": _placement_error(prepared, image),
    }


def range_clear_of_noise(image: Floats, noise_std: float) -> float:
    """An image's range without the peaks that its noise alone could make, which would flatter the PSNR."""
    smooth = neighbourhood_mean(image)
    return float(np.ptp(np.where(np.abs(image - smooth) > 3.5 * noise_std, image, smooth)))


def spike_variances(image: Floats, unchecked: Bools, noise_std: float, share: float) -> Floats:
    """A single pixel that stands out is shown as it was measured. Its variance holds the chance that it is a spike."""
    padded = np.pad(image, 1, mode="reflect")
    neighbours = (padded[2:, 1:-1], padded[:-2, 1:-1]), (padded[1:-1, 2:], padded[1:-1, :-2])
    around = [each for pair, side in zip(neighbours, image.shape, strict=True) if side > 1 for each in pair] or [image]
    apart = np.abs(image - np.clip(image, reduce(np.minimum, around), reduce(np.maximum, around)))
    standing_out = unchecked & (apart > THRESHOLD * noise_std)
    return standing_out * apart**2 * min(share * unchecked.sum() / max(standing_out.sum(), 1), 1)


def _what_was_read(now: Fold) -> tuple[float, float]:
    """How far the `wiener` image follows a reading's noise, and the share of its error that the readings see."""
    problem, errors = now.problem, now.linear.errors
    sensing = problem.sensing
    read = np.mean(sensing.forward(errors - errors.mean(axis=(1, 2), keepdims=True)) ** 2, axis=0)
    seen = np.mean(read / sensing.gains) * min(sensing.count / sensing.pixels, 1) / np.mean(errors**2)
    return min(float(np.mean(read / problem.noise_variance)), 1), min(float(seen), 1)


def _solver_error(outcome: Outcome, now: Fold, ratio: float, against_linear: float) -> Floats:
    """Each pixel's squared error from noise and from the positions not read."""
    estimate, linear = outcome.estimate, now.linear
    if outcome.leader.error == "own" and estimate.std is not None:
        return estimate.std**2
    variance = float(np.mean(linear.errors**2))
    if outcome.leader.error == "distance":
        return np.full_like(linear.image, variance + np.mean((estimate.image - linear.image) ** 2))
    variance *= against_linear
    if len(outcome.blend) == 1 and outcome.leader.own_error and estimate.std is not None:
        # The network judges its error about as well as held-out readings do, but is not told if readings crowd.
        weight = outcome.scores.reach / 2 if outcome.scores else 1
        variance = variance ** (1 - weight) * float(outcome.leader.own_error * np.mean(estimate.std**2)) ** weight
    return variance * _whereabouts(estimate, ratio)


def _whereabouts(estimate: Estimate, ratio: float) -> Floats:
    """How the squared error is shared among the pixels, with a mean of one.

    Solvers are too sure of where their edges lie; and one that barely beats a stationary prior has found no real
    structure, so its error lies everywhere.
    """
    edges = neighbourhood_mean(squared_slopes(estimate.image))
    shares = relative_variance(estimate) + 0.4 * edges / (edges.mean() or 1) + min(ratio, 1.5) ** 2
    return shares / shares.mean()


def _band_variance(prepared: Prepared) -> float:
    """Drift that looks like the image passes into it as the image does."""
    return prepared.inseparable_drift / float(np.mean(prepared.problem.sensing.gains))


def _placement_error(prepared: Prepared, image: Floats) -> Floats:
    """A misplaced reading errs by the image's slope. Of the lines that stray light draws, about half remains."""
    sensing = prepared.problem.sensing
    if not sensing.is_scanned:
        return np.zeros_like(image)
    variances = prepared.measurements.placement_cells**2 * squared_slopes(image)
    if sensing.rim_curves().shape[1] > 1:
        # A loss or a line beyond the usual may have been the sample's own, so all of it counts.
        usual = USUAL_LOSS * likely_contrast(prepared.problem.level / prepared.problem.scale, 1)
        losses = np.maximum(prepared.rim_losses**2 / 4, prepared.rim_losses**2 - usual**2)
        coded = np.maximum(np.square(prepared.stray_lines) - usual**2, 0)
        line = (USUAL_LINE * image.std() / 2) ** 2 + (losses.sum() + coded.sum()) / 4
        variances[[0, -1]] += line
        variances[:, [0, -1]] += line
    return variances
