"""Linear operators, and the forward model that takes an image to its readings."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Bools, Floats, InputError, Ints, Shape
from maskraster.recon.limits import check_size
from maskraster.recon.plates import Plate
from maskraster.recon.spectrum import cosine_parts, to_cosines
from maskraster.recon.threads import in_parallel

_BLOCK_ELEMENTS = 2**23
_GLIMPSE = 0.3
"""A pixel with a smaller share in all readings together was only brushed by a neighbour's."""


class Operator(ABC):
    """A linear map, real or complex. Optics map an image to an image of the same shape.

    A subclass writes `forward` and `adjoint`, and both take any number of leading batch axes. `first @ second` applies
    `second` and then `first`, as a product of matrices does. `check_operator` tests a new one.
    """

    @abstractmethod
    def forward(self, images: np.ndarray) -> np.ndarray:
        """A x, for images of the shape (..., rows, cols)."""

    @abstractmethod
    def adjoint(self, values: np.ndarray) -> np.ndarray:
        """Aᴴ y: the conjugate transpose, applied to arrays of the shape that `forward` gives."""

    def __matmul__(self, optics: Operator) -> Operator:
        return _Product(self, optics)


class _Product(Operator):
    def __init__(self, outer: Operator, inner: Operator) -> None:
        self._outer, self._inner = outer, inner

    def forward(self, images: np.ndarray) -> np.ndarray:
        return self._outer.forward(self._inner.forward(images))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return self._inner.adjoint(self._outer.adjoint(values))


class Sensing(Operator):
    """The forward model: readings = A · image, from (..., rows, cols) to (..., count).

    A subclass sets `shape` and `count`, and writes `forward` and `adjoint`. All else follows from those, and is
    overridden only for speed. Solvers ask for these properties, and never for the class. Iterations pass float32,
    which a subclass may keep to, since that halves the time of a large product.
    """

    shape: Shape
    count: int
    plate: Plate | None = None
    """Set where the patterns are exactly this plate's windows, so that what is known of the plate holds for them."""
    is_spot = False
    """Whether each reading sees only the pixels at its own position."""
    is_scanned = False
    """Whether the readings were taken over a grid of stage positions. Only then are the next two set."""
    footprints: sparse.csr_array
    """Row m says how much of reading m comes from each whole-cell position."""
    positions: Floats
    """The mean (row, col) of each reading."""
    is_settled = True
    """Whether every reading comes from one pattern alone."""
    sweeps = False
    """Whether most readings were taken right beside the one before."""

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self.forward(np.ones(self.shape)))

    def __matmul__(self, optics: Operator) -> Sensing:
        return PatternSensing(optics.adjoint(self.patterns().conj()).conj())

    def matrix(self) -> Floats:
        """The measurement matrix A, dense, as (count, pixels)."""
        return self.adjoint(np.eye(self.count)).conj().reshape(self.count, -1)

    def patterns(self) -> Floats:
        """The rows of A, as (count, rows, cols)."""
        return self.matrix().reshape(-1, *self.shape)

    def take(self, indices: Ints) -> Sensing:
        """The same sensing with only these readings."""
        return PatternSensing(self.patterns()[indices])

    def mixed(self, shares: sparse.csr_array) -> Sensing:
        """Readings that are each a mix of these: shares · A."""
        return PatternSensing((shares @ self.matrix()).reshape(-1, *self.shape))

    def merged(self, labels: Ints) -> Sensing:
        """One reading for each label, in rising order: the mean of those that have it."""
        _, rows, times_read = np.unique(labels, return_inverse=True, return_counts=True)
        return self.mixed(sparse.csr_array((1 / times_read[rows], (rows, np.arange(self.count)))))

    def repeat_labels(self) -> Ints:
        """One label per reading, equal where the pattern is the same."""
        return labels_of(row.tobytes() for row in self.matrix())

    def place_labels(self) -> Ints:
        """One label per reading, equal where the pattern is at least much the same."""
        return self.repeat_labels()

    def gram(self, spectrum: Floats) -> Floats:
        """A C Aᵀ: the covariance of the readings, where the image's cosines are independent with these variances."""
        rows = (to_cosines(self.patterns()) * np.sqrt(spectrum)).reshape(self.count, -1)
        return rows @ rows.T

    def part_grams(self) -> Floats:
        """(PARTS, count, count): `gram` for an image with unit power in one part of the spectrum and none elsewhere."""
        rows = to_cosines(self.patterns()).reshape(self.count, -1)
        powers = cosine_parts(self.shape).reshape(-1, self.pixels)
        seen = (rows.compress(power > 0, axis=1) * np.sqrt(power[power > 0]) for power in powers)
        return np.array([part @ part.T for part in seen])

    def information(self, weights: Floats) -> Floats:
        """The diagonal of Aᵀ · diag(weights) · A, as an image. Where patterns mix all pixels, its mean suffices."""
        probe = np.random.default_rng(0).standard_normal(self.shape)
        return np.full(self.shape, weights @ self.forward(probe - probe.mean()) ** 2 / self.pixels)

    def rim_curves(self, depth: int = 1) -> Floats:
        """(count, curves): what each reading loses if a line of cells at unit contrast falls on a plate's frame.

        A plate has one curve for its top, bottom, left and right edge, for each of `depth` positions from the edge.
        """
        return np.zeros((self.count, 0))

    @cached_property
    def gains(self) -> Floats:
        """Each reading's variance for an image of independent pixels with unit variance, its mean aside."""
        gains = self._centred_energies()
        return np.maximum(gains, 1e-6 * gains.max() or 1)

    @cached_property
    def uniform(self) -> Floats:
        """The readings of an image of ones. They are exactly zero for patterns that are blind to an offset."""
        uniform = self.forward(np.ones(self.shape))
        return uniform * (uniform @ uniform > 1e-12 * self.gains.sum())

    @cached_property
    def coverage(self) -> Floats:
        """How much of each pixel is read: M/N for a plate, the number of visits for a focused spot."""
        rows = self.matrix()
        totals = np.einsum("mn,mn->m", rows, rows)
        return np.einsum("m,mn,mn->n", 1 / np.where(totals > 0, totals, np.inf), rows, rows).reshape(self.shape)

    @property
    def visited(self) -> Bools:
        """The pixels that a focused spot has read, if only in passing."""
        return self.coverage > _GLIMPSE

    def _centred_energies(self) -> Floats:
        rows = self.matrix()
        return np.einsum("mn,mn->m", rows, rows) - rows.sum(axis=1) ** 2 / self.pixels


