"""From raw readings to the problem that every solver is given: level, scale, drift, spikes and repeats taken out."""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Bools, Floats, InputError, Ints
from maskraster.recon.direct import least_squares
from maskraster.recon.evidence import Fit
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import check_size
from maskraster.recon.problem import Problem
from maskraster.recon.reading_model import ReadingModel, Start
from maskraster.recon.sensing import Sensing, StageSensing
from maskraster.recon.spectrum import PARTS, unit_spectrum
from maskraster.recon.threads import one_blas_thread

MAX_READINGS = 200_000
MAX_PATTERNS = 40_000
"""Different patterns or positions; repeats are merged and do not count."""
_PLACING_ERROR_CELLS = 0.12
_NO_SIGNAL = 0.02
"""With less chance of a signal than this, readings are taken for noise."""


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    rows: Ints
    """For each reading, the row of the problem that holds it; -1 for a spike."""
    drift: Floats
    """What was taken off each reading, a detector's offset included where the patterns reveal one."""
    noise_std: float
    snr_db: float
    repeats: int
    """How many readings repeat an earlier pattern."""
    chance_of_signal: float
    """That the readings hold any image at all."""
    start: Start
    """Lets the next preparation of the same, longer scan begin where this one ended."""

    @property
    def rejected(self) -> Bools:
        return self.rows < 0

    @property
    def has_signal(self) -> bool:
        return self.chance_of_signal >= _NO_SIGNAL

    def noisier(self, factor: float) -> "Prepared":
        """With the noise variance multiplied."""
        return replace(
            self,
            problem=replace(self.problem, noise_variance=factor * self.problem.noise_variance),
            noise_std=self.noise_std * factor**0.5,
            snr_db=self.snr_db - 10 * np.log10(factor),
        )


@one_blas_thread()
def prepare(measurements: Measurements, start: Start | None = None) -> Prepared:
    sensing = measurements.sensing
    labels = _checked_labels(measurements)
    model = ReadingModel(measurements)
    fit, start = model.fitted(start)
    kept = ~fit.rejected
    level, drift, nuisance = _level_and_drift(model, fit, sensing.uniform)
    values = measurements.values - drift - level * sensing.uniform

    noise = fit.noise * model.unit**2
    _, first, rows, times_read = np.unique(labels[kept], return_index=True, return_inverse=True, return_counts=True)
    merged = np.flatnonzero(kept)[first]
    if len(fit.model.blocks) > 1 and not isinstance(sensing, StageSensing) and len(merged) > 1.2 * sensing.pixels:
        noise *= _misfit_of_least_squares(measurements, values, noise, kept)
    noise = np.maximum(noise, max(_rounding_variance(measurements.values), _placing_variance(sensing, values)))
    snr = max(np.var(values[kept]) / np.mean(noise) - 1, 1e-3)
    chance = _chance_of_signal(model, fit, snr) if np.ptp(values) > 1e-3 * model.unit else 0.0

    spectrum, variance = unit_spectrum(np.exp(start.theta[:PARTS]), sensing.shape)
    if chance < _NO_SIGNAL:
        snr, variance = 1e-3, 1e-3 * np.median(noise / sensing.gains)
    scale = float(np.sqrt(variance))

    problem = Problem(
        sensing if len(merged) == sensing.count and np.all(np.diff(merged) > 0) else sensing.take(merged),
        np.bincount(rows, values[kept]) / times_read / scale,
        noise[merged] / times_read / variance,
        _row_means(_strong_part(nuisance, noise)[kept], rows, times_read) / scale,
        level,
        scale,
        spectrum,
    )
    row_of_reading = np.full(sensing.count, -1)
    row_of_reading[kept] = rows
    noise_std, snr_db, repeats = (
        float(np.sqrt(np.median(noise))),
        float(10 * np.log10(snr)),
        int(model.repeats[kept].sum()),
    )
    return Prepared(problem, row_of_reading, drift, noise_std, snr_db, repeats, chance, start)


def _checked_labels(measurements: Measurements) -> Ints:
    check_size(measurements.sensing.shape)
    if not 0 < len(measurements) <= MAX_READINGS:
        raise InputError(f"An image takes 1 to {MAX_READINGS:,} readings, and there are {len(measurements):,}.")
    labels = measurements.sensing.repeat_labels()
    if labels.max() >= MAX_PATTERNS:
        raise InputError(
            f"The readings hold {labels.max() + 1:,} different patterns or positions, past the limit of "
            f"{MAX_PATTERNS:,}. Reconstruct a part of them."
        )
    return labels


def _chance_of_signal(model: ReadingModel, fit: Fit, snr: float) -> float:
    """Early readings get the benefit of the doubt. Later, the evidence must pass what blank scenes reach by chance.

    A strong signal with weak evidence is a white one, which rests on a few repeats alone, so it must pass more.
    """
    count = len(fit.values)
    if count < 60 or snr > 30:
        return 1.0
    needed = np.interp(count, (60, 200), (-3, 6 if snr > 0.5 else 4.5))
    return float(1 + np.tanh(model.evidence_of_signal(fit) - needed)) / 2


def _level_and_drift(model: ReadingModel, fit: Fit, uniform: Floats) -> tuple[float, Floats, Floats]:
    """The image's level, what to take off each reading, and curves whose N(0, 1) amounts may still be in them."""
    amounts, covariance = fit.amounts.copy(), fit.spread @ fit.spread.T
    amounts[:2] += model.guess / model.unit
    if model.constants[:, 1].any() and amounts[1] ** 2 < 4**2 * covariance[1, 1]:
        # An offset that is not clearly there is held at zero, which fixes the level far better.
        pull = covariance[1] / covariance[1, 1]
        amounts, covariance = amounts - pull * amounts[1], covariance - np.outer(pull, covariance[1])
    level = amounts[0] * model.unit / np.sqrt(np.mean(uniform**2)) if model.constants[:, 0].any() else 0.0
    curves = model.unit * fit.curves[:, 1:]
    present = curves.any(axis=0)
    variances, directions = np.linalg.eigh(covariance[1:, 1:][present][:, present])
    # The same readings gave the estimate, so its doubt is widened to let a sharper prior overrule it.
    return float(level), curves @ amounts[1:], 2 * curves[:, present] @ (directions * np.sqrt(np.maximum(variances, 0)))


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


def _placing_variance(sensing: Sensing, values: Floats) -> float:
    """Readings on the move err by a share of their change over one cell.

    That error is smooth along a sweep, so the fit takes it for signal, and a sharp prior would then draw it.
    """
    if not isinstance(sensing, StageSensing) or not sensing.sweeps or not 2 < sensing.count < 0.9 * sensing.pixels:
        return 0.0
    straight = np.mean(np.abs(np.diff(sensing.positions, 2, axis=0)).max(axis=1) < 0.5) > 0.7
    if not straight or sensing.footprints.nnz == sensing.count:
        return 0.0
    return float(_PLACING_ERROR_CELLS * 1.48 * np.median(np.abs(np.diff(values)))) ** 2


def _rounding_variance(values: Floats) -> float:
    """A coarse converter gives identical repeats, yet its readings are not exact."""
    steps = np.diff(np.unique(values))
    return float(np.median(steps) ** 2 / 12) if len(values) / 3 > steps.size > 2 else 0.0
