"""Moving the focus of a complex image that is known at every pixel, and finding where it is sharpest."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft, ndimage

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing.propagation import transfer
from maskraster.recon.waves.field import Focus, Waves

_TILES = 5
"""Along each side. How far their verdicts differ gives the error of the gap."""
_COARSE_STEP = 1.3
_FINE_STEPS = 17
_RINGS = 8
"""Of the spectrum, with as many cosines in each."""
_WITHIN = (0.683, 0.954)
"""The shares of a normal distribution within one and within two standard errors."""


def refocused(image: np.ndarray, waves: Waves, back_mm: float, beyond: str = "edge") -> np.ndarray:
    """The field that lay `back_mm` before this one.

    Parameters
    ----------
    image
        Complex, (rows, cols).
    waves
        Gives the pitch and the wavelength.
    beyond
        What is taken to lie around the image, as a mode of `numpy.pad`.
    """
    shape, steps = image.shape, (waves.pitch_mm * waves.aspect, waves.pitch_mm)
    margins = [(side // 2, fft.next_fast_len(2 * side) - side - side // 2) for side in shape]
    spectrum = fft.fft2(np.pad(image, margins, beyond))
    # The transfer function is even along both axes, so a quarter of it is worked out.
    down, across = (fft.rfftfreq(size, step) for size, step in zip(spectrum.shape, steps, strict=True))
    reach = shape[0] * steps[0] / 2, shape[1] * steps[1] / 2
    quarter = transfer(down[:, None], across, waves.wavelength_mm, -back_mm, reach).astype(spectrum.dtype)
    folded = np.ix_(*(np.minimum(np.arange(size), size - np.arange(size)) for size in spectrum.shape))
    return fft.ifft2(spectrum * quarter[folded])[shape[0] // 2 :, shape[1] // 2 :][: shape[0], : shape[1]]


def subpixel_variance(image: np.ndarray, waves: Waves, gap_mm: float) -> Floats:
    """The squared error from detail within the pixels."""
    return waves.subpixel_share(gap_mm) * np.abs(ndimage.laplace(image)) ** 2


def sharpest(images: Sequence[np.ndarray], waves: Sequence[Waves]) -> Focus:
    """The gap, of either sign, behind which these images of one sample have the fewest edges.

    A gap keeps the sum of the squared slopes, so the sum of their sizes is least in focus. It takes a sample with
    sharp edges, in amplitude or in phase. Where none stands out, the gap is 0 and its error the widest gap.
    """
    shape, trials = images[0].shape, [_in_one_band(image, wave) for image, wave in zip(images, waves, strict=True)]
    starts = [np.unique(np.arange(_TILES) * (side - 1) // _TILES) for side in shape]
    least, most = waves[0].depth_of_focus_mm / 2, waves[0].widest_gap_mm(shape)
    if min(shape) < 2:
        return Focus(0.0, most)
    tiles = len(starts[0]) * len(starts[1])
    draws = np.vstack([np.ones(tiles), np.random.default_rng(0).multinomial(tiles, [1 / tiles] * tiles, 200)])

    def blur(gap_mm: float) -> Floats:
        """Of the whole image, and then of random draws of its tiles."""
        fields = np.array([moved(gap_mm) for moved in trials])
        down, across = np.diff(fields, axis=1)[..., 1:], np.diff(fields, axis=2)[:, 1:]
        squares = np.sum(np.abs(down) ** 2 + np.abs(across) ** 2, axis=0, dtype=float)
        sums = np.add.reduceat(np.add.reduceat([np.sqrt(squares), squares], starts[0], axis=1), starts[1], axis=2)
        sizes, powers = sums.reshape(2, -1) @ draws.T
        return sizes / np.sqrt(np.maximum(powers, 1e-300))

    ladder = least * _COARSE_STEP ** np.arange(np.log(most / least) / np.log(_COARSE_STEP) + 1)
    coarse = np.r_[-ladder[::-1], 0, ladder]
    blurs = [blur(gap) for gap in coarse]
    if (best := int(np.argmin(blurs, axis=0)[0])) in (0, len(coarse) - 1):
        return Focus(0.0, most)
    fine = np.linspace(coarse[best - 1], coarse[best + 1], _FINE_STEPS)
    verdicts = np.r_[coarse, fine][np.argmin(blurs + [blur(gap) for gap in fine], axis=0)]
    # A dip that noise made loses to a distant one in a few draws only, so the tails count too.
    scatter = np.max(np.quantile(np.abs(verdicts[1:] - verdicts[0]), _WITHIN) / (1, 2))
    return Focus(float(verdicts[0]), float(np.hypot(scatter, (fine[1] - fine[0]) / 2)))


def _in_one_band(image: np.ndarray, waves: Waves) -> Callable[[float], np.ndarray]:
    """From a gap to the contrast that lay so far back, as if between mirrors.

    Every gap then keeps the same noise. One that let steep waves leave would smooth it, and pass for sharper. The band
    is that of a Wiener filter which takes the weakest ring of the spectrum for noise, since slopes magnify noise.
    """
    steps = waves.pitch_mm * waves.aspect, waves.pitch_mm
    down, across = np.ix_(*(np.arange(side) / (2 * side * step) for side, step in zip(image.shape, steps, strict=True)))
    cosines, fineness = fft.dctn((image - image[0, 0]).astype(np.complex64)), np.hypot(down, across)
    cosines[0, 0] = 0
    rings = np.searchsorted(np.quantile(fineness, np.arange(1, _RINGS) / _RINGS), fineness)
    powers = (
        np.bincount(rings.ravel(), np.abs(cosines.ravel(), dtype=float) ** 2)[rings] / np.bincount(rings.ravel())[rings]
    )
    cosines *= (1 - powers.min() / np.maximum(powers, 1e-300)) * (fineness < 1 / waves.wavelength_mm)
    return lambda back_mm: fft.idctn(
        cosines * transfer(down, across, waves.wavelength_mm, -back_mm, (np.inf, np.inf)).astype(np.complex64)
    )
