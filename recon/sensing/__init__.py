"""The linear map from an image to its readings, for plates, explicit patterns and a focused spot."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from maskraster.recon.arrays import Bools, Floats, InputError, Ints, Shape
from maskraster.recon.plates import Plate, check_size

_GLIMPSE = 0.3
"""A pixel with a smaller share in all readings together was only brushed by a neighbour's."""


class Sensing(ABC):
    """readings = A · image. Both products take any number of leading batch axes."""

    shape: Shape
    count: int

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @abstractmethod
    def forward(self, images: Floats) -> Floats:
        """(..., rows, cols) to (..., count)."""

    @abstractmethod
    def adjoint(self, values: Floats) -> Floats:
        """(..., count) to (..., rows, cols)."""

    @abstractmethod
    def matrix(self) -> Floats:
        """A as a dense (count, pixels) array."""

    @abstractmethod
    def take(self, indices: Ints) -> "Sensing":
        """The same sensing with only these readings."""

    @abstractmethod
    def mixed(self, shares: sparse.csr_array) -> "Sensing":
        """Readings that are each a mix of these: shares · A."""

    @abstractmethod
    def repeat_labels(self) -> Ints:
        """One label per reading, equal where the pattern is the same."""

    @property
    def sweeps(self) -> bool:
        """Whether most readings were taken right beside the one before."""
        return False

    @cached_property
    def gains(self) -> Floats:
        """Each reading's variance for an image of independent pixels with unit variance, its mean aside."""
        gains = self._centred_energies()
        return np.maximum(gains, 1e-6 * gains.max() or 1)

    @cached_property
    def uniform(self) -> Floats:
        """The readings of an image of ones."""
        return self._uniform()

    @cached_property
    def coverage(self) -> Floats:
        """How much of each pixel is read: M/N for a plate, the number of visits for a focused spot."""
        return self._coverage()

    def _coverage(self) -> Floats:
        rows = self.matrix()
        totals = np.einsum("mn,mn->m", rows, rows)
        return np.einsum("m,mn,mn->n", 1 / np.where(totals > 0, totals, np.inf), rows, rows).reshape(self.shape)

    def _uniform(self) -> Floats:
        return self.forward(np.ones(self.shape))

    def _centred_energies(self) -> Floats:
        rows = self.matrix()
        return np.einsum("mn,mn->m", rows, rows) - rows.sum(axis=1) ** 2 / self.pixels

    def place_labels(self) -> Ints:
        """One label per reading, equal where the pattern is at least much the same."""
        return self.repeat_labels()


class PatternSensing(Sensing):
    """One explicit pattern of any real values for each reading."""

    def __init__(self, patterns: np.ndarray) -> None:
        if patterns.ndim != 3 or not patterns.size:
            raise InputError(f"Patterns are readings x rows x columns; these have the shape {patterns.shape}.")
        self.count, self.shape = len(patterns), (patterns.shape[1], patterns.shape[2])
        check_size(self.shape)
        self._rows = np.asarray(patterns, float).reshape(self.count, -1)
        if (bad := np.flatnonzero(~np.isfinite(self._rows).all(axis=1))).size:
            raise InputError(f"Pattern {bad[0] + 1} holds a value that is not a finite number.")

    @cached_property
    def _operator(self) -> Floats | sparse.csr_array:
        """Wavelet and raster patterns are nearly all zeros."""
        return sparse.csr_array(self._rows) if np.count_nonzero(self._rows) < 0.05 * self._rows.size else self._rows

    def forward(self, images: Floats) -> Floats:
        return (images.reshape(-1, self.pixels) @ self._operator.T).reshape(*images.shape[:-2], self.count)

    def adjoint(self, values: Floats) -> Floats:
        return (values.reshape(-1, self.count) @ self._operator).reshape(*values.shape[:-1], *self.shape)

    def matrix(self) -> Floats:
        return self._rows

    def take(self, indices: Ints) -> "PatternSensing":
        return PatternSensing(self._rows[indices].reshape(-1, *self.shape))

    def mixed(self, shares: sparse.csr_array) -> "PatternSensing":
        return PatternSensing((shares @ self._rows).reshape(-1, *self.shape))

    def repeat_labels(self) -> Ints:
        return _labels([row.tobytes() for row in self._rows])


