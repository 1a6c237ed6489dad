"""Plain least squares with no prior: the inverse of a full scan, and the least-norm image of a partial one."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import conjugate_gradients
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.sensing import Sensing


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    return Estimate(least_squares(problem.sensing, problem.values, 1 / problem.noise_variance, 60 if live else 1000))


def least_squares(sensing: Sensing, values: Floats, weights: Floats, steps: int = 300) -> Floats:
    """argmin Σ weights · (values - A x)²"""
    if sensing.count <= sensing.pixels:
        # Every reading can be met, so the weights change only how fast: rows of equal norm are fastest.
        energy = 1 if sensing.is_scanned else np.sum(sensing.matrix() ** 2, axis=1)
        weights = (weights > 0) / np.where(energy, energy, np.inf)

    def normal(image: Floats) -> Floats:
        return sensing.adjoint(weights * sensing.forward(image))

    right = sensing.adjoint(weights * values)
    # A trace of damping keeps rounding errors out of the directions that no reading sees.
    damping = 1e-12 * np.linalg.norm(normal(right)) / (np.linalg.norm(right) or 1)
    return conjugate_gradients(lambda image: normal(image) + damping * image, right, np.copy, 0 * right, steps, 1e-7)
