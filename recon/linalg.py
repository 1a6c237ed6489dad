"""Linear algebra built on NumPy's products, which let other threads run; SciPy's factorisations do not."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from maskraster.recon.arrays import Floats

_QUICK = 512
"""Rows up to which SciPy holds other threads up for a few milliseconds at most."""


def inverse_cholesky(matrix: Floats) -> Floats:
    """The lower triangle R with Rᵀ R = matrix⁻¹."""
    return _inverse_triangle(np.linalg.cholesky(matrix))


def _inverse_triangle(lower: Floats) -> Floats:
    if len(lower) <= _QUICK:
        return lapack.dtrtri(lower.T)[0].T if len(lower) else lower
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = _inverse_triangle(lower[:half, :half])
    inverse[half:, half:] = _inverse_triangle(lower[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ (lower[half:, :half] @ inverse[:half, :half])
    return inverse


def conjugate_gradients(
    product: Callable[[Floats], Floats],
    right: Floats,
    precondition: Callable[[Floats], Floats],
    start: Floats,
    steps: int,
    tolerance: float,
) -> Floats:
    """Solve product(x) = right for a whole stack of images at once.

    It ends when several steps in a row move no image by more than `tolerance` times its spread.
    """

    def dot(first: Floats, second: Floats) -> Floats:
        return np.einsum("...ij,...ij->...", first, second)[..., None, None]

    solution, residual = start.copy(), right - (product(start) if start.any() else 0)
    direction = precondition(residual)
    progress, quiet = dot(residual, direction), 0
    for _ in range(steps):
        pushed = product(direction)
        length = progress / np.maximum(dot(direction, pushed), 1e-300)
        solution += (step := length * direction)
        settled = step.std(axis=(-2, -1)) <= tolerance * solution.std(axis=(-2, -1))
        if (quiet := quiet + 1 if settled.all() else 0) == 4:
            break
        residual -= length * pushed
        preconditioned = precondition(residual)
        progress, before = dot(residual, preconditioned), progress
        direction = preconditioned + progress / np.maximum(before, 1e-300) * direction
    return solution
