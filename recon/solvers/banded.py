"""A Gaussian prior whose precision links each pixel only to those up to two rows and columns away."""

from collections.abc import Callable
from functools import cached_property
from math import ceil

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.linalg import inverse_cholesky


class BandedPrior:
    """Q = L Lᵀ and R = L⁻ᵀ. In blocks of two image rows Q is tridiagonal, so L takes only small dense products."""

    def __init__(self, precision: sparse.csr_array, shape: Shape) -> None:
        self._precision, self._shape = precision, shape
        self._block = max(2 * shape[1], 32)

    @cached_property
    def _factor(self) -> tuple[Floats, Floats]:
        """The inverses of L's diagonal blocks, and the blocks to their left."""
        size, entries = self._block, self._precision.tocoo()
        count = ceil(entries.shape[0] / size)
        blocks = np.zeros((2, count, size, size))
        blocks[0, -1] = np.eye(size)  # fills the last block past the image's end
        (row, within_row), (col, within_col) = divmod(entries.row, size), divmod(entries.col, size)
        lower = row >= col
        blocks[(row - col)[lower], row[lower], within_row[lower], within_col[lower]] = entries.data[lower]
        inverses, left = blocks
        for number in range(count):
            if number:
                left[number] = left[number] @ inverses[number - 1].T
            inverses[number] = inverse_cholesky(inverses[number] - left[number] @ left[number].T)
        return inverses, left

    def colour_adjoint(self, images: Floats) -> Floats:
        (inverses, left), parts = self._factor, self._split(images)
        for number in range(len(inverses)):
            if number:
                parts[:, number] -= parts[:, number - 1] @ left[number].T
            parts[:, number] = parts[:, number] @ inverses[number].T
        return self._joined(parts)

    def colour(self, white: Floats) -> Floats:
        (inverses, left), parts = self._factor, self._split(white)
        for number in reversed(range(len(inverses))):
            parts[:, number] = parts[:, number] @ inverses[number]
            if number:
                parts[:, number - 1] -= parts[:, number] @ left[number]
        return self._joined(parts)

    def precision(self, images: Floats) -> Floats:
        return (self._precision @ images.reshape(len(images), -1).T).T.reshape(images.shape)

    def shifted_inverse(self, shift: Floats) -> Callable[[Floats], Floats]:
        shifted = BandedPrior(self._precision + sparse.diags_array(shift.ravel()), self._shape)
        return lambda images: shifted.colour(shifted.colour_adjoint(images))

    def _split(self, images: Floats) -> Floats:
        flat = images.reshape(len(images), -1)
        return np.pad(flat, ((0, 0), (0, -flat.shape[1] % self._block))).reshape(len(images), -1, self._block)

    def _joined(self, parts: Floats) -> Floats:
        return parts.reshape(len(parts), -1)[:, : self._precision.shape[0]].reshape(-1, *self._shape)
