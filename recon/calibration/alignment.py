"""A rig's misalignment from readings of the target, or the reason why they cannot give it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.optimize import brentq
from scipy.special import chdtri, ndtr

from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.calibration.misalignment import without
from maskraster.recon.calibration.orientation import Guess, orientations
from maskraster.recon.calibration.target_fit import AXES, CENTRE, PLAY, TargetFit, TargetModel
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.drift import drift_shapes
from maskraster.recon.sensing.revisits import is_revisit, revisit_changes
from maskraster.recon.threads import one_blas_thread

READINGS_TO_ALIGN = 120
FEWEST_ROWS = 17
GOOD_ACCURACY = 0.15
"""Cells. A less certain correction could leave a good rig worse than it was, so only a gross error gets one."""
_MOST_MISFIT = 0.06
"""Of the signal's variance, what may be neither target nor noise."""
_RIVALS = 4
_SURELY = 0.998
_DECISIVE = 25.0
"""The difference in χ² that settles which of two orientations is true."""
_PLACING = "Check that the target fills the window, centred and upright, against a background of strong contrast."
_QUIETER = "Check that the target is in place. Put a cold load or a source behind it, or take more readings."
_NOT_THE_TARGET = "The readings are not those of the target"
_PLATE = "Check the rig's plate and pitch too."


@dataclass(frozen=True)
class Alignment:
    fit: TargetFit
    explained: float
    """The share of the readings' variance."""
    accuracy: float
    """The standard error of a corrected position, in cells."""
    largest_error: float
    """How far the plate was from where it was believed to be, in cells."""

    @property
    def resolution(self) -> float:
        """The full width at half maximum of a point's image, in cells: the blur spread over one cell."""

        def spread(x: float) -> float:
            return float(ndtr((x + 0.5) / self.fit.blur) - ndtr((x - 0.5) / self.fit.blur))

        return 2 * float(brentq(lambda x: spread(x) - spread(0) / 2, 0, 1 + 3 * self.fit.blur))


@one_blas_thread()
def fit_alignment(plate: Plate, believed: Floats, directions: Floats, measurements: Measurements) -> Alignment:
    """`believed` holds each reading's (row, col), and `directions` the sign of the last move along each."""
    require_alignable(plate, len(measurements))
    _, labels = np.unique(believed, axis=0, return_inverse=True)
    drift = _drift(measurements, labels)
    values = _clipped(measurements.values)
    if not np.ptp(values):
        raise InputError("Every reading is the same, so the detector sees nothing. Check its input and its range.")
    steady = without(drift, values)
    model = TargetModel(plate, believed, directions, values, drift)
    guesses = orientations(plate, believed, values, drift)
    _require_a_match(guesses[0], steady, labels)
    close = [guess for guess in guesses[:_RIVALS] if guess.explained > 0.8 * guesses[0].explained]
    fit, *rivals = _ranked([model.fit(guess) for guess in close])
    unexplained = _variance(fit.residuals) * len(values) / fit.freedom
    accuracy = _accuracy(fit, believed) * float(np.sqrt(unexplained))
    alignment = Alignment(fit, float(1 - unexplained / steady.var()), accuracy, _largest_error(fit, believed))
    worth_a_first_step = alignment.explained > 0.95 and accuracy <= min(alignment.largest_error / 20, 0.5)
    precise = accuracy <= GOOD_ACCURACY or worth_a_first_step
    # A fit that is refused either way gets the likelier reason, and any other the benefit of the doubt.
    noise = _noise(fit.residuals, labels, _SURELY if precise else 0.9)
    if unexplained - noise > _MOST_MISFIT * fit.predicted.var():
        share = max(alignment.explained, 0)
        raise InputError(f"{_NOT_THE_TARGET}: its best fit explains only {share:.0%} of them. {_PLACING} {_PLATE}")
    if not precise:
        raise InputError(f"The scan is too noisy: positions would be good to only {accuracy:.2f} cell. {_QUIETER}")
    if any(_alike(fit, rival) and not rival.placement.mirrored for rival in rivals):
        raise InputError(f"The scan is too noisy to tell which way the axes run. {_QUIETER}")
    if fit.placement.mirrored:
        raise InputError(
            "The target appears mirrored. Turn it over, so that its F reads correctly from the same side as the F on "
            "the plate's rim, and align again."
        )
    return alignment


