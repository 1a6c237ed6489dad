"""An image's power spectrum in a few parts.

The parts are rings of spatial frequency, and a ridge along each axis for level and upright edges and bands.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats, Shape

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
    spectrum = np.tensordot(powers * np.where(np.arange(PARTS) < RINGS, 1, 0.3), cosine_parts(shape), 1)
    variance = float(spectrum.mean()) or float(powers[0])
    spectrum[0, 0] = spectrum.size * variance
    return spectrum / variance, variance


@lru_cache(maxsize=2)
def cosine_parts(shape: Shape) -> Floats:
    """(PARTS, rows, cols): the power that each part gives each cosine."""
    return parts_at(np.arange(shape[0])[:, None] / (2 * shape[0]), np.arange(shape[1]) / (2 * shape[1]), shape)


def parts_at(down: Floats, across: Floats, shape: Shape) -> Floats:
    """(PARTS, ...): the power that each part has at these frequencies. The mean belongs to none."""
    down, across = np.broadcast_arrays(np.abs(down), np.abs(across))
    radius = np.hypot(down, across)
    rings = np.searchsorted(_EDGES, radius) == np.arange(RINGS)[:, None, None]
    off_axis = np.array([across * shape[1], down * shape[0]])
    ridges = (off_axis < 1.1) / (1 + 4 * off_axis**2) / (radius**2 + 0.02**2)
    return np.concatenate([rings, ridges]) * (radius > 0)
