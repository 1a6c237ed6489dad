"""Shortcuts to the covariance of a scan's readings under a stationary prior. A plate's is None if it saves nothing."""

import threading
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.plates import Folding, Plate
from maskraster.recon.spectrum import PARTS, cosine_parts, parts_at, to_cosines

_LARGEST_TABLE = 2000
"""Pixels. The table of such a plate takes up to 64 MB."""


def tabled_gram(plate: Plate, cells: Ints, spectrum: Floats) -> Floats | None:
    """`Sensing.gram` of settled readings at these positions, counted along rows."""
    return _table(plate, spectrum.astype(float).tobytes()).between(cells) if plate.pixels <= _LARGEST_TABLE else None


class _Table:
    """The covariance of all positions asked for so far, so that a growing scan pays only for its new ones."""

    def __init__(self, plate: Plate, spectrum: Floats) -> None:
        self._plate, self._spectrum = plate, spectrum
        self._rows, self._covariance = np.empty((2, plate.pixels, plate.pixels))
        self._place, self._filled = np.full(plate.pixels, -1), 0
        self._lock = threading.Lock()

    def between(self, cells: Ints) -> Floats:
        with self._lock:
            if (new := np.unique(cells[self._place[cells] < 0])).size:
                self._add(new)
        places = self._place[cells]
        return self._covariance[:, : places.max() + 1][places].take(places, axis=1)

    def _add(self, cells: Ints) -> None:
        start, stop = self._filled, self._filled + len(cells)
        shape = self._plate.shape
        windows = sliding_window_view(self._plate.cells, shape)[np.divmod(cells, shape[1])].astype(float)
        self._rows[start:stop] = (to_cosines(windows) * np.sqrt(self._spectrum)).reshape(len(cells), -1)
        self._covariance[start:stop, :stop] = self._rows[start:stop] @ self._rows[:stop].T
        self._covariance[:start, start:stop] = self._covariance[start:stop, :start].T
        self._place[cells], self._filled = np.arange(start, stop), stop


@lru_cache(maxsize=1)
def _table(plate: Plate, spectrum: bytes) -> _Table:
    return _Table(plate, np.frombuffer(spectrum).reshape(plate.shape))


def spot_part_grams(shape: Shape, footprints: sparse.csr_array) -> Floats:
    """`Sensing.part_grams` under a spot. It depends on the difference and the sum of two places alone."""
    cells = np.unique(footprints.indices)
    rows, cols = (
        (np.abs(np.subtract.outer(place, place)), np.add.outer(place, place) + 1)
        for place in np.divmod(cells, shape[1])
    )
    offsets, mix = [down * 2 * shape[1] + across for down in rows for across in cols], footprints[:, cells]
    return np.array([mix @ (mix @ sum(map(part.take, offsets))).T for part in _covariance_by_offset(shape)])


@lru_cache(maxsize=2)
def _covariance_by_offset(shape: Shape) -> Floats:
    down, across = (np.cos(np.pi * np.outer(np.arange(2 * side), np.arange(side)) / side) / side for side in shape)
    down[:, 0] /= 2
    across[:, 0] /= 2
    return (down @ cosine_parts(shape) @ across.T).reshape(PARTS, -1)


def cyclic_part_grams(plate: Plate, footprints: sparse.csr_array, is_settled: bool) -> Floats | None:
    """`Sensing.part_grams`. On a cyclic plate the covariance of two positions depends only on their shift."""
    (rows, cols), folding, cells = plate.shape, plate.folding(), np.unique(footprints.indices)
    if not folding or 3 * cells.size**2 >= max(footprints.shape[0], 450) * plate.pixels:
        return None
    cells, by_shift = footprints.indices if is_settled else cells, _covariance_by_shift(plate, folding)
    # In a period laid out twice along each axis, a shift is a plain difference.
    flat = cells if folding == "helical" else cells // cols * 2 * cols + cells % cols
    shifts = np.subtract.outer(flat + (rows * cols if folding == "helical" else (2 * rows + 1) * cols), flat, dtype=int)
    if is_settled:
        return by_shift.take(shifts, axis=1)
    mix = footprints[:, cells]
    return np.array([mix @ (mix @ part.take(shifts)).T for part in by_shift])


@lru_cache(maxsize=2)
def _covariance_by_shift(plate: Plate, folding: Folding) -> Floats:
    period = plate.window(0, 0).astype(float)
    if folding == "helical":
        period, across = period.reshape(1, -1), fft.fftfreq(plate.pixels)[None]
        down = (across * plate.shape[1] + 0.5) % 1 - 0.5
    else:
        down, across = fft.fftfreq(plate.shape[0])[:, None], fft.fftfreq(plate.shape[1])
    by_shift = fft.ifft2(np.abs(fft.fft2(period)) ** 2 * parts_at(down, across, plate.shape)).real
    return np.tile(by_shift, (1, 2, 2)).reshape(PARTS, -1)