def require_alignable(plate: Plate, readings: int) -> None:
    if min(plate.shape) < FEWEST_ROWS:
        raise InputError(f"A window under {FEWEST_ROWS} cells across is too coarse to show the target.")
    if readings < READINGS_TO_ALIGN:
        raise InputError(f"Alignment needs at least {READINGS_TO_ALIGN} usable readings, not {readings}.")


def _drift(measurements: Measurements, labels: np.ndarray) -> Floats:
    count = len(measurements)
    shapes = drift_shapes(measurements, is_revisit(labels))
    none = np.zeros((count, 0))
    return orth(np.hstack([np.ones((count, 1)), shapes.get("walk", none)[:, : count // 16], shapes.get("steps", none)]))


def _clipped(values: Floats) -> Floats:
    """A huge spike would set the scale of everything. What is left of it, the fit's robust loss sees to."""
    low, high = np.percentile(values, (2, 98))
    return np.clip(values, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)


def _require_a_match(best: Guess, steady: Floats, labels: np.ndarray) -> None:
    """Among so many origins and orientations, pure noise matches to about 30 / count."""
    if best.explained > 45 / len(steady):
        return
    if steady.var() < _noise(steady, labels, _SURELY):
        raise InputError(f"The readings hold no signal above their noise. {_PLACING}")
    raise InputError(f"{_NOT_THE_TARGET}. {_PLACING} {_PLATE}")


def _ranked(fits: list[TargetFit]) -> list[TargetFit]:
    """The best first. A plate may be its own mirror image, so a mirrored target must win clearly."""
    fits = sorted(fits, key=lambda fit: np.abs(fit.residuals).sum())
    return sorted(fits, key=lambda fit: (not _alike(fits[0], fit), fit.placement.mirrored and _alike(fits[0], fit)))


def _alike(one: TargetFit, other: TargetFit) -> bool:
    cap = 25 * _variance(one.residuals)
    excess = np.minimum(other.residuals**2, cap).sum() - np.minimum(one.residuals**2, cap).sum()
    return bool(excess < _DECISIVE * _variance(one.residuals))


def _variance(residuals: Floats, spared: float = 0.02) -> float:
    """With the furthest few, which may be spikes, drawn in."""
    squares = residuals**2
    return float(np.minimum(squares, np.quantile(squares, 1 - spared)).mean())


def _noise(residuals: Floats, labels: np.ndarray, confidence: float) -> float:
    """An upper bound on the noise variance, from the scatter of repeated positions. None is allowed without them."""
    changes = revisit_changes(residuals, labels)
    if len(changes) < 4:
        return 0.0
    return _variance(changes, 0.06) / 2 * len(changes) / float(chdtri(len(changes), confidence))


def _accuracy(fit: TargetFit, believed: Floats) -> float:
    """For readings of unit variance: the rms over the scan's positions and both directions of travel."""
    from_pivot = believed - fit.misalignment.pivot
    slopes = np.zeros((len(believed), 2, PLAY.stop))
    slopes[:, :, CENTRE] = np.eye(2)
    slopes[:, :, AXES] = np.einsum("ij,mk->mijk", np.eye(2), from_pivot).reshape(-1, 2, 4)
    placing = np.einsum("mij,jk,mik->", slopes, fit.covariance, slopes) / len(believed)
    return float(np.sqrt(np.abs(placing + np.trace(fit.covariance[PLAY, PLAY]) / 4)))


def _largest_error(fit: TargetFit, believed: Floats) -> float:
    errors = [fit.misalignment.true(believed, direction) - believed for direction in (1.0, -1.0)]
    return float(np.linalg.norm(errors, axis=-1).max())
