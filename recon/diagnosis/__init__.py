"""Why readings do not fit, and the readings as mended where that is possible.

Each check only puts forward a suspicion. It becomes a finding if the mended readings predict held-out ones better.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Bools, Floats, InputError, Ints
from maskraster.recon.diagnosis.lag import find_lag, without_lag
from maskraster.recon.diagnosis.lost_light import lost_light
from maskraster.recon.diagnosis.neighbours import lag_between_neighbours, lie_beyond, nearest_pixels
from maskraster.recon.diagnosis.realignment import MISALIGNED, Realignment, doubtful_lines, find_realignment
from maskraster.recon.diagnosis.wrong_patterns import find_wrong_patterns
from maskraster.recon.limits import is_large
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.preprocessing.stray_light import can_show_lines
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.sensing import PatternSensing
from maskraster.recon.solvers import LEARNED
from maskraster.recon.threads import meanwhile, one_blas_thread
from maskraster.recon.validation.comparison import predicts_better
from maskraster.recon.validation.folds import Fold

READINGS_TO_DIAGNOSE = 80
_CLEAN_SNR_DB = 22
"""A lag spoils the revisits, so where they agree this well there is none."""
_NO_SIGNAL_LOG_ODDS = -5.5
"""A fine texture, thinly sampled, looks much like noise, so only long odds are worth a finding."""


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...] = ()
    harm: Floats | float = 0.0
    """How far the faults that are left uncorrected put each pixel off, in the image's units."""
    realignment: Realignment | None = None
    """Applied without asking, since the readings keep their order and none is left out."""


@dataclass(frozen=True)
class _Fault:
    kind: str
    message: str
    mend: Callable[[Measurements], Measurements]
    is_borne_out: Callable[[Prepared, Prepared], bool] = predicts_better
    """Given the mended readings, and those before."""


def diagnose(prepared: Prepared, now: Fold) -> Diagnosis:
    """Look for faults in the readings, and for a rig that is out of alignment.

    Parameters
    ----------
    prepared, now
        The readings, and the fold that holds their images.

    Returns
    -------
    What was found. Confirming a suspicion takes several trial reconstructions.
    """
    checks_alignment = _is_open(MISALIGNED, prepared.measurements) and can_show_lines(prepared.problem.sensing)
    with meanwhile(lambda: checks_alignment and now.enter(LEARNED)):
        faults, mended = _faults(prepared, now)
        lost = lost_light(prepared) if checks_alignment and not faults else None
    if faults:
        images = [each.problem.in_own_units(each.linear.image) for each in (now, Fold(mended.problem))]
        return Diagnosis(tuple(Finding(fault.kind, fault.message, True) for fault in faults), images[0] - images[1])
    if not lost:
        return Diagnosis()
    if realignment := find_realignment(prepared, now, lost):
        return Diagnosis((_misaligned(realignment),), realignment=realignment)
    return Diagnosis(harm=doubtful_lines(now, lost))


def diagnose_large_raster(measurements: Measurements, pixels: Ints) -> tuple[tuple[Finding, ...], float]:
    """The findings, and the mean squared error that their faults cause. `pixels` are the readings' nearest ones."""
    faults, _, harm = _faults_of_neighbours(measurements, pixels)
    return tuple(Finding(fault.kind, fault.message, True) for fault in faults), harm


@one_blas_thread()
def corrected(measurements: Measurements, judged_by: Iterable[Measurements] = ()) -> Measurements:
    """Apply every correction that the readings' diagnosis offers.

    Parameters
    ----------
    measurements
        Of any channels.
    judged_by
        For traces: real numbers drawn from them. The first set that shows a fault decides.

    Returns
    -------
    The corrected readings. Some may be left out; `numbers` says which remain.

    Raises
    ------
    InputError
        If the diagnosis offers none.
    """
    measurements = measurements.as_real() if measurements.sensing.is_complex else measurements
    for readings in judged_by or [measurements.as_real()]:
        if is_large(readings.sensing.shape):
            faults, mended, _ = _faults_of_neighbours(readings, nearest_pixels(readings))
        else:
            faults, after = _faults(prepared := prepare(readings), Fold(prepared.problem))
            mended = after.measurements
        if faults:
            kept = measurements.take(np.flatnonzero(np.isin(measurements.numbers, mended.numbers)))
            return replace(mended, values=kept.values)
    raise InputError("The readings show no fault that can be corrected. Reconstruct them as they are.")


