"""Readings of X + iY behind complex optics, as twice as many real readings of a real image."""

from copy import copy
from functools import cache, cached_property

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.sensing.operator import Operator, Sensing


class QuadratureSensing(Sensing):
    """X and then Y of each reading in turn, where X + iY = scan · optics · sample.

    With one axis the sample is axis · image, so that its contrast has one phase. The readings are then made blind to a
    uniform field at right angles to that axis: the sample's level may have any phase. With two axes the image is two
    images, one above the other, and the sample is the sum of each times its axis.

    Parameters
    ----------
    scan
        A real forward model.
    optics
        Such as `Propagation`.
    axes
        One or two complex numbers.
    """

    def __init__(self, scan: Sensing, optics: Operator, axes: tuple[complex, ...] = (1,)) -> None:
        self._scan, self._optics, self._axes = scan, optics, np.array(axes, complex)
        self.shape, self.count = (len(axes) * scan.shape[0], scan.shape[1]), 2 * scan.count
        self.is_settled, self.sweeps = scan.is_settled, scan.sweeps
        self._rows: Ints = np.arange(self.count)
        ignored = _interleaved(1j * sum(axes) * scan.forward(optics.forward(np.ones(scan.shape))))
        # A plate magnifies a level by about √pixels. Solvers allow for one such level, so a second is toned down.
        kept = 0 if len(axes) == 1 else scan.pixels**-0.5
        self._ignored = ignored * np.sqrt(1 - kept) / (np.linalg.norm(ignored) or 1)
        self._whole = cache(self._whole_matrix)  # shared with every selection of the rows

    def real_readings(self, values: np.ndarray) -> Floats:
        """From the scan's X + iY to this model's readings."""
        return self._blind(_interleaved(values))[..., self._rows]

    def sample(self, images: Floats) -> np.ndarray:
        """The complex sample that an image stands for."""
        parts = images.reshape(*images.shape[:-2], len(self._axes), *self._scan.shape)
        return np.einsum("k,...kij->...ij", self._axes.astype(np.result_type(images, np.complex64)), parts)

    def forward(self, images: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(images):
            return self.forward(images.real) + 1j * self.forward(images.imag)
        return self.real_readings(self._scan.forward(self._optics.forward(self.sample(images))))

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(values):
            return self.adjoint(values.real) + 1j * self.adjoint(values.imag)
        every = np.zeros((*values.shape[:-1], len(self._ignored)))
        np.add.at(every.T, self._rows, values.T)
        kind = np.result_type(values, np.complex64)
        seen = self._scan.adjoint(self._blind(every).view(complex).astype(kind))
        field = self._optics.adjoint(seen.astype(kind, copy=False))
        return np.concatenate([(axis * field).real for axis in self._axes.conj().tolist()], axis=-2)

    def matrix(self) -> Floats:
        return self._whole()[self._rows]

    def take(self, indices: Ints) -> QuadratureSensing:
        taken = copy(self)
        for name in ("gains", "uniform", "coverage"):
            vars(taken).pop(name, None)
        taken._rows = self._rows[indices]
        taken.count = len(taken._rows)
        return taken

    @cached_property
    def coverage(self) -> Floats:
        """Y adds to what X tells only as far as the optics turn the phase of the image's detail."""
        parts = 2 - abs(np.sum(self._probe**2)) / np.sum(np.abs(self._probe) ** 2) if len(self._axes) == 1 else 1
        return np.tile(self._scan.coverage, (len(self._axes), 1)) * parts * self.count / len(self._ignored)

    def _centred_energies(self) -> Floats:
        passed = np.mean(np.abs(self._probe) ** 2) * np.sum(np.abs(self._axes) ** 2)
        return self._scan.gains[self._rows // 2] * passed / 2

    @cached_property
    def _probe(self) -> np.ndarray:
        return self._optics.forward(np.random.default_rng(0).choice([-1.0, 1.0], self._scan.shape))

    def _blind(self, values: Floats) -> Floats:
        return values - (values @ self._ignored)[..., None] * self._ignored

    def _whole_matrix(self) -> Floats:
        seen = self._optics.adjoint(self._scan.patterns().astype(np.float32)).reshape(self._scan.count, -1)
        rows = np.empty((len(seen), 2, len(self._axes), seen.shape[1]))
        for part, axis in enumerate(self._axes.conj().tolist()):
            turned = axis * seen
            rows[:, 0, part], rows[:, 1, part] = turned.real, -turned.imag
        matrix = rows.reshape(2 * len(seen), -1)
        matrix -= np.outer(self._ignored, self._ignored @ matrix)
        return matrix


def _interleaved(values: np.ndarray) -> Floats:
    return np.ascontiguousarray(values, complex).view(float)
