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
_TILT_WAVES = 6
_CORNER = 0.03
LOG_FREQUENCY = np.log(CENTRES**2 + _CORNER**2)


def usual_power(cycles_per_pixel: Floats) -> Floats:
    """The power law that scenes of objects with edges roughly follow."""
    return (cycles_per_pixel**2 + _CORNER**2) ** -1.4


USUAL_POWERS = np.append(usual_power(CENTRES), (2.0, 2.0))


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


@lru_cache(maxsize=2)
def tilts(shape: Shape) -> Floats:
    """Ramps from each side to the opposite one, whose height varies ever more quickly along that side.

    A plate wraps the image round, so that its opposite sides meet in an edge. No stationary spectrum describes that
    one edge well, and what is left of an image without these ramps has none.
    """
    down, across = (np.linspace(-1, 1, side) for side in shape)
    waves = [_waves(side) for side in shape]
    return np.vstack([down[:, None] * waves[1][:, None], waves[0][:, :, None] * across])


@lru_cache(maxsize=2)
def edge_lines(shape: Shape) -> Floats:
    """The outermost rows and columns, each with the same variations along it as the `tilts` have."""
    down, across = (np.eye(side)[[0, -1]] for side in shape)
    waves = [_waves(side) * np.sqrt(side) for side in shape]
    level, upright = np.einsum("er,wc->ewrc", down, waves[1]), np.einsum("wr,ec->ewrc", waves[0], across)
    return np.vstack([*level, *upright])


def _waves(side: int) -> Floats:
    return _cosines(side)[:_TILT_WAVES] / (1 + np.arange(min(side, _TILT_WAVES))[:, None])


def unit_spectrum(powers: Floats, shape: Shape, known: Floats | None = None) -> tuple[Floats, float]:
    """The variance of each cosine of an image with these parts, scaled to unit variance; and the variance it had.

    `known` is a part of the image that the parts leave out.
    """
    spectrum = np.tensordot(powers, cosine_parts(shape), 1) + (0 if known is None else to_cosines(known) ** 2)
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
