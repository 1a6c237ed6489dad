"""The image of a uniform reference, and the beam that two of them reveal."""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.calibration.levels import dimmest_lit
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.reconstruction import Reconstruction

_CLEARLY_APART = 10.0
"""How many times their own unsteadiness two references must differ by."""
_LEAST_LIT = 0.05
_MOST_DETAIL = 0.12
"""A beam is smooth: from one pixel to the next it changes by less than this share of its peak, rms."""


@dataclass(frozen=True)
class Reference:
    image: Floats
    """1 x 1 in raster mode, where the spot is the same for every pixel."""
    error: float
    """Of a pixel, rms."""
    level: float
    unsteadiness: float
    """Both of the readings: their mean, and what noise and drift may have added to it."""
    reconstruction: Reconstruction | None = None


def reference_of(measurements: Measurements) -> Reference:
    values = measurements.values.real
    level = float(np.median(values))
    if measurements.sensing.is_spot:
        scatter = float(np.median(np.abs(values - level))) / 0.6745
        return Reference(np.full((1, 1), level), 1.25 * scatter / np.sqrt(len(values)), level, 3 * scatter)
    result = reconstruct(measurements)
    return Reference(result.image, result.error_rms, level, result.noise_std + float(np.ptp(result.drift)), result)


def beam_between(low: Reference, high: Reference, names: tuple[str, str]) -> Floats:
    beam, errors = high.image - low.image, (low.error, high.error)
    apart = abs(high.level - low.level) > _CLEARLY_APART * max(low.unsteadiness, high.unsteadiness)
    if not apart or np.mean(np.sign(beam.mean()) * beam > dimmest_lit(beam, errors)) < _LEAST_LIT:
        raise InputError(
            f"The {names[0]} and the {names[1]} read too much alike to calibrate by. Check that each was in place for "
            "its scan and filled the field of view."
        )
    if (
        beam.size > 1
        and np.sqrt(sum(np.mean(np.diff(beam, axis=axis) ** 2) for axis in (0, 1))) > _MOST_DETAIL * np.abs(beam).max()
    ):
        raise InputError(
            f"The {names[0]} or the {names[1]} shows the outlines of an object. Take the sample or the target out, "
            "and scan both again."
        )
    return beam