class StageSensing(Sensing):
    """Readings taken over a grid of stage positions, one position for each pixel.

    Row m of `footprints` says how much of reading m comes from each whole-cell position. It is a single 1 for a
    settled reading, and a mix for one taken between cells, on the move or through a filter with memory.
    """

    def __init__(self, shape: Shape, footprints: sparse.csr_array) -> None:
        self.shape, self.footprints, self.count = shape, footprints, footprints.shape[0]

    @abstractmethod
    def with_footprints(self, footprints: sparse.csr_array) -> "StageSensing":
        """The same optics with other readings."""

    @cached_property
    def positions(self) -> Floats:
        """The mean (row, col) of each reading."""
        return self.footprints @ np.indices(self.shape, float).reshape(2, -1).T

    @property
    def is_settled(self) -> bool:
        """Whether every reading comes from one whole-cell position alone."""
        return self.footprints.nnz == self.count and bool(np.all(self.footprints.data == 1))

    @property
    def sweeps(self) -> bool:
        return self.count > 1 and bool(np.median(np.abs(np.diff(self.positions, axis=0)).max(axis=1)) < 1.3)

    def take(self, indices: Ints) -> "StageSensing":
        return self.with_footprints(self.footprints[indices])

    def mixed(self, shares: sparse.csr_array) -> "StageSensing":
        return self.with_footprints((shares @ self.footprints).sorted_indices())

    def repeat_labels(self) -> Ints:
        if self.is_settled:
            return _labels(self.footprints.indices.tolist())
        cells, shares, starts = self.footprints.indices, self.footprints.data, self.footprints.indptr
        spans = map(slice, starts[:-1], starts[1:])
        return _labels([cells[span].tobytes() + shares[span].tobytes() for span in spans])

    def _centred_energies(self) -> Floats:
        """Taking all positions to be like the first, and unrelated to one another."""
        shares = np.add.reduceat(self.footprints.data**2, self.footprints.indptr[:-1])
        return self._first_pattern().var() * self.pixels * shares

    def _coverage(self) -> Floats:
        return np.maximum(self.adjoint(1 / np.where(self.uniform > 1e-6, self.uniform, np.inf)), 0)

    @abstractmethod
    def _first_pattern(self) -> np.ndarray: ...

    def place_labels(self) -> Ints:
        """The whole-cell position that gives each reading its largest share."""
        footprints = self.footprints
        reading = np.repeat(np.arange(self.count), np.diff(footprints.indptr))
        return footprints.indices[np.lexsort([-footprints.data, reading])[footprints.indptr[:-1]]]


class AlignedSensing(StageSensing):
    """The stage is where the rig believes it to be."""

    @abstractmethod
    def all_readings(self, images: Floats) -> Floats:
        """The reading at every whole-cell position, laid out as the image is. This map is its own adjoint."""

    def forward(self, images: Floats) -> Floats:
        everywhere = self.all_readings(images).reshape(-1, self.pixels)
        return (self.footprints @ everywhere.T).T.reshape(*images.shape[:-2], self.count)

    def adjoint(self, values: Floats) -> Floats:
        spread = (self.footprints.T @ values.reshape(-1, self.count).T).T
        return self.all_readings(spread.reshape(*values.shape[:-1], *self.shape))


class PlateSensing(AlignedSensing):
    """value = sum(plate[row:row+p, col:col+q] * image): a correlation, done by FFT."""

    def __init__(self, plate: Plate, footprints: sparse.csr_array) -> None:
        super().__init__(plate.shape, footprints)
        self.plate = plate

    @classmethod
    def settled(cls, plate: Plate, positions: np.ndarray) -> "PlateSensing":
        return cls(plate, footprints_at(positions, plate.shape))

    def all_readings(self, images: Floats) -> Floats:
        size, spectrum = _plate_spectrum(self.plate)
        return fft.irfft2(spectrum * fft.rfft2(images, size).conj(), size)[..., : self.shape[0], : self.shape[1]]

    def with_footprints(self, footprints: sparse.csr_array) -> "PlateSensing":
        return PlateSensing(self.plate, footprints)

    def _first_pattern(self) -> np.ndarray:
        return self.plate.window(0, 0)

    def _uniform(self) -> Floats:
        return self.footprints @ self.plate.open_cells.ravel()

    def matrix(self) -> Floats:
        return mixed_windows(self.plate.cells, self.shape, self.footprints)


class SpotSensing(AlignedSensing):
    """Raster mode: a focused spot reads the pixel at (row, col) alone."""

    @classmethod
    def settled(cls, shape: Shape, positions: np.ndarray) -> "SpotSensing":
        return cls(shape, footprints_at(positions, shape))

    def all_readings(self, images: Floats) -> Floats:
        return images

    def with_footprints(self, footprints: sparse.csr_array) -> "SpotSensing":
        return SpotSensing(self.shape, footprints)

    def _first_pattern(self) -> np.ndarray:
        return np.eye(1, self.pixels)

    def matrix(self) -> Floats:
        return self.footprints.toarray()

    def information(self, weights: Floats) -> Floats:
        """The diagonal of Aᵀ · diag(weights) · A, as an image."""
        return (weights @ self.footprints.power(2)).reshape(self.shape)

    @cached_property
    def visited(self) -> Bools:
        """The pixels that were read, if only in passing."""
        return self.coverage > _GLIMPSE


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
    apart = np.abs(nearby - positions[..., None])
    shares = np.where(apart < 1, (1.5 * apart - 2.5) * apart**2 + 1, -0.5 * (apart - 1) * (apart - 2) ** 2)
    rows, cols = (nearby[:, axis].clip(0, side - 1) for axis, side in enumerate(grid))
    cells, entries = rows[:, :, None] * grid[1] + cols[:, None], shares[:, 0, :, None] * shares[:, 1, None]
    starts = np.arange(0, cells.size + 1, 16)
    return sparse.csr_array((entries.ravel(), cells.ravel(), starts), (len(positions), grid[0] * grid[1]))


@lru_cache(maxsize=8)
def _plate_spectrum(plate: Plate) -> tuple[Shape, np.ndarray]:
    rows, cols = (fft.next_fast_len(side, real=True) for side in plate.cells.shape)
    return (rows, cols), fft.rfft2(plate.cells.astype(float), (rows, cols))


def _labels(keys: Iterable[Hashable]) -> Ints:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], int)
