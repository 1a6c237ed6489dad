"""What the network sees of a problem, in the solver and in training alike."""

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.learned.data_step import DataStep

TURNS = 8
"""The mirror images and quarter turns of a picture."""
_STRIDE = 4


class View:
    """One of the `TURNS` of the image plane, padded to the network's stride.

    `shift` moves it within that padding. Training does, so that the coarse cells fall anywhere on a scene.
    """

    def __init__(self, step: DataStep, turn: int = 0, shift: tuple[int, int] = (0, 0)) -> None:
        self.step = step
        self._rows, self._cols, self._transposed = (-1) ** (turn & 1), (-1) ** (turn >> 1 & 1), turn >= 4
        rows, cols = step.shape[::-1] if self._transposed else step.shape
        spare_rows, spare_cols = -rows % _STRIDE, -cols % _STRIDE
        top, left = shift[0] % (spare_rows + 1), shift[1] % (spare_cols + 1)
        self._padded = rows + spare_rows, cols + spare_cols
        self._inside = np.s_[:, 0, top : top + rows, left : left + cols]

    def planes(self, images: Floats) -> Floats:
        """(batch, rows, cols) images as the network's (batch, 1, height, width)."""
        turned = images[:, :: self._rows, :: self._cols]
        planes = np.zeros((len(images), 1, *self._padded), np.float32)
        planes[self._inside] = turned.swapaxes(1, 2) if self._transposed else turned
        return planes

    def images(self, planes: Floats) -> Floats:
        turned = planes[self._inside]
        return (turned.swapaxes(1, 2) if self._transposed else turned)[:, :: self._rows, :: self._cols]

    def first_inputs(self, batch: int, width: int) -> dict[str, Floats]:
        """Every input of the first step but the correction, for a network that carries `width` channels of state."""
        ones = np.ones((batch, *self.step.shape))
        inside = self.planes(ones)
        return {
            "image": 0 * inside,
            "memory": 0 * inside,
            "state": np.zeros((batch, width, inside.shape[2] // 2, inside.shape[3] // 2), np.float32),
            "coverage": self.planes(ones * self.step.coverage),
            "inside": inside,
            "noise": np.full((batch, 1, 1, 1), self.step.noise, np.float32),
        }


def bright_tail_signs(step: DataStep, values: Floats) -> Floats:
    """For each set of readings, the sign that skews its linear image to the bright side.

    The network is only ever shown that sign, so it has half as much to learn and the solver is exactly odd.
    """
    images = step.smooth(step.back_project(values))
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    return np.where((centred**3).sum(axis=(1, 2)) < 0, -1.0, 1.0)
