"""What reaches the detector for each position of the plate or sample, worked out on a grid finer than the cells."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import fft, ndimage

FINE = 4
"""Grid points along each cell."""
Response = Callable[[float, float], complex]


class Optics:
    """Maps on the fine grid have the shape of `scene`. Without a plate, a focused spot reads one place."""

    def __init__(self, plate: np.ndarray | None, shape: tuple[int, int], blur_cells: float, stray_light: float) -> None:
        self.plate, self.shape, self.raster = plate, shape, plate is None
        self._blur, self._stray_light = blur_cells * FINE, stray_light
        self.scene = np.zeros((shape[0] * FINE, shape[1] * FINE))
        self.open_share = 1.0 if plate is None else float(plate[: shape[0], : shape[1]].mean())

    def show(self, scene: np.ndarray, shift_cells: tuple[float, float] = (0, 0), turn_deg: float = 0.0) -> None:
        """Stretch a picture over the field of view. Where it is displaced, its edges continue outwards."""
        shrinks = scene.shape[0] >= self.scene.shape[0] and scene.shape[1] >= self.scene.shape[1]
        on_cells = not any(side % cells for side, cells in zip(scene.shape, self.shape, strict=True))
        method = Image.Resampling.BOX if shrinks or on_cells else Image.Resampling.BICUBIC
        resized = Image.fromarray(scene.astype(np.float32)).resize(self.scene.shape[::-1], method)
        self.scene = np.clip(np.asarray(resized, float), scene.min(), scene.max())
        if turn_deg or any(shift_cells):
            turned = ndimage.rotate(self.scene, turn_deg, reshape=False, order=1, mode="nearest")
            self.scene = ndimage.shift(turned, np.multiply(shift_cells, FINE), order=1, mode="nearest")

    def beam(self, edge: float) -> np.ndarray:
        """A Gaussian that falls from 1 at the centre to `edge` at the middle of each side."""
        down, across = (np.linspace(-1, 1, side) for side in self.scene.shape)
        return edge ** (down[:, None] ** 2 + across**2)

    def pixels(self, fine_map: np.ndarray) -> np.ndarray:
        """The blurred map's mean over each cell."""
        return self.blurred(fine_map).reshape(self.shape[0], FINE, self.shape[1], FINE).mean(axis=(1, 3))

    def response(self, fine_map: np.ndarray) -> Response:
        """For any (row, col): the map's mean over the aperture with closed cells as 0, or its value under the spot."""
        blurred = self.blurred(fine_map)
        if self.plate is None:
            beyond = np.pad(blurred, FINE, "edge")
            table = ndimage.uniform_filter(beyond, FINE, mode="nearest", origin=-(FINE // 2))
            return _interpolated(table, FINE, FINE)
        lit = self._stray_light * np.pad(blurred, FINE, "edge")
        lit[FINE:-FINE, FINE:-FINE] = blurred
        plate = np.kron(self.plate, np.ones((FINE, FINE)))
        # A full correlation with a border of zeros: beyond the plate's edge is its opaque frame.
        size = [fft.next_fast_len(a + b + 1, real=True) for a, b in zip(plate.shape, lit.shape, strict=True)]
        table = fft.irfft2(fft.rfft2(plate, size) * fft.rfft2(lit, size).conj(), size) / blurred.size
        return _interpolated(np.roll(table, lit.shape, (0, 1)), lit.shape[0] - FINE, lit.shape[1] - FINE)

    def transmission(self, row: float, col: float) -> np.ndarray:
        """How much of each pixel reaches the detector at this position."""
        if self.plate is None:
            down, across = (
                np.maximum(0, 1 - np.abs(np.arange(side) - np.clip(at, 0, side - 1)))
                for side, at in zip(self.shape, (row, col), strict=True)
            )
            return np.outer(down, across)
        return ndimage.affine_transform(
            self.plate, (1, 1), (row, col), self.shape, float, order=1, mode="grid-constant", prefilter=False
        )

    def blurred(self, fine_map: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(fine_map, min(self._blur, max(fine_map.shape)), mode="nearest")


def _interpolated(table: np.ndarray, zero_row: int, zero_col: int) -> Response:
    last_row, last_col, at = table.shape[0] - 1.001, table.shape[1] - 1.001, table.item

    def response(row: float, col: float) -> float:
        y, x = min(max(zero_row + row * FINE, 0), last_row), min(max(zero_col + col * FINE, 0), last_col)
        i, j = math.floor(y), math.floor(x)
        upper = at(i, j) + (x - j) * (at(i, j + 1) - at(i, j))
        lower = at(i + 1, j) + (x - j) * (at(i + 1, j + 1) - at(i + 1, j))
        return upper + (y - i) * (lower - upper)

    return response
