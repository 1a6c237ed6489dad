"""The sample behind a simulated time-domain scan, made again from what the scan stores."""

from collections.abc import Callable

import numpy as np

from maskraster.config.tds import TdsBench
from maskraster.simulators.optics import Optics
from maskraster.simulators.tds.sample import ARRIVAL_PS, LIGHT_UM_PER_PS, LayeredSample


def mirror_swing(bench: TdsBench, delays_ps: np.ndarray) -> float:
    """The peak to peak of a mirror's trace, which is the unit of a scan's stored truth."""
    mirror = LayeredSample(bench, np.ones((1, 1)), mirror=True)
    return float(np.ptp(mirror.trace(mirror.spectrum(np.ones(1)), delays_ps)))


def true_cube(
    bench: TdsBench,
    truth: np.ndarray,
    delays_ps: np.ndarray,
    *,
    mirror: bool,
    through: bool,
    levelled_on: np.ndarray | None,
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray]:
    """What a perfect reconstruction would give.

    `levelled_on` is the pixel of each reading of a raster scan, whose traces are aligned on their median.

    Returns
    -------
    What gives the traces of any pixels; the delay that was taken off each pixel's; and its surface's delay.
    """
    sample, optics = LayeredSample(bench, np.ones(truth.shape), mirror, through), Optics(None, truth.shape, 0, 0)
    profile = optics.pixels(optics.beam(bench.beam_edge))
    beam = profile / profile.sum() if levelled_on is None else np.ones(truth.shape)
    sample.reflectance = truth / (beam.mean() * (mirror_swing(bench, delays_ps) or 1))
    heights_um = sample.height_um.ravel()
    level_um = None if levelled_on is None else float(np.median(heights_um[levelled_on]))

    def traces(pixels: np.ndarray) -> np.ndarray:
        return (sample.traces(pixels, delays_ps, level_um) * beam.flat[pixels][:, None]).astype(np.float32)

    removed_um = 0 * heights_um if level_um is None else level_um - heights_um
    return traces, 2 * removed_um / LIGHT_UM_PER_PS, ARRIVAL_PS - 2 * heights_um / LIGHT_UM_PER_PS
