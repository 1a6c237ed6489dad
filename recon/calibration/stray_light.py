"""Light that leaks around the field stop, through the ring of cells just outside the window."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.optimize import least_squares

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.plates import Plate

_BEAM_DEGREE = 6
"""Of the polynomial that stands for a smooth beam. A Gaussian that falls to 1 % at the edges needs this much."""
_DRIFT_DEGREE = 3
_READINGS_A_TERM = 2
_REMAINING = 0.5
"""Of the lines that stray light draws, once the reconstruction has fitted them."""
_ON_THE_RIM = 0.5
"""The share of its squared error that stays in the outermost pixels. Solvers spread the rest over the image."""


def stray_light(plate: Plate, positions: Ints, values: Floats) -> float:
    """Measure the stray light in a scan of a uniform reference, whose own image is smooth.

    Parameters: `positions` holds the (row, col) of each of the `values`, in the order taken.
    Returns: the light in one cell of the ring, in the units of a pixel, or zero where the readings are too few to tell.
    """
    rows, cols = plate.shape
    cells = np.pad(plate.cells, 1).astype(float)  # beyond the plate's edge is its opaque frame
    wide = [cells[row : row + rows + 2, col : col + cols + 2] for row, col in positions]
    ring = np.array([each.sum() - each[1:-1, 1:-1].sum() for each in wide])
    down, across = (legvander(np.linspace(-1, 1, side), _BEAM_DEGREE) for side in plate.shape)
    degrees = np.add.outer(*[np.arange(_BEAM_DEGREE + 1)] * 2)
    smooth = (degrees > 0) & (degrees <= _BEAM_DEGREE)
    beam = np.array([(down.T @ each[1:-1, 1:-1] @ across)[smooth] for each in wide])
    terms = np.column_stack([ring, beam, legvander(np.linspace(-1, 1, len(values)), _DRIFT_DEGREE)])
    if len(values) < _READINGS_A_TERM * terms.shape[1] or not np.ptp(values):
        return 0.0
    signal = (values - values.mean()) / values.std()
    fitted = np.linalg.lstsq(terms, signal, rcond=None)[0]
    for _ in range(3):  # each round sees the spikes more clearly
        scale = 2 * max(float(np.median(np.abs(terms @ fitted - signal))), 1e-9)
        fitted = least_squares(lambda x: terms @ x - signal, fitted, lambda _: terms, loss="cauchy", f_scale=scale).x
    return float(fitted[0] * values.std())


def stray_variance(ring: Floats) -> Floats:
    """The squared error that stray light causes in each pixel.

    Parameters: `ring` is an image whose outermost pixels hold the stray light beside them.
    Returns: a map of that shape. The plate is cyclic, so light from beyond one edge appears along the opposite one.
    """
    arriving, uncancelled = np.zeros((2, *ring.shape))
    for edges, opposite in ((np.s_[[0, -1]], np.s_[[-1, 0]]), (np.s_[:, [0, -1]], np.s_[:, [-1, 0]])):
        arriving[edges] += ring[opposite] ** 2
        # Where the references' maps show their own stray light, that cancels it only if opposite edges are alike.
        uncancelled[edges] += (ring[opposite] - ring[edges]) ** 2
    return _REMAINING**2 * (_ON_THE_RIM * (arriving + uncancelled) + (1 - _ON_THE_RIM) * arriving.mean())
