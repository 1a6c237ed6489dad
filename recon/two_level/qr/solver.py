"""The image as a QR code: found, solved for module by module, and read."""

import numpy as np
from scipy import special

from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers.offset import without_offset
from maskraster.recon.two_level.fit import TwoLevelFit
from maskraster.recon.two_level.qr.finders import locate
from maskraster.recon.two_level.qr.modules import solve_modules
from maskraster.recon.two_level.qr.text import read

_READINGS_TO_FIND_A_CODE = 100
_LARGEST_MATRIX = 30_000_000
"""Entries. It holds several readings for each module of the largest code on the largest plate."""


def fit_code(problem: Problem, *, live: bool = False) -> TwoLevelFit | None:
    """None if the readings show no code, which takes a few FFTs and small matrix products to tell."""
    sensing = problem.sensing
    if sensing.count < _READINGS_TO_FIND_A_CODE:
        return None
    grid = locate(sensing.adjoint(without_offset(problem.values, sensing.uniform)))
    if grid is None:
        return None
    code = solve_modules(_thinned(problem), grid, rounds=6 if live else 16)
    if not code.explained > 0.2:
        return None

    text, darkness = None, special.expit(code.log_odds).ravel()
    if decoded := read(code.log_odds):
        text, darkness = decoded[0], decoded[1].ravel().astype(float)
    elif sensing.count < 0.6 * darkness.size:
        return None  # too few readings to contradict any choice of modules
    coverage = code.grid.coverage()
    dark = (coverage @ darkness).reshape(sensing.shape).clip(0, 1)
    # What the model leaves unexplained bounds how far pixels stray from it.
    unexplained = max(code.noise - float(np.median(problem.noise_variance)), code.held_out_variance - code.noise)
    stray = unexplained / np.median(sensing.gains)
    variance = code.contrast**2 * (coverage.power(2) @ (darkness * (1 - darkness))).reshape(sensing.shape) + stray
    high = dark if code.contrast > 0 else 1 - dark
    return TwoLevelFit(
        Estimate(code.background + code.contrast * dark, np.sqrt(variance), high, text), code.held_out_variance
    )


def _thinned(problem: Problem) -> Problem:
    count, most = problem.sensing.count, _LARGEST_MATRIX // problem.sensing.pixels
    return problem if count <= most else problem.take(np.linspace(0, count - 1, most).astype(int))
