"""The noise in the traces of a raster scan: the detector's within a trace, and the rig's from trace to trace."""

from math import comb

import numpy as np
from scipy import fft
from scipy.special import betaincinv, chdtri

from maskraster.recon.arrays import Floats, Ints

_STRETCH = 48
"""Samples. A few periods of the pulse, and few enough to fit ahead of it or between its echoes."""
_QUIET_SHARE = 0.2
_MOST_SHARED = 8
_FEWEST_FOR_BENDS = 32
_CONFIDENCE = 0.95


def noise_like(traces: Floats, draws: int) -> Floats:
    """Draw noise with the spectrum that these traces have where they are quietest.

    Returns
    -------
    Floats
        `draws` traces of noise; the same ones on every call.
    """
    count, samples = traces.shape
    # What the traces share is signal, such as the ringing of water vapour, however quiet it is.
    shared = np.linalg.eigh(traces.astype(float) @ traces.T)[1][:, ::-1][:, : min((count + 6) // 8, _MOST_SHARED)]
    rest = (traces - shared @ (shared.T @ traces)) * np.sqrt(count / (count - shared.shape[1]))
    length = min(_STRETCH, samples // 2)
    stretches = rest[:, : samples // length * length].reshape(count, -1, length)
    window = np.hanning(length)
    powers = np.abs(fft.rfft((stretches - stretches.mean(axis=2, keepdims=True)) * window)) ** 2 / np.sum(window**2)
    # Noise power is distributed exponentially. This is that quantile of the median of `count` such values, of mean 1.
    expected = -np.log1p(-betaincinv((count + 1) / 2, (count + 1) / 2, _QUIET_SHARE))
    density = np.quantile(np.median(powers, axis=0), _QUIET_SHARE, axis=0) / expected
    density[:2] = density[:3].max()  # taking off each stretch's mean has lowered these
    colour = np.sqrt(np.interp(fft.rfftfreq(samples), fft.rfftfreq(length), density))
    white = np.random.default_rng(0).standard_normal((draws, samples))
    return fft.irfft(fft.rfft(white) * colour, samples).astype(traces.dtype)


def white_floor(spectra: np.ndarray) -> Floats:
    """Return each spectrum's rms over its highest frequencies. Only these show the noise that a pulse brings."""
    return np.sqrt(np.mean(np.abs(spectra[..., -spectra.shape[-1] // 10 :]) ** 2, axis=-1, keepdims=True))


def spread(errors: Floats) -> float:
    """Return the standard deviation of errors about zero, unmoved by the largest tenth of them."""
    return float(np.quantile(np.abs(errors), 0.9)) / 1.645 if errors.size else 0.0


def scatter(values: Floats, pixels: Ints, shape: tuple[int, int]) -> float:
    """Estimate how much a value changes from one reading of a pixel to another.

    The image's roughness tells it closely, but counts the sample's finest texture as noise and misses drift.
    Revisits do neither but are few, so they set the limits within which the roughness is believed.

    Parameters
    ----------
    values, pixels
        Each reading's value, and the flat index of its pixel.
    shape
        Of the image.

    Returns
    -------
    float
        One reading's standard deviation, or 0 where the readings cannot tell.
    """
    image = np.full(shape, np.nan)
    image.flat[pixels] = values
    # The median leaves a pattern's edges out. In a very small image one edge would reach most fourth differences.
    order = 4 if image.size >= _FEWEST_FOR_BENDS else 1
    bends = np.concatenate([np.diff(image, order, axis).ravel() for axis in (0, 1)])
    bends = np.abs(bends[np.isfinite(bends)])
    roughness = 1.4826 * float(np.median(bends)) / np.sqrt(comb(2 * order, order)) if bends.size else 0.0
    _, index, visits = np.unique(pixels, return_inverse=True, return_counts=True)
    if not (revisits := len(values) - len(visits)):
        return roughness
    squares = np.sum((values - (np.bincount(index, values) / visits)[index]) ** 2)
    return float(np.clip(roughness, np.sqrt(squares / revisits), np.sqrt(squares / chdtri(revisits, _CONFIDENCE))))
