"""Why readings do not fit, and the readings as mended where that is possible."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import InputError
from maskraster.recon.lag import find_lag, without_lag
from maskraster.recon.measurements import Measurements
from maskraster.recon.mix_ups import find_mix_up
from maskraster.recon.preparation import Prepared, prepare
from maskraster.recon.reconstruction import Finding
from maskraster.recon.sensing import PatternSensing, SpotSensing
from maskraster.recon.threads import one_blas_thread
from maskraster.recon.trials import Trial

NO_IMAGE = ("no-signal", "lag", "transposed", "wrong-plate")
"""The kinds of finding under which an image would be noise."""
FEWEST_READINGS = 80
_CLEAN_SNR_DB = 22
"""A lag spoils the revisits, so where they agree this well there is none."""


@dataclass(frozen=True)
class _Fault:
    kind: str
    message: str
    mend: Callable[[Measurements], Measurements]


def diagnose(measurements: Measurements, prepared: Prepared, now: Trial) -> tuple[Finding, ...]:
    return misfits(measurements, prepared, now) or lack_of_signal(measurements, prepared)


@one_blas_thread()
def corrected(measurements: Measurements) -> Measurements:
    """The readings with every correction applied that their diagnosis offers. Some readings may be left out."""
    prepared = prepare(measurements)
    faults = _faults(measurements, prepared, Trial(prepared.problem))
    if not faults:
        raise InputError("The readings show no fault that can be corrected. Reconstruct them as they are.")
    for fault in faults:
        measurements = fault.mend(measurements)
    return measurements


def misfits(measurements: Measurements, prepared: Prepared, now: Trial) -> tuple[Finding, ...]:
    """The faults that can be corrected. Finding them takes several trial reconstructions."""
    return tuple(Finding(fault.kind, fault.message, True) for fault in _faults(measurements, prepared, now))


def lack_of_signal(measurements: Measurements, prepared: Prepared) -> tuple[Finding, ...]:
    if prepared.has_signal or len(measurements) < FEWEST_READINGS:
        return ()
    if not np.ptp(measurements.values):
        message = (
            "No signal: every reading is the same. Check the detector's cable and range, and that the stage moves."
        )
    elif _repeats_agree(measurements, prepared):
        message = (
            "The readings repeat well, yet no image explains them: they were taken with another plate or other "
            "patterns. Choose the ones that were used."
        )
        return (Finding("wrong-plate", message),)
    elif prepared.repeats:
        message = (
            "No signal: the readings differ no more between positions than at one position. Check the source, the "
            "sample and the alignment, or average for longer."
        )
    else:
        message = (
            "No signal: the readings look like noise. Check the source and the sample, and that these patterns or "
            "positions belong to these readings."
        )
    return (Finding("no-signal", message),)


def _faults(measurements: Measurements, prepared: Prepared, now: Trial) -> list[_Fault]:
    """In the order of their corrections. Each is looked for in the readings as mended so far."""
    if len(measurements) < FEWEST_READINGS or not np.ptp(measurements.values):
        return []
    faults = []
    for check in (_lag, _clipping, _mix_up, _inversion):
        if fault := check(measurements, prepared, now):
            faults.append(fault)
            measurements = fault.mend(measurements)
            prepared = prepare(measurements)
            now = Trial(prepared.problem)
    return faults


def _lag(measurements: Measurements, prepared: Prepared, _: Trial) -> _Fault | None:
    if (prepared.repeats >= 3 and prepared.snr_db > _CLEAN_SNR_DB and not prepared.rejected.any()) or not (
        lag := find_lag(measurements)
    ):
        return None
    if lag % 1:
        kind = "unsettled"
        message = (
            f"The readings lag the positions: about {100 * lag:.0f} % of each belongs to the position before. Let the "
            "detector settle for longer, or apply the correction, which allows for it."
        )
    else:
        kind = "lag"
        message = (
            f"The readings {'lag' if lag > 0 else 'lead'} the positions by {abs(lag)} step{'s' * (abs(lag) > 1)}. "
            "Check when the detector is read, or apply the correction, which pairs them anew."
        )
    return _Fault(kind, message, lambda readings: without_lag(readings, lag))


def _clipping(measurements: Measurements, prepared: Prepared, _: Trial) -> _Fault | None:
    """A pile of different patterns with the very same highest or lowest reading."""
    is_spot = isinstance(measurements.sensing, SpotSensing)
    pairs = np.unique(np.column_stack([measurements.values, measurements.sensing.repeat_labels()]), axis=0)
    levels, counts = np.unique(pairs[:, 0], return_counts=True)
    if len(levels) < 12 or (is_spot and prepared.snr_db > 50):  # flat parts of a noiseless image pile up too
        return None
    limits = [levels[end] for end, inner in ((0, counts[1:6]), (-1, counts[-6:-1])) if counts[end] > 3 * inner.max()]
    if not limits:
        return None
    clipped = np.isin(measurements.values, limits)
    message = (
        f"The detector clips: {clipped.sum()} readings stop at {' or '.join(f'{limit:.6g}' for limit in limits)}. "
        "Choose a wider range, or apply the correction, which leaves them out."
    )
    return _Fault("clipping", message, lambda readings: readings.take(np.flatnonzero(~clipped)))


def _mix_up(measurements: Measurements, prepared: Prepared, now: Trial) -> _Fault | None:
    if not (mix_up := find_mix_up(measurements, prepared.problem, now.linear[0])):
        return None
    message = (
        f"The readings give no proper image as described, but a clear one with {mix_up.cause}. "
        "Check the set-up, or apply the correction."
    )
    return _Fault(mix_up.kind, message, lambda readings: replace(readings, sensing=mix_up.undo(readings.sensing)))


def _inversion(measurements: Measurements, prepared: Prepared, _: Trial) -> _Fault | None:
    """Σ (1 - pattern) · x is the reading of the image -x on top of an offset Σ x."""
    sensing, offset = measurements.sensing, prepared.drift.mean()
    total = prepared.problem.level * sensing.pixels
    if not (isinstance(sensing, PatternSensing) and total and abs(offset / total + 1) < 0.15):
        return None
    if not np.isin(sensing.matrix(), (0, 1)).all():
        return None
    message = (
        "The patterns seem to act inverted, passing the signal where they hold 0, which makes the image a negative. "
        "The correction inverts them."
    )

    def mend(readings: Measurements) -> Measurements:
        return replace(readings, sensing=PatternSensing(1 - readings.sensing.matrix().reshape(-1, *sensing.shape)))

    return _Fault("inverted", message, mend)


def _repeats_agree(measurements: Measurements, prepared: Prepared) -> bool:
    """Whether repeated readings scatter far less than what had to be put down to noise."""
    labels, values = measurements.sensing.repeat_labels(), measurements.values - prepared.drift
    scatter = values - (np.bincount(labels, values) / np.bincount(labels))[labels]
    repeats = len(labels) - labels.max() - 1
    return bool(repeats >= 5 and scatter @ scatter / repeats < prepared.noise_std**2 / 30)
