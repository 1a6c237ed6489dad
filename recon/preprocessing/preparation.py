"""From raw readings to the problem that every solver is given: level, scale, drift, spikes and repeats taken out."""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Bools, Floats, InputError, Ints
from maskraster.recon.limits import MAX_PATTERNS, check_readings
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.drift import inseparable_drift
from maskraster.recon.preprocessing.evidence import Fit
from maskraster.recon.preprocessing.noise_model import RIM, SEAM, TILT, NoiseModel, Start
from maskraster.recon.preprocessing.pairs import complementary_pairs, differences, scatter_of_sums
from maskraster.recon.preprocessing.placement import unseen_error_of_sweeps
from maskraster.recon.preprocessing.rim import MOST_STRAY_LOSS
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import Sensing
from maskraster.recon.sensing.operator import labels_of
from maskraster.recon.solvers.direct import least_squares
from maskraster.recon.spectrum import PARTS, unit_spectrum
from maskraster.recon.threads import one_blas_thread

DRIFT_DOUBT = 2.0
"""The same readings gave the drift's estimate, so its doubt is widened to let a sharper prior overrule it."""
SQUARED_NORMAL_MEDIAN = 0.455


@dataclass(frozen=True)
class Prepared:
    measurements: Measurements
    problem: Problem
    rows: Ints
    """For each reading, the row of the problem that holds it; -1 for a spike."""
    drift: Floats
    """What was taken off each reading, a detector's offset included where the patterns reveal one."""
    noise_std: float
    snr_db: float
    """Against the detector's noise alone, without the errors of readings on the move."""
    repeats: int
    """How many readings repeat an earlier pattern, or its complement."""
    noise_ceiling: float
    """How many times its estimate the noise variance would be, if all that looks like noise were noise."""
    signal_log_odds: float
    """That the readings hold any image at all."""
    inseparable_drift: float
    """The variance of the drift that may pass for bands in the image, in the units of the problem's values."""
    rim_losses: Floats
    """What the windows lose at each edge of the plate, as the contrast of one line of pixels in the problem's units."""
    start: Start
    """Lets the next preparation of the same, longer scan begin where this one ended."""
    stray_lines: tuple[float, ...] = ()
    """The contrast of each line along the image's edges that was taken out as stray light, in the problem's units."""

    @property
    def rejected(self) -> Bools:
        return self.rows < 0

    @property
    def noise_is_a_guess(self) -> bool:
        """Detail and noise look alike, unless positions are repeated or there are readings to spare."""
        sensing = self.problem.sensing
        return self.repeats < 2 and not _has_readings_to_spare(sensing)

    def noisier(self, factor: float) -> Prepared:
        """With the noise variance multiplied."""
        return replace(
            self,
            problem=replace(self.problem, noise_variance=factor * self.problem.noise_variance),
            noise_std=self.noise_std * factor**0.5,
            snr_db=self.snr_db - 10 * np.log10(factor),
            noise_ceiling=self.noise_ceiling / factor,
        )


@one_blas_thread()
def prepare(measurements: Measurements, start: Start | None = None) -> Prepared:
    """Fit the readings' level, drift, noise and spectrum, and state the problem that remains.

    Parameters
    ----------
    measurements
        Complementary patterns are replaced by their differences.
    start
        From an earlier preparation of the same scan, to save time.

    Raises
    ------
    InputError
        If there are no readings, or too many readings, patterns or pixels.
    """
    check_readings(measurements.sensing.shape, len(measurements))
    if (pairs := complementary_pairs(measurements)) is None:
        return _prepare(measurements, start)
    paired = differences(measurements, pairs)
    prepared = _prepare(paired, start)
    if prepared.noise_is_a_guess:
        # The sums measure the noise, but may also hold a flicker that cancels in the differences.
        of_sums = float(np.median(np.abs(scatter_of_sums(measurements, pairs))) / 0.6745) ** 2
        noise = min(of_sums, prepared.noise_ceiling * prepared.noise_std**2)
        prepared = replace(_prepare(paired, prepared.start, noise), repeats=len(pairs))
    rows, drift = np.full(len(measurements), -1), np.zeros(len(measurements))
    rows[pairs], drift[pairs] = prepared.rows[: len(pairs), None], np.outer(prepared.drift[: len(pairs)], (0.5, -0.5))
    return replace(prepared, measurements=measurements, rows=rows, drift=drift, noise_std=prepared.noise_std / 2**0.5)


