"""Vector approximate message passing (Rangan, Schniter and Fletcher) for x = middle + half · spin."""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.solvers.channel import Channel
from maskraster.recon.two_level.priors import Independent, SpinPrior

_SETTLED = 1e-6
"""The mean square change of the spins in one pass."""


@dataclass(frozen=True)
class Belief:
    spins: Floats
    leaning: Floats
    """The field on each spin from the prior and the other pixels alone."""
    middle: float
    half: float
    guess: Floats
    """The image as the prior alone corrects it, so that it predicts the readings as if they were held out."""
    error: float
    """The variance of the guess."""
    noise: float
    surprise: float
    """The variance with which a reading is predicted."""

    @property
    def doubt(self) -> float:
        """0 when every pixel is certain, 1 when none is."""
        return 1 - float(np.mean(self.spins**2))


def settle(
    channel: Channel, prior: SpinPrior, belief: Belief, passes: int, least_noise: float = 0.0, step: float = 0.8
) -> Belief:
    """Pass messages until nothing changes."""
    for _ in range(passes):
        before, belief = belief, _pass(channel, prior, belief, least_noise, step)
        if np.mean((belief.spins - before.spins) ** 2) < _SETTLED and belief.surprise > 0.95 * before.surprise:
            break
    return belief


def escape(channel: Channel, stuck: Belief, passes: int) -> Belief | None:
    """Look for a way out of a fixed point near the limit of message passing, where the barrier is low.

    The way out lies along the slowest modes. So the spins are pushed on in whatever direction they have been
    drifting, and the evidence is sharpened a little, which keeps them from coming to rest.
    """
    mean = float(stuck.spins.mean())
    prior = Independent(0.0, learn=False) if abs(mean) < 0.2 else Independent(mean)
    belief, trail = stuck, stuck.spins
    for _ in range(passes):
        drift = belief.spins - trail
        trail = trail + 0.1 * drift
        push = 0.012 * drift / (np.sqrt(np.mean(drift**2)) + 1e-9)
        belief = _pass(channel, prior, belief, 0.0, 0.8, sharpening=0.86, push=push)
        if belief.surprise < 0.3 * stuck.surprise:
            return belief
    return None


def _pass(
    channel: Channel,
    prior: SpinPrior,
    belief: Belief,
    least_noise: float,
    step: float,
    sharpening: float = 1.0,
    push: Floats | float = 0.0,
) -> Belief:
    evidence = channel.evidence(belief.guess, belief.error, belief.noise, least_noise)
    pixels, variance, seen = evidence.pixels, sharpening * evidence.variance, channel.seen
    field = seen * (pixels - belief.middle) * (belief.half / variance) + push
    leaning = prior.leaning(field)
    spins = np.tanh(field + leaning)
    seen_spins, seen_pixels = spins[seen], pixels[seen]
    count = len(seen_spins)

    # The Onsager correction takes out of the posterior mean what it merely copied from the evidence.
    copied = min(belief.half**2 * (1 - seen_spins @ seen_spins / count) / variance, 0.95)
    guess = (belief.middle + belief.half * spins - copied * pixels) / (1 - copied)
    error = variance * copied / (1 - copied)

    # Expectation-maximisation for the levels is a regression of the evidence on the spins.
    mean_spin, mean_pixel = seen_spins.sum() / count, seen_pixels.sum() / count
    half = abs(seen_pixels @ seen_spins / count - mean_pixel * mean_spin) / max(1 - mean_spin**2, 1e-9)
    return Belief(
        spins=spins,
        leaning=leaning,
        middle=mean_pixel - half * mean_spin,
        half=half,
        guess=belief.guess + step * (guess - belief.guess),
        error=belief.error + step * (error - belief.error),
        noise=evidence.noise,
        surprise=evidence.surprise,
    )
