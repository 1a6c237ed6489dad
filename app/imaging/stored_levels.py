"""Levels as a rig stores them: their maps, and the conditions under which they hold."""

import hashlib
from base64 import b64decode, b64encode

import numpy as np

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.config.calibration import Conditions, Levels, Map
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.levels import TwoPointRescaling, dimmest_lit
from maskraster.recon.preprocessing.beam import Beam

_STEPS = 2**16 - 1
_EVEN = 0.1
"""A beam that varies by less gains nothing from being in the forward model."""
_HARMLESS = (
    "time_constant",
    "slope",
    "settl",
    "sensitivity",
    "range",
    "input_range",
    "reserve",
    "nplc",
    "samples",
    "timeout",
)
"""Settings that start so change a reading's noise and pace, and leave its value. Any other is taken to matter."""


def packed(image: Floats, error: float) -> Map:
    """An image that is flat to well within its error becomes a single number."""
    if np.ptp(image) < error / 100:
        image = image.mean(keepdims=True)
    lowest, highest = float(image.min()), float(image.max())
    steps = np.round((image - lowest) / (highest - lowest or 1) * _STEPS).astype("<u2")
    return Map(shape=image.shape, lowest=lowest, highest=highest, steps=b64encode(steps.tobytes()).decode())


def unpacked(stored: Map) -> Floats:
    steps = np.frombuffer(b64decode(stored.steps), "<u2").reshape(stored.shape)
    return stored.lowest + steps / _STEPS * (stored.highest - stored.lowest)


def rescaling_of(levels: Levels) -> TwoPointRescaling:
    maps = unpacked(levels.background), unpacked(levels.beam)
    return TwoPointRescaling.of(*maps, levels.errors, levels.stray_light, levels.low, levels.high)


def beam_of(dataset: Dataset) -> Beam | None:
    """The lighting that a calibration has measured for these readings through a plate, unless it is even."""
    levels = dataset.rig.calibration.levels if dataset.rig else None
    if not levels or not levels.conditions.plate or misfit(levels, dataset):
        return None
    shape = dataset.measurements.sensing.shape
    background, profile = (np.broadcast_to(unpacked(each), shape) for each in (levels.background, levels.beam))
    sign = np.sign(profile.mean())
    profile = sign * np.maximum(sign * profile, dimmest_lit(profile, levels.errors))
    return Beam(background, profile) if np.ptp(profile) > _EVEN * np.abs(profile).max() else None


def conditions_of(scan: Scan) -> Conditions:
    detector = scan.instruments.get("detector", {})
    settings = detector.get("settings", {}).items()
    return Conditions(
        simulated=scan.rig.simulated,
        plate=hashlib.sha256(scan.plate.cells.tobytes()).hexdigest()[:16] if scan.plate else None,
        detector=detector.get("identity", ""),
        settings={name: value for name, value in settings if value is not None and not name.startswith(_HARMLESS)},
    )


def difference(then: Conditions, now: Conditions) -> str | None:
    """Why levels measured `then` do not hold `now`."""
    if then.simulated != now.simulated:
        kinds = ("the real instruments", "simulated instruments")
        return f"it was made with {kinds[then.simulated]}, and this scan with {kinds[now.simulated]}"
    if (then.plate is None) != (now.plate is None):
        return f"it was made {'with a mask' if then.plate else 'in raster mode'}, and this scan was not"
    if then.plate != now.plate:
        return "it was made with another plate"
    if then.detector != now.detector:
        return f"it was made with another detector ({then.detector})"
    for name in sorted(then.settings.keys() & now.settings.keys()):  # what one did not record cannot be compared
        if (before := then.settings[name]) != (after := now.settings[name]):
            return f"the detector's {name} was {before} then, and is {after} in this scan"
    return None


def misfit(levels: Levels, dataset: Dataset) -> str | None:
    """Why the levels cannot be applied to these readings."""
    if dataset.scan is None:
        return "readings from another program's file do not say how the detector was set"
    if dataset.phase_deg:
        return "the readings were turned to another phase than it was made at"
    if reason := difference(levels.conditions, conditions_of(dataset.scan)):
        return reason
    fitting = {levels.background.shape, levels.beam.shape} <= {dataset.scan.shape, (1, 1)}
    return None if fitting else "its maps have another size than the image"