def _prepare(measurements: Measurements, start: Start | None, least_noise: float = 0.0) -> Prepared:
    sensing = measurements.sensing
    labels = _checked_labels(sensing)
    model = NoiseModel(measurements, least_noise=least_noise)
    fit, start = model.fitted(start)
    kept = ~fit.rejected
    kinds = np.array(["", *start.drifts])[fit.kinds]
    of_rim, of_image = kinds == RIM, np.isin(kinds, (TILT, SEAM))
    level, amounts, nuisance = _level_and_drift(model, fit, sensing.uniform, ~of_image)
    drift = model.unit * fit.curves @ (amounts * (~of_rim & ~of_image))
    # What is more than stray light stays in the image: it may be a line along the sample's own edge.
    most = MOST_STRAY_LOSS * model.contrast * model.rim_size if of_rim.sum() > 1 else np.inf
    rim = model.unit * fit.curves @ (amounts * of_rim * np.exp(-((amounts / most) ** 4)))
    values = measurements.values - drift - rim - level * sensing.uniform

    # The fit judges noise by how neighbours differ. What they share adds up instead, in the image's coarse detail.
    shared = measurements.noise_correlation
    noise = fit.noise * model.unit**2 * (1 + 2 * shared) / (1 - shared)
    steady_share = 1.0
    if sensing.is_scanned:
        # The errors at a steep edge are mostly the same on each crossing. A solver that discounted them would blur it.
        overall = noise.mean() + unseen_error_of_sweeps(sensing, values[kept])
        steady_share, noise = float(noise.min() / overall), np.full_like(noise, overall)
    _, first, rows, times_read = np.unique(labels[kept], return_index=True, return_inverse=True, return_counts=True)
    merged = np.flatnonzero(kept)[first]
    if len(merged) == sensing.count:
        distinct = sensing
    else:
        distinct = sensing.take(merged) if sensing.is_settled else sensing.take(np.flatnonzero(kept)).merged(rows)
    if len(fit.model.blocks) > 1 and not sensing.is_scanned and _has_readings_to_spare(distinct):
        noise *= _misfit_of_least_squares(measurements, values, noise, kept)
    noise = np.maximum(noise, rounding_variance(measurements.values))
    snr = max(np.var(values[kept]) / np.mean(noise) - 1, 1e-3)

    spectrum, variance = unit_spectrum(np.exp(start.theta[:PARTS]), sensing.shape, model.image_of(kinds, amounts))
    # The parts follow an image of straight edges only roughly, and may hold less than the readings do.
    parts = np.mean(
        [fit.powers @ np.diagonal(block.kernels, axis1=1, axis2=2).mean(axis=1) for block in fit.model.blocks]
    )
    modelled = model.unit**2 * (parts + np.var(fit.curves @ (amounts * of_image))) + np.mean(noise)
    shortfall = max(np.var(values[kept]) / modelled, 1)
    spectrum, variance = spectrum / shortfall, variance * shortfall
    scale = float(np.sqrt(variance))
    problem = Problem(
        distinct,
        np.bincount(rows, values[kept]) / times_read / scale,
        np.bincount(rows, noise[kept]) / times_read**2 / variance,
        _row_means(_strong_part(nuisance, noise)[kept], rows, times_read) / scale,
        level,
        scale,
        spectrum,
    )
    row_of_reading = np.full(sensing.count, -1)
    row_of_reading[kept] = rows
    return Prepared(
        measurements,
        problem,
        row_of_reading,
        drift,
        noise_std=float(np.sqrt(np.median(noise))),
        snr_db=float(10 * np.log10(snr / steady_share)),
        repeats=int(model.repeats[kept].sum()),
        noise_ceiling=_noise_ceiling(model, fit, noise, variance * spectrum[-1, -1] * sensing.gains),
        signal_log_odds=_signal_log_odds(model, fit, snr) if np.ptp(values) > 1e-3 * model.unit else -np.inf,
        inseparable_drift=inseparable_drift(measurements, model.repeats) / variance,
        rim_losses=amounts[of_rim] * model.unit / (model.rim_size or 1) / scale,
        start=start,
    )


