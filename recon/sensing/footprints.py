"""Footprints: each reading as a mix of whole-cell stage positions, and the products that use them."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from maskraster.recon.arrays import Floats, InputError, Shape
from maskraster.recon.plates import Plate


def gathered(footprints: sparse.csr_array, planes: np.ndarray) -> np.ndarray:
    """From a value at every position, (..., rows, cols), to the readings, (..., count)."""
    return (footprints @ planes.reshape(-1, footprints.shape[1]).T).T.reshape(*planes.shape[:-2], -1)


def spread(footprints: sparse.csr_array, values: np.ndarray, grid: Shape) -> np.ndarray:
    """The adjoint of `gathered`."""
    planes = (footprints.T @ values.reshape(-1, footprints.shape[0]).T).T.reshape(*values.shape[:-1], *grid)
    return planes.astype(np.result_type(values, np.float32), copy=False)


def correlated(plate: Plate, planes: np.ndarray, shape: Shape, margin: int = 0) -> np.ndarray:
    """The first `shape` shifts of each plane's correlation with the plate, which has `margin` closed cells round it."""
    if np.iscomplexobj(planes):
        return correlated(plate, planes.real, shape, margin) + 1j * correlated(plate, planes.imag, shape, margin)
    size, spectrum = _plate_spectrum(plate, margin)
    # Rows of zeros need no transform, and nor do the rows that are not asked for.
    seen = fft.fft(fft.rfft(planes, size[1]), size[0], axis=-2).conj()
    seen *= spectrum
    return fft.irfft(fft.ifft(seen, axis=-2, overwrite_x=True)[..., : shape[0], :], size[1])[..., : shape[1]]


@lru_cache(maxsize=8)
def _plate_spectrum(plate: Plate, margin: int) -> tuple[Shape, np.ndarray]:
    cells = np.pad(plate.cells, margin).astype(float)
    rows, cols = (fft.next_fast_len(side, real=True) for side in cells.shape)
    return (rows, cols), fft.rfft2(cells, (rows, cols))


def mixed_windows(cells: np.ndarray, shape: Shape, footprints: sparse.csr_array) -> Floats:
    """(count, pixels): each reading's mix of the windows of this shape on these cells."""
    views, shares = sliding_window_view(cells, shape), footprints.data
    windows = views[np.divmod(footprints.indices, views.shape[1])].reshape(len(shares), -1)
    if len(shares) == footprints.shape[0] and np.all(shares == 1):
        return windows.astype(float)
    # Reading by reading, the windows turn into floats in the cache instead of in memory.
    rows = np.empty((footprints.shape[0], windows.shape[1]))
    for row, (start, end) in zip(rows, pairwise(footprints.indptr.tolist()), strict=True):
        np.dot(shares[start:end], windows[start:end].astype(float), out=row)
    return rows


def footprints_at(positions: np.ndarray, shape: Shape) -> sparse.csr_array:
    """Footprints of settled readings at (row, col); between cells, the bilinear mix of the four neighbours."""
    positions = np.asarray(positions, float).reshape(-1, 2)
    last = np.subtract(shape, 1)
    if (outside := np.flatnonzero(~((positions >= 0) & (positions <= last)).all(axis=1))).size:
        row, col = positions[outside[0]]
        raise InputError(
            f"Reading {outside[0] + 1} is at row {row:g}, column {col:g}, outside the plate's positions: "
            f"rows 0 to {last[0]} and columns 0 to {last[1]}."
        )
    if np.array_equal(whole := positions.astype(int), positions):
        size = len(positions), shape[0] * shape[1]
        return sparse.csr_array((np.ones(len(whole)), whole @ (shape[1], 1), np.arange(len(whole) + 1)), size)
    corners = np.floor(positions).astype(int)[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    shares = np.prod(1 - np.abs(corners - positions[:, None]), axis=2)
    reading, corner = np.nonzero(shares)
    cells = corners[reading, corner] @ (shape[1], 1)
    return sparse.csr_array((shares[reading, corner], (reading, cells)), (len(positions), shape[0] * shape[1]))


def cubic_footprints(positions: Floats, grid: Shape) -> sparse.csr_array:
    """Footprints at (row, col) by Keys' cubic convolution. Past the grid, its outermost positions stand in.

    The bilinear mix would be right for pixels with hard edges. For a scene behind real optics it assumes a blur that
    is not there, which the solver would then undo by ringing.
    """
    positions = positions.reshape(-1, 2)
    nearby = np.floor(positions).astype(int)[..., None] + np.arange(-1, 3)
    apart = abs(nearby - positions[..., None])
    shares = np.where(apart < 1, (1.5 * apart - 2.5) * apart**2 + 1, -0.5 * (apart - 1) * (apart - 2) ** 2)
    rows, cols = (nearby[:, axis].clip(0, side - 1) for axis, side in enumerate(grid))
    cells, entries = rows[:, :, None] * grid[1] + cols[:, None], shares[:, 0, :, None] * shares[:, 1, None]
    starts = np.arange(0, cells.size + 1, 16)
    return sparse.csr_array((entries.ravel(), cells.ravel(), starts), (len(positions), grid[0] * grid[1]))
