"""The numbers that a picture can show of each pixel's trace, within a time gate and a frequency band.

None of them is linear in the field, so they are taken after reconstruction. Each is split into a linear part,
which a cube can apply to its few waveforms instead of its many pixels, and what follows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.tds.traces import analytic, analytic_at, fade, peak_position, step_of

Span = tuple[float, float]
_EDGE_PS = 0.5
"""A gate fades in and out over this time, so that cutting through an echo does not ring in the spectrum."""
_COARSEST_THZ = 0.02


@dataclass(frozen=True)
class Quantity:
    linear: Callable[[Floats], np.ndarray]
    value: Callable[[np.ndarray], Floats]
    """One number for each row of what `linear` returned."""
    is_timing: bool = False
    """Whether it is a delay or a phase, which a weak signal does not have. `strength_of` then takes the same rows."""

    def of(self, traces: Floats) -> Floats:
        return self.value(self.linear(traces))


def strength_of(parts: np.ndarray) -> Floats:
    """The magnitude of the signal that each row's delay or phase rests on.

    An envelope that is highest at an end of the gate has none: it is the flank of an echo outside.
    """
    magnitudes = np.abs(parts)
    at_an_end = np.isin(magnitudes.argmax(axis=1), (0, parts.shape[1] - 1)) & (parts.shape[1] > 1)
    return np.where(at_an_end, 0, magnitudes.max(axis=1))


def gated_field(delays_ps: Floats, gate_ps: Span) -> Quantity:
    gate = samples_in(delays_ps, gate_ps)
    return Quantity(lambda traces: traces[:, gate], _rms)


def peak_amplitude(delays_ps: Floats, gate_ps: Span) -> Quantity:
    """Of the envelope, which does not depend on where the samples happen to fall on the pulse."""
    gate = samples_in(delays_ps, gate_ps)
    return Quantity(lambda traces: analytic(traces)[:, gate], lambda signals: np.abs(signals).max(axis=1))


def at_delay(delays_ps: Floats, delay_ps: float, envelope: bool) -> Quantity:
    """The envelope at one delay, or the field with its sign."""
    if not delays_ps[0] <= delay_ps <= delays_ps[-1]:
        raise InputError(
            f"The slice, at {delay_ps:g} ps, lies outside the traces, which run from {delays_ps[0]:g} to "
            f"{delays_ps[-1]:g} ps."
        )
    sample = (delay_ps - delays_ps[0]) / step_of(delays_ps)
    part = np.abs if envelope else np.real
    return Quantity(lambda traces: analytic_at(traces, sample)[:, None], lambda signals: part(signals[:, 0]))


def time_of_flight(delays_ps: Floats, gate_ps: Span) -> Quantity:
    """When the envelope peaks."""
    gate = samples_in(delays_ps, gate_ps)
    return Quantity(
        lambda traces: analytic(traces)[:, gate],
        lambda signals: delays_ps[gate.start] + step_of(delays_ps) * peak_position(np.abs(signals)),
        is_timing=True,
    )


def band_amplitude(delays_ps: Floats, gate_ps: Span, band_thz: Span) -> Quantity:
    return Quantity(lambda traces: _in_band(traces, delays_ps, gate_ps, band_thz), _rms)


def band_phase(delays_ps: Floats, gate_ps: Span, band_thz: Span, typical: Floats) -> Quantity:
    """The typical trace's phase at the band's centre, plus each pixel's lead over it. So it wraps far from most."""
    spectrum = _in_band(typical[None], delays_ps, gate_ps, band_thz)[0]
    centre = sum(band_thz) / 2
    gate = samples_in(delays_ps, gate_ps)
    phase = np.angle(_faded(typical, delays_ps, gate) @ np.exp(-2j * np.pi * centre * delays_ps[gate]))
    return Quantity(
        lambda traces: _in_band(traces, delays_ps, gate_ps, band_thz) @ spectrum.conj()[:, None],
        lambda sums: phase + np.angle(sums[:, 0]),
        is_timing=True,
    )


