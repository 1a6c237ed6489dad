"""The maps of gain and delay on a rig whose own noise swamps them.

White jitter and pixel-sized detail look alike, and a handful of revisits can flatter the rig. So unless the readings
clearly show more, only a smooth map is looked for: a Gaussian process, averaged over its strength and its length.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtri, softmax

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.measurements import Measurements
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.sensing.revisits import revisit_changes

_WAVES = 14
"""Cosines along each axis."""
_CORNER_WAVES = (1.0, 2.5, 6.0)
"""Where the spectrum begins to fall."""
_STRENGTHS = np.r_[1e-6, np.logspace(-0.5, 5, 23)]
"""Of the best-measured cosine against the noise. The first stands for no map at all."""
_CLEAR_SNR = 2.0


class SmoothFit(NamedTuple):
    reconstruction: Reconstruction
    coupling: Floats
    """How much of each column of `others` the readings still held."""


def shows_more(readings: Measurements, smooth: Reconstruction) -> bool:
    """Whether the sample clearly outweighs the rig: by the smooth map, or by the worst that the revisits allow."""
    changes = revisit_changes(readings.values, readings.sensing.repeat_labels())
    noise = np.sum(changes**2) / 2 / chdtri(len(changes), 0.99) if len(changes) > 1 else np.inf
    spread = np.var((readings.values - smooth.drift)[~smooth.rejected])
    return bool(spread > (1 + _CLEAR_SNR) * min(noise, smooth.noise_std**2))


def fit_smooth(readings: Measurements, others: Floats, drifts: Floats, odds_of_none: float) -> SmoothFit:
    """readings = A · map + others · coupling + any mix of the drifts + white noise.

    `odds_of_none` is how much likelier a flat map is, beforehand, than one of any given strength.
    """
    sensing, count = readings.sensing, len(readings)
    waves, cosines = _cosines(sensing.shape)
    seen = sensing.forward(cosines).T
    free = np.column_stack([others, drifts])
    inverse = np.linalg.pinv(free / (norms := np.linalg.norm(free, axis=0))) / norms[:, None]
    misses = readings.values - free @ (inverse @ readings.values)
    centre = np.median(misses)
    rejected = np.abs(misses - centre) > 8 * np.median(np.abs(misses - centre))
    values = readings.values - (misses - centre) * rejected
    misses, apart = values - free @ (inverse @ values), seen - free @ (inverse @ seen)
    freedom, energy = max(count - free.shape[1], 1), float(misses @ misses) + np.finfo(float).tiny
    gram, overlaps, cosines = apart.T @ apart, misses @ apart, cosines.reshape(len(waves), -1)

    evidences, noises, amounts, variances = [], [], [], []
    for corner in _CORNER_WAVES:
        sizes = (1 + (waves / corner) ** 2) ** -1.25
        strengths, directions = np.linalg.eigh(gram * sizes * sizes[:, None])
        directions *= sizes[:, None]
        ratios = _STRENGTHS[:, None] / max(strengths[-1], 1e-6)
        gains, along = ratios / (1 + ratios * strengths.clip(0)), overlaps @ directions
        noise = np.maximum(energy - gains @ along**2, 1e-9 * energy) / freedom
        evidences.append(-(freedom * np.log(noise / energy) + np.log(ratios / gains).sum(axis=1)) / 2)
        evidences[-1][0] += np.log(odds_of_none)
        noises.append(noise)
        amounts.append((gains * along) @ directions.T)
        variances.append((noise[:, None] * gains) @ (directions.T @ cosines) ** 2)
    odds, amount = softmax(np.concatenate(evidences)), np.concatenate(amounts)
    mean, noise_std = odds @ amount, float(np.sqrt(odds @ np.concatenate(noises)))
    variance = odds @ (np.concatenate(variances) + ((amount - mean) @ cosines) ** 2)

    weights = inverse @ (values - seen @ mean)
    image, error = (mean @ cosines).reshape(sensing.shape), float(np.sqrt(variance.mean()))
    reconstruction = Reconstruction(
        image=image,
        method="smooth",
        std=np.sqrt(variance).reshape(sensing.shape),
        noise_std=noise_std,
        snr_db=float(10 * np.log10(max(np.var(seen @ mean) / noise_std**2, 1e-3))),
        error_rms=error,
        psnr_db=float(20 * np.log10(max(np.ptp(image) / error, 1))),
        noise_measured=len(np.unique(sensing.repeat_labels())) < count,
        drift=drifts @ weights[others.shape[1] :],
        rejected=rejected,
        error_shares={"noise": 1.0},
    )
    return SmoothFit(reconstruction, weights[: others.shape[1]])


def _cosines(shape: Shape) -> tuple[Floats, Floats]:
    """Each one's half-waves across the image, and the cosines themselves but for the constant."""
    down, across = (fft.idct(np.eye(side)[:_WAVES], norm="ortho") for side in shape)
    cosines = (down[:, None, :, None] * across[None, :, None, :]).reshape(-1, *shape)
    return np.hypot(*np.indices((len(down), len(across)))).ravel()[1:], cosines[1:]