def diagnosed_alike(measurements: Measurements, solved: Reconstruction) -> Measurements:
    """Further numbers from the readings that gave `solved`, such as another part of each trace.

    Returns
    -------
    The measurements with the plate where `solved` found it, and marked so that they are not diagnosed again.
    """
    if solved.misplacement:
        measurements = Realignment(solved.misplacement, 0.0).applied(measurements)
    return replace(measurements, corrected=(*_CHECKS, MISALIGNED))


def lack_of_signal(prepared: Prepared) -> tuple[Finding, ...]:
    """The finding for readings that hold no image, if these are such."""
    measurements = prepared.measurements
    if prepared.signal_log_odds > _NO_SIGNAL_LOG_ODDS or len(measurements) < READINGS_TO_DIAGNOSE:
        return ()
    if np.ptp(measurements.values) and _repeats_agree(measurements, prepared):
        message = (
            "The readings repeat well, yet no image explains them: they were taken with another plate or other "
            "patterns. Choose the ones that were used."
        )
        return (Finding("wrong-plate", message),)
    return (no_signal(measurements, repeated=prepared.repeats > 0),)


def no_signal(measurements: Measurements, repeated: bool) -> Finding:
    if not np.ptp(measurements.values):
        message = (
            "No signal: every reading is the same. Check the detector's cable and range, and that the stage moves."
        )
    elif repeated:
        message = (
            "No signal: the readings differ between positions no more than noise can explain. Check the source, the "
            "sample and the alignment, or average for longer."
        )
    else:
        message = (
            "No signal: the readings look like noise. Check the source and the sample, and that these patterns or "
            "positions belong to these readings."
        )
    return Finding("no-signal", message)


def _is_open(check: str, measurements: Measurements) -> bool:
    """Whether this fault can be judged, and has not been corrected already."""
    enough = len(measurements) >= READINGS_TO_DIAGNOSE and bool(np.ptp(measurements.values))
    return enough and check not in measurements.corrected


def _faults(prepared: Prepared, now: Fold) -> tuple[list[_Fault], Prepared]:
    """In the order of their corrections, and the readings after them. Each is looked for in those mended so far."""
    faults: list[_Fault] = []
    for name, check in _CHECKS.items():
        given = prepared.measurements
        if not _is_open(name, given) or not (fault := check(given, prepared, now)):
            continue
        mended = prepare(replace(fault.mend(given), corrected=(*given.corrected, name)))
        if mended.signal_log_odds > 0 and fault.is_borne_out(mended, prepared):
            faults.append(fault)
            prepared, now = mended, Fold(mended.problem)
    return faults, prepared


def _faults_of_neighbours(measurements: Measurements, pixels: Ints) -> tuple[list[_Fault], Measurements, float]:
    """As `_faults`, for a large raster. It also gives the mean squared error that they cause."""
    faults, harm = [], 0.0
    if _is_open("lag", measurements):
        lag, harm = lag_between_neighbours(measurements, pixels)
        if lag:
            faults.append(_lagging(lag))
            measurements = replace(without_lag(measurements, lag), corrected=(*measurements.corrected, "lag"))
            pixels = nearest_pixels(measurements)
    if _is_open("clipping", measurements):
        clipped, message = _piled_up(measurements.values, measurements.values)
        if clipped.any() and lie_beyond(measurements, pixels, clipped):
            faults.append(_Fault("clipping", message, lambda readings: readings.take(np.flatnonzero(~clipped))))
            measurements = replace(faults[-1].mend(measurements), corrected=(*measurements.corrected, "clipping"))
    return faults, measurements, harm


def _misaligned(realignment: Realignment) -> Finding:
    misplacement = realignment.misplacement
    (down, across), stretch, turn = misplacement.offset, 100 * np.mean(misplacement.stretch), misplacement.turn
    errors = [f"the plate sits roughly {down:+.1f} rows and {across:+.1f} columns off"]
    errors += [f"it moves {abs(stretch):.1f} % too {'far' if stretch > 0 else 'little'}"] * int(abs(stretch) > 0.8)
    errors += [f"it is turned by {abs(np.degrees(turn)):.1f}°"] * int(abs(turn) > 0.008)
    message = (
        f"The rig seems out of alignment: {', and '.join(errors)}. The image allows for that, but less exactly than "
        "an aligned rig would. Check the plate's pitch, and align the rig: maskraster calibrate align."
    )
    return Finding(MISALIGNED, message)


def _lag(measurements: Measurements, prepared: Prepared, _: Fold) -> _Fault | None:
    if (prepared.repeats >= 3 and prepared.snr_db > _CLEAN_SNR_DB and not prepared.rejected.any()) or not (
        lag := find_lag(measurements)
    ):
        return None
    return _lagging(lag)


