"""An image's power spectrum in a few parts, and the covariance that each part gives the readings.

The parts are rings of spatial frequency, and a ridge along each axis for level and upright edges and bands.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.plates import Folding, Plate
from maskraster.recon.sensing import PlateSensing, Sensing

_EDGES = 0.5 / 1.5 ** np.arange(7, -1, -1)
"""Cycles per pixel at which one ring ends and the next begins."""
CENTRES = np.append(_EDGES / 1.5**0.5, 0.57)
RINGS = len(CENTRES)
PARTS = RINGS + 2
LOG_FREQUENCY = np.log(CENTRES**2 + 0.03**2)
USUAL_POWERS = np.append(np.exp(-1.4 * LOG_FREQUENCY), (2.0, 2.0))
"""The power law that scenes of objects with edges roughly follow."""


def to_cosines(images: Floats) -> Floats:
    """The orthonormal cosine transform. Products beat the FFT here, since a plate's sides are prime."""
    down, across = map(_cosines, images.shape[-2:])
    return down @ (images.reshape(-1, len(across)) @ across.T).reshape(images.shape)


def from_cosines(amounts: Floats) -> Floats:
    down, across = map(_cosines, amounts.shape[-2:])
    return down.T @ (amounts.reshape(-1, len(across)) @ across).reshape(amounts.shape)


@lru_cache(maxsize=8)
def _cosines(side: int) -> Floats:
    return fft.dct(np.eye(side), axis=0, norm="ortho")


def unit_spectrum(powers: Floats, shape: Shape) -> tuple[Floats, float]:
    """The variance of each cosine of an image with these parts, scaled to unit variance; and the variance it had."""
    # Where a plate wraps the image round, its opposite borders meet in an edge that fills much of the ridges.
    spectrum = np.tensordot(powers * np.where(np.arange(PARTS) < RINGS, 1, 0.3), _cosine_parts(shape), 1)
    variance = float(spectrum.mean()) or float(powers[0])
    spectrum[0, 0] = spectrum.size * variance
    return spectrum / variance, variance


@lru_cache(maxsize=2)
def _cosine_parts(shape: Shape) -> Floats:
    return _parts(np.arange(shape[0])[:, None] / (2 * shape[0]), np.arange(shape[1]) / (2 * shape[1]), shape)


def _parts(down: Floats, across: Floats, shape: Shape) -> Floats:
    """(PARTS, ...): the power that each part has at these frequencies. The mean belongs to none."""
    down, across = np.broadcast_arrays(np.abs(down), np.abs(across))
    radius = np.hypot(down, across)
    rings = np.searchsorted(_EDGES, radius) == np.arange(RINGS)[:, None, None]
    off_axis = np.array([across * shape[1], down * shape[0]])
    ridges = (off_axis < 1.1) / (1 + 4 * off_axis**2) / (radius**2 + 0.02**2)
    return np.concatenate([rings, ridges]) * (radius > 0)


def part_covariances(sensing: Sensing) -> Floats:
    """(PARTS, count, count): A C Aᵀ for an image with unit power in one part and none in the others."""
    if isinstance(sensing, PlateSensing) and (folding := sensing.plate.folding()):
        looked_up = np.unique(sensing.footprints.indices).size ** 2
        if 3 * looked_up < max(sensing.count, 450) * sensing.pixels:  # else the products below are quicker
            return _cyclic_covariances(sensing, folding)
    rows = to_cosines(sensing.matrix().reshape(-1, *sensing.shape)).reshape(sensing.count, -1)
    powers = _cosine_parts(sensing.shape).reshape(PARTS, -1)
    seen = (rows.compress(power > 0, axis=1) * np.sqrt(power[power > 0]) for power in powers)
    return np.array([part @ part.T for part in seen])


def _cyclic_covariances(sensing: PlateSensing, folding: Folding) -> Floats:
    """On a cyclic plate the covariance of two positions depends only on the shift between them."""
    (rows, cols), footprints = sensing.shape, sensing.footprints
    cells = footprints.indices if sensing.is_settled else np.unique(footprints.indices)
    by_shift = _covariance_by_shift(sensing.plate, folding)
    # In a period laid out twice along each axis, a shift is a plain difference.
    flat = cells if folding == "helical" else cells // cols * 2 * cols + cells % cols
    shifts = np.subtract.outer(flat + (rows * cols if folding == "helical" else (2 * rows + 1) * cols), flat, dtype=int)
    if sensing.is_settled:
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
    by_shift = fft.ifft2(np.abs(fft.fft2(period)) ** 2 * _parts(down, across, plate.shape)).real
    return np.tile(by_shift, (1, 2, 2)).reshape(PARTS, -1)
