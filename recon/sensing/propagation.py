"""A coherent wave that crosses a gap, by the angular spectrum method (Goodman, Introduction to Fourier Optics)."""

from functools import lru_cache

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats, InputError, Shape
from maskraster.recon.sensing.operator import Operator

_FINE = 3
"""Points along a pixel. A pixel's mean hardly holds anything finer."""
_PERIOD = 3
"""Of the Fourier transform, in sides of the image."""
_NEGLIGIBLE = 6e-3
"""Of the strongest separable term."""
_BATCH_PIXELS = 40_000
"""Images are taken a few at a time, so that they stay in the processor's cache."""


def transfer(down: Floats, across: Floats, wavelength: float, gap: float, reach: tuple[float, float]) -> np.ndarray:
    """What a gap does to each plane wave, apart from the phase that it gives to the one along the axis.

    Parameters
    ----------
    down, across
        Spatial frequencies, in cycles for each unit of length.
    wavelength, gap
        A negative gap goes back. Evanescent waves fade in either direction, since what is lost cannot be restored.
    reach
        Waves that move further than this along either axis fade out, and are gone at twice that. Otherwise they would
        come back in at the opposite side of the transform's period.
    """
    squared = wavelength**-2.0 - down**2 - across**2
    along, is_wave = np.sqrt(np.abs(squared)), squared >= 0
    sideways = abs(gap) * np.maximum(np.abs(down) / reach[0], np.abs(across) / reach[1]) / np.maximum(along, 1e-12)
    kept = np.where(
        is_wave, np.cos(np.pi / 2 * np.clip(sideways - 1, 0, 1)) ** 2, np.exp(-2 * np.pi * along * abs(gap))
    )
    return kept * np.exp(2j * np.pi * gap * (along * is_wave - 1 / wavelength))


class Propagation(Operator):
    """From the field at the sample to the field at the plate, each as its mean over the pixels.

    The sample is taken to vary smoothly within its pixels. The transfer function is nearly a product of one factor for
    each axis, so a few terms of its singular value decomposition give P x = Σ Aₖ x Bₖᵀ.

    Parameters
    ----------
    shape, pitch_mm
        Of the image, and of one pixel.
    wavelength_mm, gap_mm
        Of the wave, and from the sample to the plate.
    aperture
        Whether all is dark around the field of view at the sample. Otherwise the sample's edges continue outwards.

    Raises
    ------
    InputError
        If a length is not a finite, positive number. The gap may be zero.
    """

    def __init__(
        self, shape: Shape, pitch_mm: float, wavelength_mm: float, gap_mm: float, aperture: bool = True
    ) -> None:
        if not (0 < pitch_mm < np.inf and 0 < wavelength_mm < np.inf and 0 <= gap_mm < np.inf):
            raise InputError(
                f"The pitch, wavelength and gap are {pitch_mm:g}, {wavelength_mm:g} and {gap_mm:g} mm. "
                "Each must be a positive length."
            )
        self.shape = shape
        down, across = (fft.rfftfreq(_PERIOD * _FINE * side, 1 / _FINE) for side in shape)
        waves = transfer(down[:, None], across, wavelength_mm / pitch_mm, gap_mm / pitch_mm, shape)
        # Each frequency counts by its strength in a usual image, and in the mean over a pixel.
        first, second = (1 / np.hypot(1, 8 * cycles) / (1 + (2 * cycles) ** 4) for cycles in (down, across))
        left, strengths, right = np.linalg.svd(first[:, None] * waves * second, full_matrices=False)
        kept = strengths > _NEGLIGIBLE * strengths[0]
        self._down = _filters(shape[0], (left * strengths).T[kept] / first, aperture)
        self._across = _filters(shape[1], right[kept] / second, aperture)

    def forward(self, images: np.ndarray) -> np.ndarray:
        return _summed(self._down, images, self._across)

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return _summed(self._down.conj().mT, values, self._across.conj().mT)


def _summed(down: np.ndarray, images: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Σ down[k] · image · across[k]ᵀ, as two products. Single precision stays single."""
    (terms, rows, _), cols, kind = down.shape, across.shape[1], np.result_type(images, np.complex64)
    left = down.transpose(1, 2, 0).reshape(rows, -1).astype(kind)
    right = np.ascontiguousarray(across.reshape(-1, cols).T, kind)
    # A real image takes the real and imaginary parts as columns of one real matrix, which halves the work.
    right = right if np.iscomplexobj(images) else right.view(right.real.dtype)
    stack, size = images.reshape(-1, rows, cols), _BATCH_PIXELS // (rows * cols) + 1
    result = np.empty(stack.shape, kind)
    for start in range(0, len(stack), size):
        halfway = (stack[start : start + size].reshape(-1, cols) @ right).view(kind)
        result[start : start + size] = left @ halfway.reshape(-1, rows * terms, cols)
    return result.reshape(images.shape)


def _filters(side: int, gains: np.ndarray, aperture: bool) -> np.ndarray:
    """(terms, side, side): from pixels to pixels along one axis, for each row of gains at the frequencies from 0 up."""
    both_signs = np.hstack([gains, gains[:, (_PERIOD * _FINE * side - 1) // 2 : 0 : -1]])
    means, shapes = _pixel_spectra(side, aperture)
    return (means * both_signs[:, None]) @ shapes


@lru_cache(maxsize=8)
def _pixel_spectra(side: int, aperture: bool) -> tuple[np.ndarray, np.ndarray]:
    """From a spectrum on the fine grid to the pixels' means, and from those to the spectrum of the smoothest fit."""
    points, margin = _FINE * side, _FINE * side * (_PERIOD - 1) // 2
    means = np.eye(side).repeat(_FINE, axis=0) / _FINE
    slopes = np.diff(np.eye(points), axis=0)
    shapes = np.linalg.solve(slopes.T @ slopes + means @ means.T, means)
    shapes = np.pad(shapes @ np.linalg.inv(means.T @ shapes), ((margin,), (0,)), "constant" if aperture else "edge")
    return fft.ifft(np.pad(means, ((margin,), (0,))), axis=0).T, fft.fft(shapes, axis=0)
