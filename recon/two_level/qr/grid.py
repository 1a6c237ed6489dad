"""Where a code's modules lie on the pixels, and which of them every code shares."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse, special

from maskraster.recon.arrays import Bools, Floats, Shape

SIZES = (21, 25, 29, 33, 37, 41)
"""Modules a side, for versions 1 to 6."""
USUAL_BLUR = 0.35
"""In pixels."""


@cache
def fixed_modules(size: int) -> Floats:
    """1 where every code is dark, 0 where every code is light, else 0.5. A mirrored code has the same ones."""
    rows, cols = np.indices((size, size))
    modules = np.where((rows == 6) | (cols == 6), (rows + cols + 1) % 2, 0.5)
    finders = [(row, col, 4) for row, col in ((3, 3), (3, size - 4), (size - 4, 3))]
    alignment = [(size - 7, size - 7, 2)] if size > SIZES[0] else []
    for row, col, reach in finders + alignment:
        ring = np.maximum(abs(rows - row), abs(cols - col))
        dark = np.isin(ring, (0, 1, 3) if reach == 4 else (0, 2))
        modules = np.where(ring <= reach, dark, modules)
    return modules


def share_before(edge: Floats, blur: float) -> Floats:
    """How much of a blurred pixel lies before an edge, which is given in pixels from its centre."""

    def integral(z: Floats) -> Floats:
        return z * special.ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)

    return blur * (integral((edge + 0.5) / blur) - integral((edge - 0.5) / blur))


@dataclass(frozen=True)
class Grid:
    """A code of `size` modules a side. `affine` (2 x 3) takes a pixel's (row, col, 1) to module coordinates."""

    shape: Shape
    size: int
    affine: Floats
    blur: float = USUAL_BLUR

    @classmethod
    def through(cls, shape: Shape, size: int, finders: Floats) -> Grid:
        """From the (row, col) of the three finder patterns' centres, the one in the corner first."""
        centres = np.array([(3.5, 3.5), (3.5, size - 3.5), (size - 3.5, 3.5)])
        return cls(shape, size, np.linalg.solve(np.c_[finders, np.ones(3)], centres).T)

    @property
    def pitch(self) -> float:
        """Pixels a module."""
        return float(abs(np.linalg.det(self.affine[:, :2])) ** -0.5)

    def coordinates(self) -> Floats:
        """(2, pixels): where each pixel's centre lies among the modules."""
        return self.affine @ self._pixels()

    def near(self) -> Bools:
        """The pixels on the code or in the first module of its quiet zone."""
        return np.abs(self.coordinates() - self.size / 2).max(axis=0) < self.size / 2 + 1

    def coverage(self) -> sparse.csr_array:
        """(pixels, modules): each module's share of each pixel."""
        return self._coverage(*(self._shares(axis, self.blur) for axis in self.coordinates()))

    def slopes(self, darkness: Floats) -> Floats:
        """(7, pixels): how the picture of these modules changes with each entry of `affine`, and with `blur`."""
        down, across = self.coordinates()
        rows, cols, step = self._shares(down, self.blur), self._shares(across, self.blur), 1e-3
        changed = [
            (self._shares(down + step, self.blur), cols),
            (rows, self._shares(across + step, self.blur)),
            (self._shares(down, self.blur + step), self._shares(across, self.blur + step)),
        ]
        picture = self._coverage(rows, cols) @ darkness
        by_down, by_across, by_blur = ((self._coverage(*shares) @ darkness - picture) / step for shares in changed)
        return np.vstack([by_down * self._pixels(), by_across * self._pixels(), by_blur])

    def moved(self, change: Floats) -> Grid:
        """The grid after a step along its `slopes`."""
        blur = float(np.clip(self.blur + np.clip(change[6], -0.2, 0.2), 0.05, 1.5))
        return Grid(self.shape, self.size, self.affine + change[:6].reshape(2, 3), blur)

    def _pixels(self) -> Floats:
        return np.vstack([np.indices(self.shape).reshape(2, -1), np.ones(self.shape[0] * self.shape[1])])

    def _shares(self, coordinate: Floats, blur: float) -> tuple[np.ndarray, Floats]:
        """Along one axis, the few modules that each pixel touches and their shares of it."""
        reach = (0.5 + 2.5 * self.blur) / self.pitch
        edges = np.floor(coordinate - reach)[:, None] + np.arange(np.ceil(2 * reach) + 2)
        before = share_before((edges[:, 1:-1] - coordinate[:, None]) * self.pitch, blur)
        shares, modules = np.diff(before, prepend=0, append=1), edges[:, :-1].astype(int)
        inside = modules.clip(0, self.size - 1)
        return inside, shares * (inside == modules)

    def _coverage(self, rows: tuple[np.ndarray, Floats], cols: tuple[np.ndarray, Floats]) -> sparse.csr_array:
        modules = rows[0][:, :, None] * self.size + cols[0][:, None, :]
        shares = rows[1][:, :, None] * cols[1][:, None, :]
        starts = np.arange(len(shares) + 1) * shares[0].size
        return sparse.csr_array((shares.ravel(), modules.ravel(), starts), (len(shares), self.size**2))
