"""`tv`: argmin |y - A x|² / 2 + weight · TV(x), with the weight chosen by generalised cross-validation."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers.channel import Channel
from maskraster.recon.solvers.offset import too_little

_WEIGHTS = np.geomspace(6, 0.006, 10)
"""For orthonormal patterns and an image of unit variance."""
_STEP = 0.12
_NUDGE = 0.02
_MOST_MISFIT = 3.0
"""Against the noise variance."""


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """Goes from the strongest weight to the weakest, each starting where the last ended.

    A second image, solved for slightly nudged readings, shows how much each reading pulls its own prediction
    along (Girard's randomised trace). Dividing that out of the misfit gives the error on held-out readings.
    """
    if too_little(problem):
        return Estimate(np.zeros(problem.sensing.shape))
    channel = Channel(problem, live)
    nudge = _NUDGE * channel.centred.std() * np.random.default_rng(0).choice((-1, 1), problem.sensing.count)
    nudge *= np.sign(channel.centred @ nudge)  # so that negated readings choose the same weight
    spread = channel.centred.std() / np.sqrt(channel.gain)
    nudges = np.array([0 * nudge, nudge])
    images: Floats = np.zeros((2, *problem.sensing.shape))
    duals = _gradient(images)

    path: list[tuple[float, float, Floats, Floats]] = []
    for weight in spread * channel.gain * (_WEIGHTS[::2] if live else _WEIGHTS):
        images, duals, pulls = _primal_dual(channel, weight, spread, images, duals, nudges, 25 if live else 80)
        response = (pulls[1] - pulls[0]) @ nudge
        # Fine texture predicts no held-out reading, yet a flat image is no answer to readings far above their noise.
        too_smooth = np.mean((weight * pulls[0]) ** 2) > _MOST_MISFIT * channel.stated_noise
        score = pulls[0] @ pulls[0] / response**2 if response > 0 and not too_smooth else np.inf
        path.insert(0, (score, weight, images[:1], duals[:, :1]))
    _, best, images, duals = min(path, key=lambda point: point[0])
    image = _primal_dual(channel, best, spread, images, duals, nudges[:1], 25 if live else 200)[0][0]
    return Estimate(image + channel.offset(image, _STEP * spread, best))


def _primal_dual(
    channel: Channel, weight: float, spread: float, images: Floats, duals: Floats, nudges: Floats, steps: int
) -> tuple[Floats, Floats, Floats]:
    """Chambolle and Pock's iteration. Also returns each reading's weighted misfit."""
    step = _STEP * spread
    for _ in range(steps):
        before = images
        images, pulls = channel.pull(images + step * _divergence(duals), step, weight, nudges)
        duals = duals + _gradient(2 * images - before) / (8 * step)
        duals /= np.maximum(np.sqrt(np.sum(duals**2, axis=0)), 1)
    return images, duals, pulls


def _gradient(images: Floats) -> Floats:
    slopes = np.zeros((2, *images.shape))
    slopes[0, :, :-1], slopes[1, :, :, :-1] = np.diff(images, axis=1), np.diff(images, axis=2)
    return slopes


def _divergence(duals: Floats) -> Floats:
    """Minus the adjoint of `_gradient`."""
    images = duals[0] + duals[1]
    images[:, 1:] -= duals[0, :, :-1]
    images[:, :, 1:] -= duals[1, :, :, :-1]
    return images
