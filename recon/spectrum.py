"""An image's power spectrum in rings of spatial frequency, and the covariance that each ring gives the readings."""

from functools import cache

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.plates import Folding, Plate
from maskraster.recon.sensing import PlateSensing, Sensing

_EDGES = 0.5 / 1.5 ** np.arange(7, -1, -1)
"""Cycles per pixel at which one ring ends and the next begins."""
CENTRES = np.append(_EDGES / 1.5**0.5, 0.57)
RINGS = len(CENTRES)
LOG_FREQUENCY = np.log(CENTRES**2 + 0.03**2)
USUAL_POWERS = np.exp(-1.4 * LOG_FREQUENCY)
"""The power law that scenes of objects with edges roughly follow."""


def to_cosines(images: Floats) -> Floats:
    """The orthonormal cosine transform. Products beat the FFT here, since a plate's sides are prime."""
    down, across = map(_cosines, images.shape[-2:])
    return down @ (images.reshape(-1, len(across)) @ across.T).reshape(images.shape)


def from_cosines(amounts: Floats) -> Floats:
    down, across = map(_cosines, amounts.shape[-2:])
    return down.T @ (amounts.reshape(-1, len(across)) @ across).reshape(amounts.shape)


@cache
def _cosines(side: int) -> Floats:
    return fft.dct(np.eye(side), axis=0, norm="ortho")


def cosine_rings(shape: Shape) -> Ints:
    """The ring of each cosine; -1 for the mean, which belongs to none."""
    return _rings(np.arange(shape[0])[:, None] / (2 * shape[0]), np.arange(shape[1]) / (2 * shape[1]))


def unit_spectrum(powers: Floats, shape: Shape) -> tuple[Floats, float]:
    """The variance of each cosine of an image with unit variance and these rings' shape, and their own variance."""
    rings = cosine_rings(shape)
    variance = float(powers[rings[rings >= 0]].mean() if rings.size > 1 else powers[0])
    return np.where(rings >= 0, powers[rings] / variance, rings.size), variance


def _rings(down: Floats, across: Floats) -> Ints:
    radius = np.hypot(down, across)
    return np.where(radius > 0, np.searchsorted(_EDGES, radius), -1)


def ring_covariances(sensing: Sensing) -> Floats:
    """(RINGS, count, count): A C Aᵀ for an image with unit power in one ring and none in the others."""
    if isinstance(sensing, PlateSensing) and (folding := sensing.plate.folding()):
        return _cyclic_covariances(sensing, folding)
    rows = to_cosines(sensing.matrix().reshape(-1, *sensing.shape)).reshape(sensing.count, -1)
    rings = cosine_rings(sensing.shape).ravel()
    parts = (rows.compress(rings == ring, axis=1) for ring in range(RINGS))
    return np.array([part @ part.T for part in parts])


def _cyclic_covariances(sensing: PlateSensing, folding: Folding) -> Floats:
    """On a cyclic plate the covariance of two positions depends only on the shift between them."""
    (rows, cols), footprints = sensing.shape, sensing.footprints
    cells = np.unique(footprints.indices)
    if folding == "helical":
        shifts = cells[:, None] - cells
    else:
        row, col = np.divmod(cells, cols)
        shifts = (row[:, None] - row) % rows * cols + (col[:, None] - col) % cols
    by_shift = _covariance_by_shift(sensing.plate, folding)
    if footprints.nnz == sensing.count and np.all(footprints.data == 1):
        place = np.searchsorted(cells, footprints.indices)
        return by_shift.take(shifts[place][:, place], axis=1)
    mix = footprints[:, cells]
    return np.array([mix @ (mix @ ring.take(shifts)).T for ring in by_shift])


def _covariance_by_shift(plate: Plate, folding: Folding) -> Floats:
    period = plate.window(0, 0).astype(float)
    if folding == "helical":
        period, across = period.reshape(1, -1), fft.fftfreq(plate.pixels)[None]
        down = (across * plate.shape[1] + 0.5) % 1 - 0.5
    else:
        down, across = fft.fftfreq(plate.shape[0])[:, None], fft.fftfreq(plate.shape[1])
    in_ring = _rings(down, across) == np.arange(RINGS)[:, None, None]
    return fft.ifft2(np.abs(fft.fft2(period)) ** 2 * in_ring).real.reshape(RINGS, -1)
