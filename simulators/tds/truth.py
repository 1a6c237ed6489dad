"""The sample behind a simulated time-domain scan, made again from what the scan stores."""

import numpy as np

from maskraster.config.tds import TdsBench
from maskraster.simulators.optics import Optics
from maskraster.simulators.tds.sample import ARRIVAL_PS, LIGHT_UM_PER_PS, LayeredSample


def mirror_swing(bench: TdsBench, delays_ps: np.ndarray) -> float:
    """The peak to peak of a mirror's trace, which is the unit of a scan's stored truth."""
    mirror = LayeredSample(bench, np.ones((1, 1)), mirror=True)
    return float(np.ptp(mirror.trace(mirror.spectrum(np.ones(1)), delays_ps)))


def true_cube(
    bench: TdsBench, truth: np.ndarray, delays_ps: np.ndarray, *, mirror: bool, through: bool, raster: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a perfect reconstruction would give.

    Returns
    -------
    Each pixel's trace; the delay that was taken off it, since a raster's traces are aligned; and when its surface echoes.
    """
    sample, optics = LayeredSample(bench, np.ones(truth.shape), mirror, through), Optics(None, truth.shape, 0, 0)
    profile = optics.pixels(optics.beam(bench.beam_edge))
    beam = np.ones(truth.shape) if raster else profile / profile.sum()
    sample.reflectance = truth / (beam.mean() * (mirror_swing(bench, delays_ps) or 1))
    surface_ps = ARRIVAL_PS - 2 * sample.height_um.ravel() / LIGHT_UM_PER_PS
    traces = sample.cube(delays_ps, float(np.median(sample.height_um)) if raster else None) * beam[..., None]
    return traces.reshape(truth.size, -1).astype(np.float32), (surface_ps - np.median(surface_ps)) * raster, surface_ps
