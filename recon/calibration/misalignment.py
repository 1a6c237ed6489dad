"""What a misaligned rig reads from the target: the model that the alignment fit inverts.

    reading = ∫ plate(u + position) · light(u) du,    light = beam · (contrast · openings + background) + rim light

over the window, and a share of it over the ring of cells around the window, on a grid finer than the cells. The plate
is closed beyond its edge, so a position off the plate reads differently from its cyclic twin on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from maskraster.recon.arrays import Floats
from maskraster.recon.plates import Plate


@dataclass(frozen=True)
class Misalignment:
    """true position = centre + axes · (believed position - pivot - direction · play / 2), as (row, col) in cells."""

    pivot: Floats
    centre: Floats
    axes: Floats
    play: Floats
    """The backlash left uncorrected on each believed axis. Negative where too much is taken up."""

    def true(self, believed: Floats, directions: Floats | float = 0.0) -> Floats:
        return self.centre + (believed - self.pivot - directions * self.play / 2) @ self.axes.T

    def believed(self, true: Floats) -> Floats:
        """Where to send a stage without play for the plate to arrive at these positions."""
        return self.pivot + (true - self.centre) @ np.linalg.inv(self.axes).T


class FinePlate:
    """Readings of light given at `fine` points a cell, at any position on or off the plate.

    The light covers the window and `margin` cells around it.
    """

    def __init__(self, plate: Plate, fine: int, margin: int = 0) -> None:
        self.fine, self._margin = fine, margin
        cells = plate.cells.repeat(fine, 0).repeat(fine, 1).astype(np.float32) / fine**2
        self._window = np.add(plate.shape, 2 * margin) * fine
        self._extent = cells.shape + self._window + 1
        self._size = [fft.next_fast_len(int(side), real=True) for side in self._extent]
        self._spectrum = fft.rfft2(np.pad(cells, [(side, 0) for side in self._window]), self._size)

    def everywhere(self, light: Floats) -> Floats:
        """Element (i, j) is the reading at (i, j) / fine - window shape - margin: all that overlap the plate."""
        readings = fft.irfft2(self._spectrum * fft.rfft2(light.astype(np.float32), self._size).conj(), self._size)
        return readings[: self._extent[0], : self._extent[1]]

    def at(self, everywhere: Floats, positions: Floats) -> Floats:
        return ndimage.map_coordinates(
            everywhere, ((positions - self._margin) * self.fine + self._window).T, float, order=1
        )


def without(drift: Floats, values: Floats) -> Floats:
    """The values less their part along the orthonormal columns of `drift`."""
    return values - drift @ (drift.T @ values)