def spectra(traces: Floats, delays_ps: Floats, gate_ps: Span) -> tuple[Floats, np.ndarray]:
    """Frequencies in THz, and the gated traces' transforms in their unit times ps, timed from the gate's start."""
    gate, step_ps = samples_in(delays_ps, gate_ps), step_of(delays_ps)
    size = fft.next_fast_len(max(gate.stop - gate.start, round(1 / (_COARSEST_THZ * step_ps))), real=True)
    return fft.rfftfreq(size, step_ps), fft.rfft(_faded(traces, delays_ps, gate), size) * step_ps


def telling_gate(traces: Floats, delays_ps: Floats) -> Span:
    """The gate around the echo whose strength differs most between these traces."""
    envelopes = np.abs(analytic(traces))
    # Noise aside, a uniform sample differs nowhere; its strongest echo is then the one to show.
    return echo_gate(envelopes.std(axis=0) + 0.02 * envelopes.mean(axis=0), delays_ps)


def echo_gate(envelope: Floats, delays_ps: Floats, peak: int | None = None) -> Span:
    """One and a half widths at half height to either side of an envelope's peak, by default its highest."""
    peak = int(envelope.argmax()) if peak is None else peak
    low = np.flatnonzero(np.r_[True, envelope < envelope[peak] / 2, True]) - 1
    width = low[low > peak].min() - low[low < peak].max()
    centre, half = float(delays_ps[peak]), max(1.5 * width, 3) * step_of(delays_ps)
    return max(centre - half, float(delays_ps[0])), min(centre + half, float(delays_ps[-1]))


def strongest_echo_ps(trace: Floats, delays_ps: Floats, gate_ps: Span) -> float:
    return float(time_of_flight(delays_ps, gate_ps).of(trace[None])[0])


def strong_band(trace: Floats, delays_ps: Floats) -> Span:
    """Where the trace's strongest echo is within 3 dB of its spectrum's peak."""
    thz, spectrum = spectra(trace, delays_ps, echo_gate(np.abs(analytic(trace)), delays_ps))
    strong = thz[np.abs(spectrum) >= np.abs(spectrum).max() / np.sqrt(2)]
    return float(strong[0]), max(float(strong[-1]), float(strong[0]) + _COARSEST_THZ)


def samples_in(delays_ps: Floats, gate_ps: Span) -> slice:
    """A gate narrower than three samples takes the nearest three."""
    if gate_ps[1] < delays_ps[0] or gate_ps[0] > delays_ps[-1]:
        raise InputError(
            f"The gate, {gate_ps[0]:g} to {gate_ps[1]:g} ps, lies outside the traces, "
            f"which run from {delays_ps[0]:g} to {delays_ps[-1]:g} ps."
        )
    start, last = np.rint((np.array(gate_ps) - delays_ps[0]) / step_of(delays_ps)).clip(0, len(delays_ps) - 1)
    first = int(np.clip(min(start, (start + last) // 2 - 1), 0, len(delays_ps) - 3))
    return slice(first, max(int(last) + 1, first + 3))


def _faded(traces: Floats, delays_ps: Floats, gate: slice) -> Floats:
    count = gate.stop - gate.start
    edge = min(_EDGE_PS / step_of(delays_ps), count / 4)
    return traces[..., gate] * fade(count, edge, edge).astype(traces.dtype)


def _in_band(traces: Floats, delays_ps: Floats, gate_ps: Span, band_thz: Span) -> np.ndarray:
    """A band narrower than the spectrum's step takes the nearest frequency."""
    thz, transforms = spectra(traces, delays_ps, gate_ps)
    if band_thz[0] > thz[-1]:
        raise InputError(f"The band, {band_thz[0]:g} to {band_thz[1]:g} THz, lies above the traces' {thz[-1]:.3g} THz.")
    first, last = (int(np.abs(thz - edge).argmin()) for edge in band_thz)
    return transforms[:, first : last + 1]


def _rms(values: np.ndarray) -> Floats:
    return np.linalg.norm(values, axis=1) / np.sqrt(values.shape[1])
