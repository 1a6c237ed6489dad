"""A plate that is not where the rig believes, so that some windows reach past it onto the opaque frame."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.plates import Plate
from maskraster.recon.sensing.footprints import correlated, cubic_footprints, gathered, mixed_windows, spread
from maskraster.recon.sensing.scanned import PlateSensing, ScannedSensing

MARGIN = 8
"""Cells of frame around the plate: the furthest that a misplacement is followed."""


@dataclass(frozen=True)
class Misplacement:
    """true position = believed + offset + distortion · (believed - centre), as (row, col) in cells."""

    offset: tuple[float, float] = (0.0, 0.0)
    stretch: tuple[float, float] = (0.0, 0.0)
    """How much further than believed the plate moves along each axis, as a share."""
    turn: float = 0.0
    """Between the plate and the stage, in radians."""

    def of(self, believed: Floats, shape: Shape) -> Floats:
        """Where the plate really is at these (..., 2) positions."""
        distortion = np.array([[self.stretch[0], self.turn], [-self.turn, self.stretch[1]]])
        return believed + self.offset + (believed - np.subtract(shape, 1) / 2) @ distortion.T

    def worst_cells(self, image: Floats) -> float:
        """The largest error of any position. Each axis counts as far as this image varies along it."""
        shape, slopes = image.shape, np.array([np.mean(np.diff(image, axis=axis) ** 2) for axis in range(2)])
        corners = np.array(list(product((0.0, shape[0] - 1), (0.0, shape[1] - 1))))
        errors = np.abs(self.of(corners, shape) - corners).max(axis=0)
        return float(np.sqrt(errors**2 @ slopes / (slopes.sum() or 1)))


class MisplacedPlateSensing(ScannedSensing):
    """Footprints and positions are the believed ones; the readings are those of the true ones.

    Cells on the frame lose the image's contrast alone. What they lose of its level is the rim curve times the level's
    distance from that of closed cells. That is left to the caller, since a detector's offset passes for a level.
    """

    def __init__(self, plate: Plate, footprints: sparse.csr_array, misplacement: Misplacement) -> None:
        super().__init__(plate.shape, footprints)
        self._plate, self.misplacement, believed = plate, misplacement, PlateSensing(plate, footprints)
        self.uniform, self.gains = believed.uniform, believed.gains
        self._grid = (self.shape[0] + 2 * MARGIN, self.shape[1] + 2 * MARGIN)

    def rim_curves(self, depth: int = 1) -> Floats:
        """One curve: how many open cells each reading loses to the frame."""
        cells, true = self._true_positions
        return self.footprints[:, cells] @ lost_cells(self._plate, true)[:, None]

    def forward(self, images: np.ndarray) -> np.ndarray:
        return self._framed_readings(images) + images.mean(axis=(-2, -1))[..., None] * self._level_restored

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        images = correlated(self._plate, spread(self._true_footprints, values, self._grid), self.shape, MARGIN)
        return images + (values @ self._level_restored)[..., None, None] / self.pixels

    def matrix(self) -> Floats:
        windows = mixed_windows(np.pad(self._plate.cells, MARGIN), self.shape, self._true_footprints)
        return windows + self._level_restored[:, None] / self.pixels

    def with_footprints(self, footprints: sparse.csr_array) -> MisplacedPlateSensing:
        return MisplacedPlateSensing(self._plate, footprints, self.misplacement)

    def _framed_readings(self, images: np.ndarray) -> np.ndarray:
        return gathered(self._true_footprints, correlated(self._plate, images, self._grid, MARGIN))

    @cached_property
    def _level_restored(self) -> Floats:
        return self.uniform - self._framed_readings(np.ones(self.shape))

    @cached_property
    def _true_positions(self) -> tuple[Ints, Floats]:
        cells = np.unique(self.footprints.indices)
        return cells, self.misplacement.of(np.column_stack(np.divmod(cells, self.shape[1])).astype(float), self.shape)

    @cached_property
    def _true_footprints(self) -> sparse.csr_array:
        cells, true = self._true_positions
        return self.footprints[:, cells] @ cubic_footprints(true + MARGIN, self._grid)


def lost_cells(plate: Plate, positions: Floats) -> Floats:
    """How many open cells fewer a window has at these (..., 2) positions than at the nearest ones on the plate."""
    places = np.moveaxis(positions, -1, 0) + MARGIN
    return ndimage.map_coordinates(_losses(plate), places, order=1, mode="nearest")


@lru_cache(maxsize=2)
def _losses(plate: Plate) -> Floats:
    down = sliding_window_view(np.pad(plate.cells, MARGIN), plate.shape[0], axis=0).sum(axis=-1, dtype=float)
    return np.pad(plate.open_cells, MARGIN, "edge") - sliding_window_view(down, plate.shape[1], axis=1).sum(axis=-1)
