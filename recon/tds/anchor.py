"""Sharpens the split between the rig's gain and the sample, where the first echo is equally strong everywhere.

Regression knows how much of the mean trace belongs in each waveform only to about 3 % when the gain is 1 % noisy,
and that error shows as a ghost of the pattern in every other echo. A cover's top should show no such ghost.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from maskraster.recon.arrays import Floats
from maskraster.recon.tds.components import Components

_FALSE_REFUSALS = 0.002
_INDEPENDENT_PIXELS = 100
"""The maps' errors are smooth, so they average out as if there were only this many pixels."""


def anchored(parts: Components, maps: Floats, first_echo: slice) -> Components:
    """With the coupling that makes the first echo's energy most even, unless the traces rule that out.

    `maps` is (pixels, components). Gauss-Newton, in steps counted in the regression's standard errors.
    """
    axes, errors = parts.waveforms[:2, first_echo], parts.coupling_error
    start = parts.mean[first_echo] + maps @ parts.waveforms[:, first_echo]
    steps = np.zeros(errors.shape)
    for _ in range(4):
        echoes = start + maps @ (steps * errors) @ axes
        energy = np.sum(echoes**2, axis=1)
        slopes = (2 * maps[:, :, None] * errors * (echoes @ axes.T)[:, None]).reshape(len(maps), -1)
        slopes -= slopes.mean(axis=0)
        uneven = energy - energy.mean() - slopes @ steps.ravel()
        lasting = np.var(uneven - slopes @ np.linalg.lstsq(slopes, uneven)[0]) + (1e-4 * energy.mean()) ** 2
        prior = lasting * len(maps) / _INDEPENDENT_PIXELS * np.eye(steps.size)
        steps = -np.linalg.lstsq(slopes.T @ slopes + prior, slopes.T @ uneven)[0].reshape(steps.shape)
    if np.sum(steps**2) > chdtri(max(np.count_nonzero(errors), 1), _FALSE_REFUSALS):
        return parts
    doubt = np.sqrt(np.diag(np.linalg.pinv(slopes.T @ slopes + prior) @ prior).clip(0)).reshape(steps.shape)
    return replace(parts.recoupled(steps * errors), coupling_error=errors * doubt)
