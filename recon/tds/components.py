"""Splits traces taken through a mask into a few waveforms, each with one number a reading, in spite of jitter.

A mask changes a trace by about 1 %, and so do the rig's gain noise and jitter. But the rig can only add multiples
of the mean trace m and of its slope m'. So:

1. What is left once both are taken out is the sample's alone. Its principal components are the *shapes*.
2. The part of a trace's apparent gain and delay that follows those shapes is the sample's too. Regression finds
   it and adds it to their waveforms. A cover's echo thus serves as the reference for whatever lies beneath it.
3. The rest is the rig's, mixed with any brightness and height that change a pixel's trace as a whole. No single
   trace tells those apart; only a solver can, from the image's smoothness and the noise that revisits show.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.tds.traces import DRIFT_REACH, lags, shifted, slope

RIG_COMPONENTS = 2
"""Gain and delay."""
_NEGLIGIBLE = 3e-3
"""A shape this much weaker than the strongest is lost in the strongest one's reconstruction error."""
_READINGS_PER_SHAPE = 6
_READINGS_PER_CURVE = 40
_MOST_CURVES = 10
_SIGN_READINGS = 24


@dataclass(frozen=True)
class Components:
    """traces ≈ openings ⊗ mean + readings @ waveforms. Component 0 is gain, 1 is delay, and the shapes follow."""

    mean: Floats
    """The trace of an average pixel."""
    waveforms: Floats
    readings: Floats
    coupling: Floats
    """(components, 2): how much of m and of -m' each waveform holds."""
    coupling_error: Floats
    """Its standard error."""

    def recoupled(self, change: Floats) -> Components:
        """The same traces, with some of the gain's and the delay's readings moved into the shapes' waveforms."""
        readings = self.readings.copy()
        readings[:, :RIG_COMPONENTS] -= self.readings @ change
        waveforms = self.waveforms + change @ self.waveforms[:RIG_COMPONENTS]
        return replace(self, waveforms=waveforms, readings=readings, coupling=self.coupling + change)


def drift_curves(count: int, times_s: Floats | None = None, segments: Ints | None = None) -> Floats:
    """What a rig's gain and delay may do slowly, as columns: a smooth curve, and a step at each interruption."""
    times = np.arange(count) if times_s is None else times_s - times_s.min()
    degree = min(count // _READINGS_PER_CURVE, _MOST_CURVES)
    curves = np.polynomial.legendre.legvander(2 * times / (times.max() or 1) - 1, degree)
    return curves if segments is None else np.column_stack([curves, segments[:, None] == np.unique(segments)[1:]])


def decompose(traces: Floats, openings: Floats, drifts: Floats, most_shapes: int) -> Components:
    """`openings` is how many cells each reading's mask leaves open."""
    late = lags(traces, traces.mean(axis=0), DRIFT_REACH)
    late -= np.median(late)
    # The first pass takes out the sample's share of the delay as well; the second gives it back.
    for _ in range(2):
        steady = shifted(traces, -late)
        mean = steady.sum(axis=0) / openings.sum()
        axes = np.array([mean, -slope(mean)])
        edge = min(int(np.abs(late).max()) + 1, len(mean) // 4)  # what was shifted in at the ends was never measured
        quiet, quiet_axes = (_without_wander(rows[:, edge:-edge], axes) for rows in (steady, axes))
        along = quiet @ np.linalg.pinv(quiet_axes)
        scores = _principal(quiet - along @ quiet_axes, min(most_shapes, len(traces) // _READINGS_PER_SHAPE))
        size = np.maximum(along[:, 0], openings / 5)
        apparent = along + np.column_stack([-openings, along[:, 0] * late])
        fits = [_regress(column, np.column_stack([scores, drifts])) for column in apparent.T]
        coupling, error = np.stack(fits, axis=-1)[:, : scores.shape[1]]
        own = apparent - scores @ coupling
        late = (own[:, 1] / size).clip(-DRIFT_REACH, DRIFT_REACH)
    shapes = np.linalg.pinv(scores) @ (steady - along @ axes)[:, edge:-edge]
    waveforms, readings = (
        np.vstack([axes, np.pad(shapes, ((0, 0), (edge, edge))) + coupling @ axes]),
        np.hstack([own, scores]),
    )
    return Components(mean, waveforms, readings, np.vstack([np.eye(2), coupling]), np.vstack([np.zeros((2, 2)), error]))


def _without_wander(rows: Floats, axes: Floats) -> Floats:
    """A baseline wanders most at periods far longer than the pulse's, where it would crowd out the sample."""
    period = 2 * np.pi * np.linalg.norm(axes[0]) / (np.linalg.norm(axes[1]) or 1)
    return rows - uniform_filter1d(rows, 2 * int(np.clip(period, 5, rows.shape[1])) + 1)


def _principal(rows: Floats, most: int) -> Floats:
    """The scores of the components that stand above the noise, by subspace iteration."""
    count, samples = rows.shape
    span = np.random.default_rng(0).standard_normal((samples, min(most + 6, count, samples)))
    for _ in range(3):
        span = np.linalg.qr(rows.T @ (rows @ span))[0]
    left, strengths, _ = np.linalg.svd(rows @ span, full_matrices=False)
    leftover = max(float(np.vdot(rows, rows) - np.sum(strengths[:most] ** 2)), 0.0)
    noise = np.sqrt(leftover / ((count - most) * max(samples - most, 1)))
    # White noise alone reaches noise · (√count + √samples), and a little more once filtered.
    floor = max(1.2 * noise * (np.sqrt(count) + np.sqrt(samples)), _NEGLIGIBLE * strengths[0])
    kept = np.flatnonzero(strengths[:most] > floor)
    # A fixed sign lets one preview go on from the last.
    return left[:, kept] * strengths[kept] * np.sign(np.sum(left[:_SIGN_READINGS, kept] ** 3, axis=0))


def _regress(values: Floats, causes: Floats) -> Floats:
    """Coefficients and their standard errors, by Huber's regression so that one bad trace has no say."""
    scales = np.linalg.norm(causes, axis=0)
    columns, weights = causes / scales, np.ones(len(values))
    for _ in range(4):
        fit = np.linalg.lstsq(columns * weights[:, None], values * weights)[0]
        residuals = np.abs(values - columns @ fit)
        spread = 1.4826 * float(np.median(residuals)) + np.finfo(float).tiny
        weights = np.sqrt(2.5 * spread / np.maximum(residuals, 2.5 * spread))
    return np.array([fit, spread * np.linalg.norm(np.linalg.pinv(columns), axis=1)]) / scales
