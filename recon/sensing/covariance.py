"""The covariance of readings under a stationary prior that stays the same from one image to the next."""

import threading
from functools import lru_cache

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.plates import Plate
from maskraster.recon.sensing import PlateSensing, Sensing
from maskraster.recon.spectrum import to_cosines

_LARGEST_TABLE = 2000
"""Pixels. The table of such a plate takes up to 64 MB."""


def reading_covariance(sensing: Sensing, spectrum: Floats) -> Floats:
    """A C Aᵀ, where the image's cosines are independent with the variances `spectrum`."""
    if isinstance(sensing, PlateSensing) and sensing.is_settled and sensing.pixels <= _LARGEST_TABLE:
        return _table(sensing.plate, spectrum.astype(float).tobytes()).between(sensing.footprints.indices)
    rows = _whitened_rows(sensing, spectrum)
    return rows @ rows.T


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
        sensing = PlateSensing.settled(self._plate, np.column_stack(np.divmod(cells, self._plate.shape[1])))
        self._rows[start:stop] = _whitened_rows(sensing, self._spectrum)
        self._covariance[start:stop, :stop] = self._rows[start:stop] @ self._rows[:stop].T
        self._covariance[:start, start:stop] = self._covariance[start:stop, :start].T
        self._place[cells], self._filled = np.arange(start, stop), stop


@lru_cache(maxsize=1)
def _table(plate: Plate, spectrum: bytes) -> _Table:
    return _Table(plate, np.frombuffer(spectrum).reshape(plate.shape))


def _whitened_rows(sensing: Sensing, spectrum: Floats) -> Floats:
    patterns = sensing.matrix().reshape(-1, *sensing.shape)
    return (to_cosines(patterns) * np.sqrt(spectrum)).reshape(sensing.count, -1)
