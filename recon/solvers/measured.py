"""A complete raster as it was measured: no prior changes a pixel that was read."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import conjugate_gradients
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.sensing import Sensing

COMPLETE = 0.95
"""A raster is still complete with a few readings flagged, or dropped by a correction."""
_SUBPIXEL_DETAIL = 0.1
"""The variance that detail within pixels adds to a reading between them, against that from pixel to pixel."""


def is_complete_raster(sensing: Sensing) -> bool:
    """Whether a focused spot has read all or nearly all pixels."""
    return sensing.is_spot and bool(sensing.visited.mean() >= COMPLETE)


def measured_image(problem: Problem, linear: Floats, linear_errors: Floats, steps: int = 100) -> Estimate:
    """Each pixel's own readings, with the detector's memory of its neighbours taken out.

    Parameters
    ----------
    problem
        Of a focused spot.
    linear, linear_errors
        The `wiener` image and samples of its error. It supplies only what the readings leave open.
    steps
        The most steps of conjugate gradients.

    Returns
    -------
    The image, with the standard deviation that noise and the filled pixels give it.
    """
    sensing = problem.sensing
    mixing = np.abs(1 - sensing.footprints.power(2).sum(axis=1))
    weights = np.median(problem.noise_variance) / problem.noise_variance / (_SUBPIXEL_DETAIL * mixing + 1e-9)
    diagonal = 1 + sensing.information(weights)

    noise = np.random.default_rng(0).choice([-1, 1], (len(linear_errors), sensing.count))
    starts = np.vstack([linear[None], linear_errors])
    misfits = np.vstack([problem.values, noise * np.sqrt(problem.noise_variance)]) - sensing.forward(starts)
    right = sensing.adjoint(weights * misfits)
    images = starts + conjugate_gradients(
        lambda change: change + sensing.adjoint(weights * sensing.forward(change)),
        right,
        lambda residual: residual / diagonal,
        right / diagonal,
        steps,
        1e-4,
    )
    variances, read = np.mean(images[1:] ** 2, axis=0), sensing.visited
    # A pixel read several times is known better; the samples give only the size of the whole.
    shares = 1 / sensing.information(1 / problem.noise_variance)[read]
    std = np.full(sensing.shape, np.sqrt(variances[~read].sum() / max((~read).sum(), 1)))
    std[read] = np.sqrt(variances[read].mean() * shares / shares.mean())
    return Estimate(images[0], std)