def _lagging(lag: float) -> _Fault:
    if 0 < lag < 1:
        kind = "unsettled"
        message = (
            f"The readings lag the positions: about {100 * lag:.0f} % of each belongs to the position before. Let the "
            "detector settle for longer, or apply the correction, which allows for it."
        )
    else:
        kind = "lag"
        message = (
            f"The readings {'lag' if lag > 0 else 'lead'} the positions by {abs(lag):g} step{'s' * (abs(lag) != 1)}. "
            "Check when the detector is read, or apply the correction, which pairs them anew."
        )
    return _Fault(kind, message, lambda readings: without_lag(readings, lag))


def _piled_up(values: Floats, distinct: Floats) -> tuple[Bools, str]:
    """The readings in a pile with the very same highest or lowest value. `distinct` holds those that are no repeats."""
    levels, counts = np.unique(distinct, return_counts=True)
    ends = ((0, counts[1:6]), (-1, counts[-6:-1])) if len(levels) >= 12 else ()
    limits = [levels[end] for end, inner in ends if counts[end] > 3 * inner.max()]
    clipped = np.isin(values, limits)
    return clipped, (
        f"The detector clips: {clipped.sum()} readings stop at {' or '.join(f'{limit:.6g}' for limit in limits)}. "
        "Choose a wider range, or apply the correction, which leaves them out."
    )


def _clipping(measurements: Measurements, prepared: Prepared, _: Fold) -> _Fault | None:
    values, sensing = measurements.values, measurements.sensing
    clipped, message = _piled_up(values, np.unique(np.column_stack([values, sensing.repeat_labels()]), axis=0)[:, 0])
    if not clipped.any() or (sensing.is_spot and prepared.snr_db > 50):  # flat parts of a noiseless image pile up too
        return None

    def are_exceeded(mended: Prepared, _: Prepared) -> bool:
        """The others must predict these readings past their limit. Extremes that are true are predicted short of it."""
        image = mended.problem.in_own_units(Fold(mended.problem).enter(LEARNED).image)
        drift = np.interp(measurements.numbers, mended.measurements.numbers, mended.drift)
        excess = measurements.sensing.forward(image) + drift - measurements.values
        return bool(np.sum((excess * np.sign(values - (values.min() + values.max()) / 2))[clipped]) > 0)

    return _Fault("clipping", message, lambda readings: readings.take(np.flatnonzero(~clipped)), are_exceeded)


def _wrong_patterns(measurements: Measurements, prepared: Prepared, now: Fold) -> _Fault | None:
    if not (suspicion := find_wrong_patterns(measurements, prepared.problem, now.linear.image)):
        return None
    message = (
        f"The readings give no proper image as described, but a clear one with {suspicion.cause}. "
        "Check the set-up, or apply the correction."
    )
    return _Fault(suspicion.kind, message, lambda readings: replace(readings, sensing=suspicion.undo(readings.sensing)))


def _inversion(measurements: Measurements, prepared: Prepared, _: Fold) -> _Fault | None:
    """Σ (1 - pattern) · x is the reading of the image -x on top of an offset Σ x."""
    sensing, offset = measurements.sensing, prepared.drift.mean()
    total = prepared.problem.level * sensing.pixels
    if not (not sensing.is_scanned and total and abs(offset / total + 1) < 0.15):
        return None
    if not np.isin(sensing.matrix(), (0, 1)).all():
        return None
    message = (
        "The patterns seem to act inverted, passing the signal where they hold 0, which makes the image a negative. "
        "The correction inverts them."
    )

    def mend(readings: Measurements) -> Measurements:
        return replace(readings, sensing=PatternSensing(1 - readings.sensing.patterns()))

    # A free offset predicts as well as the inversion, which wins by predicting that offset too.
    return _Fault("inverted", message, mend, lambda *_: True)


_CHECKS = {"lag": _lag, "clipping": _clipping, "mix-up": _wrong_patterns, "inversion": _inversion}


def _repeats_agree(measurements: Measurements, prepared: Prepared) -> bool:
    """Whether repeated readings scatter far less than what had to be put down to noise."""
    labels, values = measurements.sensing.repeat_labels(), measurements.values - prepared.drift
    scatter = values - (np.bincount(labels, values) / np.bincount(labels))[labels]
    repeats = len(labels) - labels.max() - 1
    return bool(repeats >= 5 and scatter @ scatter / repeats < prepared.noise_std**2 / 30)
