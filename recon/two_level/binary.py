"""`binary`: two unknown levels, their share and the noise, learned with the image by message passing."""

from contextlib import suppress

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.sensing import Sensing
from maskraster.recon.solvers.channel import Channel, PixelLikelihood
from maskraster.recon.solvers.offset import too_little, without_offset
from maskraster.recon.two_level.fit import TwoLevelFit
from maskraster.recon.two_level.priors import Independent, Ising
from maskraster.recon.two_level.qr.solver import fit_code
from maskraster.recon.two_level.vamp import Belief, escape, settle

_NEAR_THE_LIMIT = (0.465, 0.54)
"""Message passing recovers independent bits from about 0.49 readings a pixel."""
_SURE = 0.01


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    return fit(problem, live=live).estimate


def fit(problem: Problem, *, live: bool = False) -> TwoLevelFit:
    """As a QR code if one decodes, else by whichever model predicts the readings better."""
    return better_of(fit_code(problem, live=live), problem, live=live)


def better_of(code: TwoLevelFit | None, problem: Problem, *, live: bool = False) -> TwoLevelFit:
    """This fit of a QR code, if it decodes or predicts the readings better than `fit_pixels` does."""
    if code is None:
        return fit_pixels(problem, live=live)
    if code.estimate.text is None:
        with suppress(DivergedError):
            return min(code, fit_pixels(problem, live=live), key=lambda fit: fit.held_out_variance)
    return code


def fit_pixels(problem: Problem, *, live: bool = False) -> TwoLevelFit:
    """Every pixel at one of two levels, independently or in blobs, whichever predicts the readings better."""
    shape = problem.sensing.shape
    if too_little(problem):
        return TwoLevelFit(
            Estimate(np.zeros(shape), np.ones(shape), np.full(shape, 0.5)), float(np.var(problem.values))
        )
    channel = Channel(problem, live)
    first = channel.first_evidence()
    passes = 25 if live else 80
    belief = _best_belief(channel, first, passes, 0.0)
    nearly = _NEAR_THE_LIMIT[0] < channel.freedom / problem.sensing.pixels < _NEAR_THE_LIMIT[1]
    stuck = belief.surprise > 0.4 * first.surprise and not np.ptp(belief.leaning)
    if not live and nearly and stuck and (freed := escape(channel, belief, 700)):
        belief = settle(channel, Independent(float(freed.spins.mean())), freed, passes)
    # Noise and fine detail look alike until the image is resolved. Short of that, the stated noise stands.
    unrefuted = belief.doubt > _SURE and channel.stated_noise < 1.5 * belief.surprise
    if unrefuted and channel.stated_noise > max(belief.noise, 0.05 * belief.surprise):
        belief = _best_belief(channel, first, passes, channel.stated_noise)
    image = belief.middle + belief.half * belief.spins
    image += channel.offset(image, belief.error, belief.noise)
    variance = belief.half**2 * (1 - belief.spins**2) + 2 * belief.surprise / (channel.gain * channel.freedom)
    variance += max(belief.noise - channel.stated_noise, 0) / channel.gain  # pixels that lie between the levels
    return TwoLevelFit(Estimate(image, np.sqrt(variance), (1 + belief.spins) / 2), _held_out_variance(problem, belief))


def leaves_grey(problem: Problem, image: Floats) -> bool:
    """Whether what this image leaves unexplained has shapes in it. Noise has none, and further grey levels do."""
    misfit = without_offset(problem.values - problem.sensing.forward(image), problem.sensing.uniform)
    misfit -= problem.nuisance @ np.linalg.lstsq(problem.nuisance, misfit)[0]
    return bool(misfit.var() > _SURE * problem.values.var()) and is_clustered(problem.sensing, misfit)


def _held_out_variance(problem: Problem, belief: Belief) -> float:
    """Holding out a spot's reading hides a whole pixel, which only its neighbours can then predict."""
    if not problem.sensing.is_spot:
        return belief.surprise
    return float(np.var(problem.values - problem.sensing.forward(belief.half * np.tanh(belief.leaning))))


def _best_belief(channel: Channel, first: PixelLikelihood, passes: int, least_noise: float) -> Belief:
    """The better of the priors. One that predicts the readings worse than a flat image does has diverged."""
    start, clustered = _start(channel, first, least_noise), is_clustered(channel.sensing, channel.centred)
    for step in (0.8, 0.3):
        beliefs = []
        if clustered:
            # Overlapping footprints count smooth errors several times over, so a smooth prior overshoots.
            gentle = step if channel.orthogonal else step / 3
            beliefs.append(settle(channel, Ising(start.spins.shape), start, passes, least_noise, gentle))
        if not beliefs or not beliefs[0].surprise < 0.5 * first.surprise:
            beliefs.append(settle(channel, Independent(float(start.spins.mean())), start, passes, least_noise, step))
        if sound := [belief for belief in beliefs if belief.surprise < 1.3 * first.surprise]:
            return min(sound, key=lambda belief: belief.surprise)
    raise DivergedError("No image of two levels explains these readings. Use the method auto or bayes.")


def _start(channel: Channel, first: PixelLikelihood, noise: float) -> Belief:
    """Levels and share that match the variance of the readings and the skew of their back-projection."""
    variance = max(first.surprise - noise, 0.01 * first.surprise) / channel.gain
    pixels = first.pixels[channel.seen] - first.pixels[channel.seen].mean()
    third, chance = np.mean(pixels**3), 6 * np.var(pixels) ** 3 / len(pixels)
    skew = third * max(1 - 4 * chance / (third**2 + 1e-9 * chance), 0) / (first.surprise / channel.gain) ** 1.5
    mean = float(np.clip(-skew / np.hypot(2, skew), -0.98, 0.98))
    half, level = np.sqrt(variance / (1 - mean**2)), first.pixels[channel.seen].mean()
    flat = np.ones_like(first.pixels)
    return Belief(mean * flat, 0 * flat, level - half * mean, half, level * flat, variance, noise, first.surprise)


def is_clustered(sensing: Sensing, values: Floats) -> bool:
    """Whether the back-projection is smoother than those of the same readings shuffled among their patterns."""
    shuffled = np.random.default_rng(0).permuted(np.tile(values, (16, 1)), axis=1)
    images = sensing.adjoint(np.vstack([values, shuffled]))
    for width in (0.7, 1.8):
        energy = np.sum(ndimage.gaussian_filter(images, width, truncate=2.5, axes=(1, 2)) ** 2, axis=(1, 2))
        if energy[0] > energy[1:].mean() + 3.5 * energy[1:].std():
            return True
    return False