def _checked_labels(sensing: Sensing) -> Ints:
    """Equal for readings that make one row of the problem, and rising with the first of them."""
    labels = labels_of(sensing.place_labels().tolist()) if sensing.sweeps else sensing.repeat_labels()
    if labels.max() >= MAX_PATTERNS and not sensing.is_scanned:
        raise InputError(
            f"The readings hold {labels.max() + 1:,} different patterns, past the limit of {MAX_PATTERNS:,}. "
            "Reconstruct a part of them."
        )
    return labels


def _has_readings_to_spare(sensing: Sensing) -> bool:
    return sensing.count > 1.2 * sensing.pixels


def _noise_ceiling(model: NoiseModel, fit: Fit, noise: Floats, finest_detail: Floats) -> float:
    """Noise is at most what the other readings fail to predict, and at most the white floor of their spectrum."""
    left_out_residuals = model.unit * fit.weights / np.maximum(fit.diagonal, 1e-12)
    unpredicted = np.median((left_out_residuals**2 / noise)[~fit.rejected]) / SQUARED_NORMAL_MEDIAN
    return float(min(unpredicted, 1 + np.median(finest_detail / noise)))


def _signal_log_odds(model: NoiseModel, fit: Fit, snr: float) -> float:
    """Early readings get the benefit of the doubt. Later, the evidence must pass what blank scenes reach by chance.

    A strong signal with weak evidence is a white one, which rests on a few repeats alone, so it must pass more.
    """
    count = len(fit.values)
    if count < 60 or snr > (4 if model.repeats.sum() >= 30 else 30):
        return np.inf
    return 2 * float(model.evidence_of_signal(fit) - np.interp(count, (60, 200), (-3, 6 if snr > 0.5 else 4.5)))


def _level_and_drift(model: NoiseModel, fit: Fit, uniform: Floats, is_drift: Bools) -> tuple[float, Floats, Floats]:
    """The image's level, how much of each other curve to take off, and curves whose N(0, 1) amounts may remain."""
    amounts, covariance = fit.amounts.copy(), fit.spread @ fit.spread.T
    amounts[:2] += model.guess / model.unit
    if model.constants[:, 1].any() and amounts[1] ** 2 < 4**2 * covariance[1, 1]:
        # An offset that is not clearly there is held at zero, which fixes the level far better.
        pull = covariance[1] / covariance[1, 1]
        amounts, covariance = amounts - pull * amounts[1], covariance - np.outer(pull, covariance[1])
    level = amounts[0] * model.unit / np.sqrt(np.mean(uniform**2)) if model.constants[:, 0].any() else 0.0
    curves = model.unit * fit.curves[:, 1:]
    present = curves.any(axis=0) & is_drift[1:]
    variances, directions = np.linalg.eigh(covariance[1:, 1:][present][:, present])
    remaining = curves[:, present] @ (directions * np.sqrt(np.maximum(variances, 0)))
    return float(level), np.append(0, amounts[1:]), DRIFT_DOUBT * remaining


def _strong_part(nuisance: Floats, noise: Floats) -> Floats:
    """The combinations of the curves that stand out from the noise."""
    strengths, directions = np.linalg.eigh(nuisance.T @ (nuisance / noise[:, None]))
    return nuisance @ directions[:, strengths > 0.5]


def _row_means(columns: Floats, rows: Ints, times_read: Ints) -> Floats:
    sums = np.zeros((len(times_read), columns.shape[1]))
    np.add.at(sums, rows, columns)
    return sums / times_read[:, None]


def _misfit_of_least_squares(measurements: Measurements, values: Floats, noise: Floats, kept: Bools) -> float:
    """With more patterns than pixels, what no image can explain is noise; blocks of readings cannot see that."""
    sensing, weights = measurements.sensing, kept / noise
    misfit = values - sensing.forward(least_squares(sensing, values, weights))
    return max(float(weights @ misfit**2) / (kept.sum() - sensing.pixels), 1e-6)


def rounding_variance(values: Floats) -> float:
    """A coarse converter gives identical repeats, yet its readings are not exact."""
    steps = np.diff(np.unique(values))
    return float(np.median(steps) ** 2 / 12) if len(values) / 3 > steps.size > 2 else 0.0
