"""Forward models of a stage scan: through a coded plate, or under a focused spot."""

from abc import abstractmethod
from functools import cached_property
from typing import final

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.plates import Plate
from maskraster.recon.sensing.covariance import cyclic_part_grams, spot_part_grams, tabled_gram
from maskraster.recon.sensing.footprints import correlated, footprints_at, gathered, mixed_windows, spread
from maskraster.recon.sensing.operator import Operator, Sensing, labels_of


class ScannedSensing(Sensing):
    """Readings taken over a grid of stage positions, which is laid out as the image is.

    A footprint is a single 1 for a settled reading, and a mix of positions for one taken between cells, on the move or
    through a filter with memory.
    """

    is_scanned = True

    def __init__(self, shape: Shape, footprints: sparse.csr_array) -> None:
        self.shape, self.footprints, self.count = shape, footprints, footprints.shape[0]
        self.positions = footprints @ np.indices(shape, float).reshape(2, -1).T
        self.is_settled = footprints.nnz == self.count and bool(np.all(footprints.data == 1))
        self.sweeps = self.count > 1 and bool(np.median(np.abs(np.diff(self.positions, axis=0)).max(axis=1)) < 1.3)

    @abstractmethod
    def with_footprints(self, footprints: sparse.csr_array) -> ScannedSensing:
        """The same optics with other readings."""

    def __matmul__(self, optics: Operator) -> ScannedSensing:
        return _ThroughOptics(self, optics)

    def take(self, indices: Ints) -> ScannedSensing:
        return self.with_footprints(self.footprints[indices])

    def mixed(self, shares: sparse.csr_array) -> ScannedSensing:
        return self.with_footprints((shares @ self.footprints).sorted_indices())

    def everywhere(self) -> ScannedSensing:
        """One settled reading at every position, row by row."""
        return self.with_footprints(sparse.eye_array(self.pixels, format="csr"))

    def repeat_labels(self) -> Ints:
        if self.is_settled:
            return labels_of(self.footprints.indices.tolist())
        cells, shares, starts = self.footprints.indices, self.footprints.data, self.footprints.indptr
        return labels_of(
            cells[span].tobytes() + shares[span].tobytes() for span in map(slice, starts[:-1], starts[1:], strict=True)
        )

    def place_labels(self) -> Ints:
        """The whole-cell position that gives each reading its largest share."""
        footprints = self.footprints
        reading = np.repeat(np.arange(self.count), np.diff(footprints.indptr))
        return footprints.indices[np.lexsort([-footprints.data, reading])[footprints.indptr[:-1]]]

    @cached_property
    def coverage(self) -> Floats:
        return np.maximum(self.adjoint(1 / np.where(self.uniform > 1e-6, self.uniform, np.inf)), 0)

    def _centred_energies(self) -> Floats:
        """Taking all positions to be like the first, and unrelated to one another."""
        first = self.with_footprints(sparse.eye_array(1, self.pixels, format="csr")).matrix()
        return first.var() * self.pixels * np.add.reduceat(self.footprints.data**2, self.footprints.indptr[:-1])


@final
class PlateSensing(ScannedSensing):
    """value = sum(plate[row:row+p, col:col+q] * image): a correlation, done by FFT.

    Its shortcuts hold only for a bare plate. So add optics with `@`, and not by a subclass.
    """

    plate: Plate

    def __init__(self, plate: Plate, footprints: sparse.csr_array) -> None:
        super().__init__(plate.shape, footprints)
        self.plate = plate

    @classmethod
    def settled(cls, plate: Plate, positions: np.ndarray) -> PlateSensing:
        """Readings taken at rest at these (row, col). Raises `InputError` for a position off the plate."""
        return cls(plate, footprints_at(positions, plate.shape))

    def forward(self, images: np.ndarray) -> np.ndarray:
        return gathered(self.footprints, correlated(self.plate, images, self.shape))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return correlated(self.plate, spread(self.footprints, values, self.shape), self.shape)

    def with_footprints(self, footprints: sparse.csr_array) -> PlateSensing:
        return PlateSensing(self.plate, footprints)

    def matrix(self) -> Floats:
        return self._matrix

    @cached_property
    def _matrix(self) -> Floats:
        return mixed_windows(self.plate.cells, self.shape, self.footprints)

    def gram(self, spectrum: Floats) -> Floats:
        tabled = tabled_gram(self.plate, self.footprints.indices, spectrum) if self.is_settled else None
        return super().gram(spectrum) if tabled is None else tabled

    def part_grams(self) -> Floats:
        cyclic = cyclic_part_grams(self.plate, self.footprints, self.is_settled)
        return super().part_grams() if cyclic is None else cyclic

    def rim_curves(self, depth: int = 1) -> Floats:
        (rows, cols), (down, across) = self.shape, np.indices(self.shape).reshape(2, -1)
        inwards = np.column_stack([down, rows - 1 - down, across, cols - 1 - across])
        lines = np.hstack([(inwards == step) * (cols, cols, rows, rows) for step in range(depth)])
        return self.footprints @ (self.plate.cells.mean() * lines)

    @cached_property
    def uniform(self) -> Floats:
        return self.footprints @ self.plate.open_cells.ravel()


@final
class SpotSensing(ScannedSensing):
    """Raster mode: a focused spot reads the pixel at (row, col) alone."""

    is_spot = True

    @classmethod
    def settled(cls, shape: Shape, positions: np.ndarray) -> SpotSensing:
        """Readings taken at rest at these (row, col). Raises `InputError` for a position outside the image."""
        return cls(shape, footprints_at(positions, shape))

    def forward(self, images: np.ndarray) -> np.ndarray:
        return gathered(self.footprints, images)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return spread(self.footprints, values, self.shape)

    def with_footprints(self, footprints: sparse.csr_array) -> SpotSensing:
        return SpotSensing(self.shape, footprints)

    def matrix(self) -> Floats:
        return self.footprints.toarray()

    def part_grams(self) -> Floats:
        return spot_part_grams(self.shape, self.footprints)

    def information(self, weights: Floats) -> Floats:
        return (weights @ self.footprints.power(2)).reshape(self.shape)


class _ThroughOptics(ScannedSensing):
    def __init__(self, scan: ScannedSensing, optics: Operator) -> None:
        super().__init__(scan.shape, scan.footprints)
        self._scan, self._optics = scan, optics

    def forward(self, images: np.ndarray) -> np.ndarray:
        return self._scan.forward(self._optics.forward(images))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return self._optics.adjoint(self._scan.adjoint(values))

    def with_footprints(self, footprints: sparse.csr_array) -> ScannedSensing:
        return self._scan.with_footprints(footprints) @ self._optics

    def rim_curves(self, depth: int = 1) -> Floats:
        return self._scan.rim_curves(depth)
