"""The image's offset, which these solvers leave free, and what the readings hold apart from it."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.problem import Problem

_READINGS_FOR_CONTRAST = 6


def offset_in(values: Floats, uniform: Floats) -> Floats:
    """The level of the flat image that fits these readings best."""
    return values @ uniform / (uniform @ uniform or 1)


def without_offset(values: Floats, uniform: Floats) -> Floats:
    return values - np.multiply.outer(offset_in(values, uniform), uniform)


def too_little(problem: Problem) -> bool:
    """Whether the readings are too few or too alike to show anything but a flat image."""
    sensing = problem.sensing
    contrast = np.ptp(sensing.adjoint(without_offset(problem.values, sensing.uniform)))
    return bool(
        sensing.count < _READINGS_FOR_CONTRAST or contrast <= 1e-9 * np.abs(sensing.adjoint(problem.values)).max()
    )
