"""Whether another account of the same readings predicts held-out ones clearly better. Every correction must."""

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.solvers import LEARNED, WIENER
from maskraster.recon.validation.folds import Fold

_FOLDS, _MOST_HELD = 10, 400
_GROUP = 4
"""Readings whose residuals are pooled. Along a sweep they are also left out together."""
_CLEAR, _BEYOND_DOUBT = 3.5, 5.0
"""Standard errors: once all folds are in, and to end sooner."""
_WORTHWHILE = 0.85
"""The most that may remain of the mean squared miss."""


def predicts_better(mended: Prepared, given: Prepared) -> bool:
    """Leave the same readings out of both accounts, fold by fold, and compare how far each misses them.

    Parameters
    ----------
    mended, given
        Prepared from the same readings, though either may lack some.

    Returns
    -------
    Whether `mended` leads by more than chance, and by enough to matter. Each group of readings has one bounded vote,
    so that a few huge readings, such as the first of a Hadamard set, do not decide.
    """
    shared = np.intersect1d(mended.measurements.numbers[~mended.rejected], given.measurements.numbers[~given.rejected])
    run = _GROUP if given.measurements.sensing.sweeps else 1
    runs = np.random.default_rng(0).permutation(len(shared))[np.arange(len(shared)) // run]
    shuffled = shared[np.argsort(runs, kind="stable")]
    size = min(len(shared) // _FOLDS, _MOST_HELD) // _GROUP * _GROUP
    squares, lead = np.empty((2, 0)), 0.0
    for fold in range(_FOLDS if size else 0):
        held = shuffled[fold * size : (fold + 1) * size]
        residuals = np.array([_residuals(each, held) for each in (mended, given)])
        squares = np.hstack([squares, np.sum(residuals.reshape(2, -1, _GROUP) ** 2, axis=2)])
        votes = (squares[1] - squares[0]) / np.maximum(squares.sum(axis=0), 1e-300)
        lead = votes.mean() * np.sqrt(len(votes)) / (votes.std() + 1 / len(votes))
        if lead > _BEYOND_DOUBT or (fold > 0 and lead < fold / 4):
            break
    return bool(lead > _CLEAR and squares[0].sum() < _WORTHWHILE * squares[1].sum())


def _residuals(prepared: Prepared, numbers: Ints) -> Floats:
    """In the readings' units, by the better of a sharp and a stationary prior, so that no kind of scene is favoured."""
    problem = prepared.problem
    held = prepared.rows[np.isin(prepared.measurements.numbers, numbers)][np.argsort(np.argsort(numbers))]
    held_out = np.isin(np.arange(problem.sensing.count), held) & problem.spare_rows
    fold = Fold(problem.take(np.flatnonzero(~held_out)))
    images = np.array([fold.enter(solver).image for solver in (LEARNED, WIENER)])
    residuals = problem.scale * (problem.values - problem.sensing.forward(images))[:, held]
    return residuals[np.abs(residuals).sum(axis=1).argmin()]