class PatternSensing(Sensing):
    """One explicit pattern for each reading.

    Parameters
    ----------
    patterns
        (count, rows, cols), of any real or complex values.

    Raises
    ------
    InputError
        If they have another shape, too many pixels, or a value that is not finite.
    """

    def __init__(self, patterns: np.ndarray) -> None:
        if patterns.ndim != 3 or not patterns.size:
            raise InputError(f"Patterns are readings x rows x columns; these have the shape {patterns.shape}.")
        self.count, self.shape = len(patterns), (patterns.shape[1], patterns.shape[2])
        check_size(self.shape)
        self._rows = np.asarray(patterns, np.result_type(patterns, float)).reshape(self.count, -1)
        if (bad := np.flatnonzero(~np.isfinite(self._rows).all(axis=1))).size:
            raise InputError(f"Pattern {bad[0] + 1} holds a value that is not a finite number.")
        self._made: dict[bool, list[Any]] = {}

    def _blocks(self, given: np.ndarray) -> list[Any]:
        """The rows in the precision of the given array. Memory sets the speed, and each core can fetch one block."""
        is_single = given.dtype == np.float32 and not np.iscomplexobj(self._rows)
        if is_single not in self._made:
            rows = self._rows.astype(np.float32) if is_single else self._rows
            is_sparse = np.count_nonzero(rows) < 0.05 * rows.size  # as wavelet and raster patterns are
            parts = ceil(rows.size / _BLOCK_ELEMENTS)
            self._made[is_single] = [sparse.csr_array(rows)] if is_sparse else np.array_split(rows, parts)
        return self._made[is_single]

    def forward(self, images: np.ndarray) -> np.ndarray:
        flat = images.reshape(-1, self.pixels)
        values = np.hstack(in_parallel(lambda block: flat @ block.T, self._blocks(images)))
        return values.reshape(*images.shape[:-2], self.count)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        blocks = self._blocks(values)
        shares = np.array_split(values.reshape(-1, self.count).conj(), len(blocks), axis=1)
        images = np.sum(in_parallel(lambda pair: pair[0] @ pair[1], zip(shares, blocks, strict=True)), axis=0)
        return images.conj().reshape(*values.shape[:-1], *self.shape)

    def matrix(self) -> Floats:
        return self._rows


def check_operator(operator: Operator, shape: Shape) -> None:
    """The dot test, ⟨A x, y⟩ = ⟨x, Aᴴ y⟩, on a batch of random complex arrays.

    Parameters
    ----------
    operator
        Optics, a forward model, or a product of them.
    shape
        Of the images that it takes.

    Raises
    ------
    AssertionError
        If `adjoint` is not the adjoint of `forward`, or if either mixes up the members of a batch.
    """
    draw = np.random.default_rng(0).standard_normal
    images = draw((2, *shape, 2)) @ (1, 1j)
    seen = operator.forward(images)
    values = draw((*seen.shape, 2)) @ (1, 1j)
    products = np.vdot(values, seen), np.vdot(operator.adjoint(values), images)
    np.testing.assert_allclose(*products, rtol=1e-6, err_msg="`adjoint` is not the adjoint of `forward`.")
    np.testing.assert_allclose(operator.forward(images[0]), seen[0], atol=1e-9, err_msg="A batch is not kept apart.")


def labels_of(keys: Iterable[Hashable]) -> Ints:
    """Whole numbers from 0 that are equal where the keys are."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], int)
