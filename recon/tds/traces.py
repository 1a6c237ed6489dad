"""Operations on stacks of traces, with time along the last axis."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft
from scipy.constants import speed_of_light

from maskraster.recon.arrays import Floats, InputError

MIN_SAMPLES = 16
MAX_CUBE_VALUES = 70_000_000
"""Pixels or readings, times samples, behind a mask: the largest image with 4,000 samples."""
DRIFT_REACH = 40
"""The furthest that a rig may let its pulse drift during a scan, in samples."""
LIGHT_UM_PER_PS = speed_of_light * 1e-6


@dataclass(frozen=True, eq=False)
class TraceSet:
    """Traces on one time axis, with what is known of their errors."""

    values: Floats
    """(count, samples)."""
    delays_ps: Floats
    late_ps: Floats
    """How much later than the axis has it each trace was measured."""
    errors: Floats
    """(draws, samples): what the error of one of these traces may look like."""
    gain_error: float = 0.0
    delay_error_ps: float = 0.0
    """How much the rig's gain and delay were seen to scatter from one trace to the next."""

    def take(self, rows: slice | np.ndarray) -> TraceSet:
        return replace(self, values=self.values[rows], late_ps=self.late_ps[rows])

    def with_step(self, step_ps: float) -> TraceSet:
        if abs(step_of(self.delays_ps) - step_ps) * len(self.delays_ps) < 0.01 * step_ps:
            return self
        delays_ps = np.arange(self.delays_ps[0], self.delays_ps[-1], step_ps)
        values, errors = (resampled(each, self.delays_ps, delays_ps) for each in (self.values, self.errors))
        return replace(self, values=values, delays_ps=delays_ps, errors=errors)


def check_traces(traces: Floats, delays_ps: Floats) -> None:
    if traces.shape[1:] != delays_ps.shape or len(delays_ps) < MIN_SAMPLES:
        raise InputError(
            f"The traces have {traces.shape[-1]} samples and their time axis {len(delays_ps)}. "
            f"Both need the same number, and at least {MIN_SAMPLES}."
        )
    step = step_of(delays_ps)
    if not (step > 0 and np.allclose(np.diff(delays_ps), step, rtol=0.05, atol=0)):
        raise InputError("The traces' time axis does not rise in even steps.")


def check_cube_size(count: int, samples: int) -> None:
    """For traces that must all be in memory, as those behind a mask must. `count` is of pixels or of readings."""
    if count * samples > MAX_CUBE_VALUES:
        raise InputError(
            f"{count:,} traces of {samples:,} samples are past the limit of "
            f"{MAX_CUBE_VALUES:,} values. Scan fewer positions or a shorter time window."
        )


def step_of(delays_ps: Floats) -> float:
    return float(delays_ps[-1] - delays_ps[0]) / (len(delays_ps) - 1)


def without_baseline(traces: Floats) -> Floats:
    """A THz pulse has no constant part, so whatever is there comes from the amplifier."""
    return traces - traces.mean(axis=-1, keepdims=True)


def analytic(traces: Floats) -> np.ndarray:
    """The complex signal whose magnitude is the envelope."""
    samples = traces.shape[-1]
    size = fft.next_fast_len(samples + 64)
    spectra = fft.rfft(traces, size)
    spectra[..., 1:] *= 2
    return fft.ifft(spectra, size)[..., :samples]


def analytic_at(traces: Floats, sample: float) -> np.ndarray:
    """`analytic` at one time, which may lie between samples. It costs one product instead of two transforms."""
    size = fft.next_fast_len(traces.shape[-1] + 64)
    numbers = np.arange(size // 2 + 1)
    weights = fft.fft(np.where(numbers, 2, 1) * np.exp(2j * np.pi * numbers * sample / size), size) / size
    parts = traces @ np.column_stack([weights.real, weights.imag])[: traces.shape[-1]].astype(traces.dtype)
    return parts[..., 0] + 1j * parts[..., 1]


def fade(samples: int, rise: float, fall: float) -> Floats:
    """A window that rises from 0 over its first `rise` samples, and falls to 0 over its last `fall`."""
    inward = np.arange(samples) + 0.5
    ramps = np.minimum(inward / rise, inward[::-1] / fall).clip(max=1)
    return np.sin(np.pi / 2 * ramps) ** 2


def resampled(traces: Floats, delays_ps: Floats, wanted_ps: Floats) -> Floats:
    """At other delays, by a cubic spline. Past its ends a trace keeps its last value."""
    from scipy.interpolate import make_interp_spline

    spline = make_interp_spline(delays_ps, traces, axis=-1)
    return spline(wanted_ps.clip(delays_ps[0], delays_ps[-1])).astype(traces.dtype)


def slope(traces: Floats) -> Floats:
    """The derivative, per sample."""
    size, spectra = _padded_spectra(traces, 0)
    return fft.irfft(spectra * 2j * np.pi * fft.rfftfreq(size), size)[..., : traces.shape[-1]]


def shifted(traces: Floats, later: Floats) -> Floats:
    """Each trace delayed by its own number of samples, fractions included. Nothing wraps round."""
    size, spectra = _padded_spectra(traces, int(np.abs(later).max()))
    angles = (-2 * np.pi * later[:, None] * fft.rfftfreq(size)).astype(traces.dtype)
    spectra *= np.cos(angles) + 1j * np.sin(angles)
    return fft.irfft(spectra, size)[:, : traces.shape[1]]


def peak_position(curves: Floats) -> Floats:
    """Where each curve is highest, in samples, from the parabola through its top three."""
    top = curves.argmax(axis=1)
    inner = top.clip(1, curves.shape[1] - 2)
    before, at, after = np.take_along_axis(curves, inner[:, None] + (-1, 0, 1), axis=1).T
    bend = np.where(top == inner, 2 * at - before - after, 0)
    return top + np.divide(after - before, 2 * bend, out=np.zeros(len(top)), where=bend > 0)


def lags(traces: Floats, template: Floats, reach: int) -> Floats:
    """How many samples each trace comes after the template, within ±reach. Either sign of the pulse matches."""
    copies = np.lib.stride_tricks.sliding_window_view(np.pad(template, reach), len(template))[::-1]
    return peak_position(np.abs(traces @ copies.T.astype(traces.dtype))) - reach


def _padded_spectra(traces: Floats, room: int) -> tuple[int, np.ndarray]:
    """A jump at the ends would ring through the whole trace, so the padding eases both to zero."""
    samples, ease = traces.shape[-1], np.cos(np.linspace(0, np.pi / 2, 32)) ** 2
    padded = np.zeros((*traces.shape[:-1], fft.next_fast_len(samples + room + 2 * len(ease), real=True)), traces.dtype)
    padded[..., :samples] = traces
    padded[..., samples : samples + len(ease)] = traces[..., -1:] * ease
    padded[..., -len(ease) :] = traces[..., :1] * ease[::-1]
    return padded.shape[-1], fft.rfft(padded)
