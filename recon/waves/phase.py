"""The phase of a signal that has only one, as a radiometer's has, whatever the lock-in was set to."""

from dataclasses import replace

import numpy as np

from maskraster.recon.diagnosis import READINGS_TO_DIAGNOSE
from maskraster.recon.diagnosis.neighbours import nearest_pixels
from maskraster.recon.limits import is_large
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.sensing.revisits import revisit_changes

_SURE = 4.0
"""Standard errors."""
_HARMLESS = np.radians(2)
"""So far off, X loses under a thousandth of the signal."""
_FAINT = 0.01
"""The share of the signal's power below which leaving Y out changes no image that these plates can make."""
_NOISE_ALONE = 3.0
"""Times the noise variance."""


def signal_phase(values: np.ndarray) -> float:
    """The angle from -π/2 to π/2 by which to turn X + iY back so that the signal lies in X; 0 if it does already.

    The readings themselves give it most exactly, unless pick-up of another phase has shifted them all. Their changes
    then show that.
    """
    if len(values) < 3:
        return 0.0
    (angle, error), (of_changes, its_error) = _main_axis(values), _main_axis(np.diff(values))
    if abs(np.sin(angle - of_changes)) > _SURE * its_error:
        angle, error = of_changes, its_error
    return angle if abs(angle) > max(_HARMLESS, 2 * error) else 0.0


def turned(measurements: Measurements, angle: float) -> Measurements:
    """As if the lock-in's phase had been set higher by this angle, in radians."""
    return replace(measurements, values=measurements.values * np.exp(-1j * angle))


def has_second_phase(measurements: Measurements) -> bool:
    """Whether Y holds an image of its own, once the signal has been turned into X. The slow test comes last."""
    if len(measurements) < READINGS_TO_DIAGNOSE:
        return False
    changes, quadrature = _usual(np.diff(measurements.values)), measurements.values.imag
    if (power := np.mean(changes.imag**2)) <= _FAINT * np.mean(changes.real**2):
        return False
    large = is_large(measurements.sensing.shape)
    noise = revisit_changes(quadrature, nearest_pixels(measurements) if large else measurements.sensing.place_labels())
    if len(noise) >= 3 and power < _NOISE_ALONE * np.median(noise**2) / 0.455:
        return False
    if large:
        image = reconstruct(replace(measurements, values=quadrature), live=True)
        return image.psnr_db > 0 and image.noise_std**2 * 2 * _NOISE_ALONE < power
    prepared = prepare(replace(measurements, values=quadrature))
    # Where noise could pass for fine detail, only what the other readings predict counts as an image.
    variance = prepared.noise_std**2 * (prepared.noise_ceiling if prepared.noise_is_a_guess else 1)
    return prepared.signal_log_odds > 0 and variance * 2 * _NOISE_ALONE < power


def _main_axis(points: np.ndarray) -> tuple[float, float]:
    """The direction of the line through zero that fits these complex numbers best, and its standard error."""
    points = _usual(points)
    points = points / (np.abs(points).max() or 1)
    moment, power = np.mean(points**2), np.mean(np.abs(points) ** 2)
    scatter = np.sqrt(max(power**2 - abs(moment) ** 2, 0) / len(points))
    return float(np.angle(moment) / 2), float(scatter / (2 * abs(moment))) if moment else np.inf


def _usual(points: np.ndarray) -> np.ndarray:
    """Without the largest few, so that no spike has a say."""
    return points[np.abs(points) <= np.quantile(np.abs(points), 0.95, method="higher")]
