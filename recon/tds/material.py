"""Refractive index and absorption against frequency, from traces of a sample and of its reference."""

from dataclasses import dataclass
from math import ceil, hypot
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from maskraster.recon.arrays import Bools, Floats, InputError
from maskraster.recon.tds import slab as waves
from maskraster.recon.tds.echoes import find_echoes
from maskraster.recon.tds.noise import white_floor
from maskraster.recon.tds.quantities import Span
from maskraster.recon.tds.slab import Slab
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import LIGHT_UM_PER_PS, TraceSet, analytic, fade, step_of
from maskraster.recon.threads import one_blas_thread

GAIN_ERROR = 0.01
DELAY_ERROR_PS = 0.005
"""How far a usual spectrometer's gain and delay are off in one measurement. A single pair of traces cannot tell."""
ABOVE_NOISE = 5.0
"""The least ratio of signal to noise at a frequency. Below it the phase starts to wrap and the amplitude is biased."""
THICK_PS = 15.0
"""A slab with a longer round trip has its echoes cut off, since 1 % of its thickness would misplace them in a model."""
LOWEST_THZ = 0.2
"""Longer waves are diffracted by a usual beam and sample holder, and are no longer plane."""
_MOST_GAIN = 1.2
"""No sample amplifies. A ratio above this comes from a ghost of the spectrometer, and ends the band."""
_TURN_TAKEN_OUT = 4.0
"""An absorbing face turns its echo's phase. The part that is taken for a delay is about so many times the rest."""
_STEP_THZ = 0.01
_SMOOTHING_THZ = 0.1
_LONGEST_LEAD_PS = 10.0
_PULSE_PS = 2.0
"""How far ahead of its peak an echo begins."""
_FALL = 0.2
"""The share of the window after the pulse over which it fades out."""
_ROUNDING = 1e-5
"""Of the spectrum's peak: the noise of traces that have none."""
_BATCH = 64


@dataclass(frozen=True)
class OpticalConstants:
    """Each array of values is (traces, frequencies), and NaN where the signal is not above the noise."""

    thz: Floats
    window_ps: Span
    """The part of the sample's traces that was used."""
    echoes: int
    """How many echoes inside the slab the model holds, for the typical trace."""
    index: Floats
    absorption_per_cm: Floats
    """Of power."""
    index_error: Floats
    absorption_error: Floats
    """One standard deviation: noise, the rig's gain and delay, and the thickness."""
    index_noise: Floats
    absorption_noise: Floats
    """The part that differs from one frequency to the next."""


class _Timing(NamedTuple):
    """For each trace."""

    lag_ps: Floats
    """How much later its window begins than the reference's. In reflection, less the mirror's misplacement."""
    error_ps: Floats
    """Of that."""
    trips_ps: Floats
    """One round trip inside the slab. NaN where reflection shows none."""


@dataclass(frozen=True)
class _Ratio:
    """The sample's spectra over the reference's, each timed from its own window."""

    thz: Floats
    values: np.ndarray
    noise: Floats

    @property
    def omega(self) -> Floats:
        return (2 * np.pi * self.thz).astype(np.float32)


@one_blas_thread()
def optical_constants(
    sample: TraceSet, reference: TraceSet, slab: Slab, gate_ps: Span | None = None, band_thz: Span | None = None
) -> OpticalConstants:
    """Find the index and the absorption that explain each trace, frequency by frequency.

    Parameters
    ----------
    sample
        Traces whose first pulses come at about the same time on their axis.
    reference
        One trace for all, or one for each: of the open beam in transmission, and of a mirror in reflection.
    slab
        The sample's shape and place.
    gate_ps
        Limits the part of the sample's traces that is used.
    band_thz
        The frequencies wanted. Left out, all from `LOWEST_THZ` up.

    Raises
    ------
    InputError
        If sample or reference holds no pulse, or the time window is too short.
    """
    step_ps = step_of(sample.delays_ps)
    reference = reference.with_step(step_ps)
    own, other = _pulse_at(sample, "sample", first=True), _pulse_at(reference, "reference", first=False)
    lag_ps = sample.delays_ps[own] - reference.delays_ps[other] + sample.late_ps - reference.late_ps
    timing = _timing(sample, reference, slab, lag_ps)
    start_ps, end_ps = np.subtract(gate_ps or (-np.inf, np.inf), sample.delays_ps[own])
    lead = int(min(own, other, min(_LONGEST_LEAD_PS, -start_ps) / step_ps))
    room_ps = min(end_ps, step_ps * min(len(sample.delays_ps) - own, len(reference.delays_ps) - other))
    tail = int(_tail_ps(slab, timing.trips_ps, lead * step_ps, room_ps) / step_ps + 1e-6)
    # In reflection, the first round trip is the signal itself.
    echoes = np.nan_to_num(np.floor(tail * step_ps * (1 - _FALL / 2) / timing.trips_ps) - slab.reflects).clip(0)
    spectra = _Spectra(sample, reference, slice(own - lead, own + tail), slice(other - lead, other + tail), lead)
    gain_error = hypot(*(max(each.gain_error, GAIN_ERROR) for each in (sample, reference)))
    wanted = np.abs(spectra.thz - np.clip(spectra.thz, *band_thz or (LOWEST_THZ, np.inf))) <= spectra.thz[0] / 2
    parts = []
    with np.errstate(all="ignore"):  # what cannot be solved becomes NaN
        for rows in (slice(start, start + _BATCH) for start in range(0, len(sample.values), _BATCH)):
            ratio, times = spectra.ratio(rows), _Timing(*(each[rows] for each in timing))
            parts.append(_constants(ratio, times, echoes[rows], slab, wanted, gain_error))
    window_ps = float(sample.delays_ps[own - lead]), float(sample.delays_ps[own + tail - 1])
    modelled = int(np.median(echoes)) if slab.has_echoes and slab.thickness_um else 0
    return OpticalConstants(spectra.thz[wanted], window_ps, modelled, *np.concatenate(parts, axis=1))


def _tail_ps(slab: Slab, trips_ps: Floats, lead_ps: float, room_ps: float) -> float:
    """How far after the first pulse the window ends: before the first echo that is not modelled."""
    if min(lead_ps, room_ps) < _PULSE_PS / 2:
        raise InputError("The pulse lies within 1 ps of an end of the gate or the time window. Widen it.")
    known = trips_ps[np.isfinite(trips_ps)]
    trip_ps = float(np.quantile(known, 0.1)) if known.size else np.inf
    if not slab.thickness_um:
        if trip_ps < 1.5 * _PULSE_PS:
            raise InputError("Another echo overlaps that of the front face. Give that layer's thickness and backing.")
        return min(room_ps, trip_ps - _PULSE_PS)
    if slab.reflects and room_ps * (1 - _FALL) < trip_ps < np.inf:
        raise InputError("The echo of the back face lies too near the end of the gate or the time window. Widen it.")
    return min(room_ps, (1 + slab.reflects) * trip_ps - _PULSE_PS) if trip_ps >= THICK_PS else room_ps


def _pulse_at(traces: TraceSet, name: str, first: bool) -> int:
    mean = traces.values.mean(axis=0)
    (earliest,), (found,), _ = first_echoes(mean[None], step_of(traces.delays_ps))
    if not found:
        raise InputError(f"The {name} holds no pulse. Check its time window.")
    strongest = int(np.abs(analytic(mean)).argmax())
    # A lobe just ahead of the strongest peak belongs to the same pulse.
    is_apart = (strongest - earliest) * step_of(traces.delays_ps) > _PULSE_PS
    return int(earliest) if first and is_apart else strongest


def _timing(sample: TraceSet, reference: TraceSet, slab: Slab, lag_ps: Floats) -> _Timing:
    drift_ps = hypot(*(max(each.delay_error_ps, DELAY_ERROR_PS) for each in (sample, reference)))
    if not slab.reflects:
        assert slab.thickness_um
        trips_ps = 2 * (lag_ps.clip(0) + slab.cosine * slab.thickness_um / LIGHT_UM_PER_PS)
        return _Timing(lag_ps, np.full(len(lag_ps), drift_ps), trips_ps)
    # A mirror never lies within a micrometre of the sample's surface, so the sample's own echo must tell where it is.
    echoes = find_echoes(sample, reference)
    if not np.any(mirrored := echoes.strengths[:, 0] > 0):
        raise InputError("The sample's first echo has not the sign of a mirror's. Check that the reference is one.")
    surface_ps, error_ps = echoes.between(np.ones(1))
    surface_ps = np.where(mirrored, surface_ps + reference.late_ps.mean() - reference.late_ps, np.nan)
    # Without the back face, nothing tells the delay that absorption adds to an echo from that of the surface.
    error_ps = error_ps if slab.thickness_um else np.hypot(error_ps, drift_ps / 2)
    return _Timing(lag_ps - surface_ps, error_ps, echoes.between(np.array([-1.0, 1]))[0])


class _Spectra:
    def __init__(self, sample: TraceSet, reference: TraceSet, own: slice, other: slice, lead: int) -> None:
        count, step_ps = own.stop - own.start, step_of(sample.delays_ps)
        self._traces, self._spans = (sample.values, reference.values), (own, other)
        fall = _FALL * (count - lead)
        self._window = fade(count, lead / 4, fall).astype(np.float32)
        shorter = fade(count - round(fall), lead / 4, fall)
        self._end = self._window - np.pad(shorter, (0, count - len(shorter))).astype(np.float32)
        unit = round(1 / (_STEP_THZ * step_ps))
        self._size = unit * ceil(count / unit)
        thz = fft.rfftfreq(self._size, step_ps)
        self._reach = max(round(_SMOOTHING_THZ / thz[1]), 1) | 1
        self._errors = [
            uniform_filter1d(np.mean(np.abs(self._transformed(errors * self._window)) ** 2, axis=0), self._reach)
            for errors in (sample.errors[:, own], reference.errors[:, other])
        ]
        self._bins = slice(1, None)
        spectrum, _, noise = self._of(1, slice(0, _BATCH))
        clear = uniform_filter1d(np.mean(np.abs(spectrum) ** 2 / noise, axis=0), self._reach) > ABOVE_NOISE**2
        self._bins = slice(1, 2 + int(np.flatnonzero(clear).max(initial=self._reach)))
        self.thz = thz[self._bins]

    def ratio(self, rows: slice) -> _Ratio:
        above, above_end, above_noise = self._of(0, rows)
        below, below_end, below_noise = self._of(1, rows if len(self._traces[1]) > 1 else slice(None))
        inverse = 1 / below
        values = above * inverse
        # What the last part of the window changes, the part beyond it may change as well.
        cut = uniform_filter1d(np.abs((above_end - values * below_end) * inverse) ** 2, self._reach // 2 | 1)
        noise = (above_noise + below_noise * np.abs(values) ** 2) * np.abs(inverse) ** 2 + cut.clip(0)
        # Where the reference is mostly noise, a small ratio is no more certain than a large one.
        noise = np.where(np.abs(below) ** 2 > below_noise, noise, np.inf)
        return _Ratio(self.thz, values, np.sqrt(noise))

    def _transformed(self, traces: Floats) -> np.ndarray:
        return fft.rfft(traces.astype(np.float32, copy=False), self._size)

    def _of(self, which: int, rows: slice) -> tuple[np.ndarray, np.ndarray, Floats]:
        """The spectra, those of the window's last part, and the power of the noise."""
        traces = self._traces[which][rows][:, self._spans[which]]
        spectra = self._transformed(traces * self._window)
        floor = white_floor(spectra) ** 2
        spectra = spectra[:, self._bins]
        floor = np.maximum(floor, (_ROUNDING * np.abs(spectra).max(axis=1, keepdims=True)) ** 2)
        ends = self._transformed(traces * self._end)[:, self._bins]
        return spectra, ends, np.maximum(self._errors[which][self._bins], floor)


def _constants(ratio: _Ratio, timing: _Timing, echoes: Floats, slab: Slab, wanted: Bools, gain_error: float) -> Floats:
    """The arrays of values in `OpticalConstants` for some traces, stacked."""
    omega = ratio.omega
    # `whole` is H. `crossed` is the part of it that is solved for, and `level` that part without its sign and delay.
    whole = crossed = level = ratio.values * _delay(omega, timing.lag_ps) if slab.reflects else ratio.values
    delay_ps, back = timing.lag_ps * (not slab.reflects), -np.ones(len(whole), np.float32)
    if slab.reflects and slab.thickness_um:
        guess = (timing.trips_ps * LIGHT_UM_PER_PS / (2 * slab.thickness_um)).astype(np.complex64)
        delay_ps, back, crossed = timing.trips_ps, slab.back(guess).real, whole + slab.front(guess)[:, None]
        level = -np.sign(back)[:, None] * crossed * _delay(omega, -delay_ps)
    plane = wanted | (ratio.thz > LOWEST_THZ)
    usable = _above_noise(np.abs(level) / ratio.noise * plane, np.abs(whole) > _MOST_GAIN + ratio.noise, ratio.thz)
    phase = _unwrapped(level, ratio.noise, ratio.thz, usable) - omega * delay_ps[:, None].astype(np.float32)
    phase_error = omega * timing.error_ps[:, None]
    if not slab.thickness_um:
        weights = np.where(usable, np.abs(level) ** 2 / ratio.noise**2, 0)
        turn = np.nansum(weights * np.abs(phase), axis=1) / weights.sum(axis=1)
        phase_error = np.hypot(phase_error, _TURN_TAKEN_OUT * turn[:, None])

    at = rows, bins = np.nonzero(usable & wanted)
    sizes, angles = abs(level[at]), phase[at]
    logs = (np.log(sizes) + 1j * angles).astype(np.complex64)
    phi = omega[bins] * np.float32((slab.thickness_um or 0) / LIGHT_UM_PER_PS)
    entries = _Entries(slab, whole[at], crossed[at], logs, phi, echoes[rows].astype(np.float32), back[rows])
    q, slope = waves.solved(entries.misfit, entries.first_guess())

    index = slab.index(q)
    per_log = q / (index * slope)
    per_ratio = per_log * entries.whole / entries.crossed
    moves = [gain_error * per_ratio, 1j * phase_error[at] * per_ratio]
    if slab.thickness_um and slab.thickness_error_um:
        per_share = 1000 * entries._replace(phi=1.001 * phi).misfit(q, slice(None)) * per_log
        moves.append(per_share * slab.thickness_error_um / slab.thickness_um)
    noise = ratio.noise[at] * np.abs(per_log / entries.crossed) / np.sqrt(2)  # half in amplitude, half in phase
    real, imaginary = (np.sqrt(noise**2 + sum(part(move) ** 2 for move in moves)) for part in (np.real, np.imag))
    imaginary = np.maximum(imaginary, index.imag)  # no sample amplifies, so that much is surely error
    per_cm = 2e4 * omega[bins] / LIGHT_UM_PER_PS
    found = np.array([index.real, -index.imag * per_cm, real, imaginary * per_cm, noise, noise * per_cm])
    stacked = np.full((len(found), *whole.shape), np.nan, np.float32)
    stacked[:, rows, bins] = np.where(np.isfinite(found).all(axis=0), found, np.nan)
    return stacked[..., wanted]


class _Entries(NamedTuple):
    """One equation for each trace and frequency. The names are those of `_constants` and of the slab's model."""

    slab: Slab
    whole: np.ndarray
    crossed: np.ndarray
    logs: np.ndarray
    phi: Floats
    echoes: Floats
    back: Floats

    def misfit(self, q: np.ndarray, at: np.ndarray | slice) -> np.ndarray:
        slab = self.slab
        if not slab.thickness_um:
            return waves.log(-slab.front(q)) - self.logs[at]
        misfit = slab.log_through(q, self.phi[at], self.echoes[at], -np.sign(self.back[at])) - self.logs[at]
        # `crossed` was found with a guess of the front face's echo.
        return misfit - waves.log((self.whole[at] + slab.front(q)) / self.crossed[at]) if slab.reflects else misfit

    def first_guess(self) -> np.ndarray:
        """By the textbook formulas, which leave the echoes out."""
        slab, logs, phi = self.slab, self.logs, self.phi
        if not slab.thickness_um:
            q = (1 + self.whole) / (1 - self.whole)
        elif slab.reflects:
            q = 1j * (logs - np.log(np.abs(self.back))) / (2 * phi)
        else:
            q = slab.cosine - logs.imag / phi
            q = q + 1j * (logs.real - np.log(np.abs(1 - slab.front(q.clip(1)) ** 2))) / phi
        # A thin slab's echoes look like a large loss or gain, from which Newton's method may not find its way.
        return (q.real.clip(0.5) + 1j * q.imag.clip(-1, 0)).astype(np.complex64)


def _delay(omega: Floats, later_ps: Floats) -> np.ndarray:
    return waves.exp((-1j * omega * later_ps[:, None]).astype(np.complex64))


def _above_noise(ratios: Floats, amplified: Bools, thz: Floats) -> Bools:
    """The band around the best frequency, without any narrow line in it that falls into the noise."""
    clear = np.nan_to_num(ratios) > ABOVE_NOISE
    mostly = (
        uniform_filter1d(clear.astype(np.float32), max(round(2 * _SMOOTHING_THZ / thz[0]), 1) | 1, mode="constant")
        > 0.5
    )
    mostly &= ~minimum_filter1d(clear & amplified, 5)
    stretches = np.cumsum(~mostly, axis=1)
    best = np.where(mostly, uniform_filter1d(np.nan_to_num(ratios, posinf=0), 9), -1).argmax(axis=1)
    return clear & mostly & (stretches == np.take_along_axis(stretches, best[:, None], axis=1))


def _unwrapped(ratios: np.ndarray, noise: Floats, thz: Floats, usable: Bools) -> Floats:
    """The phase, followed across narrow lines, with the whole turns that make it head for zero at zero frequency."""
    weights = np.where(usable, np.minimum(np.abs(ratios) / noise, 100) ** 2, 0).astype(np.float32)
    phasors = np.where(usable, ratios / np.abs(ratios) * weights, 0)
    smooth = uniform_filter1d(phasors, max(round(_SMOOTHING_THZ / 2 / thz[0]), 1) | 1)
    # Where there is no signal, the last phase holds.
    last = np.maximum.accumulate(np.where(usable, np.arange(len(thz)), 0), axis=1)
    trend = np.angle(np.take_along_axis(smooth, last, axis=1))
    steps = np.diff(trend, axis=1, prepend=np.float32(0))
    trend = np.cumsum(steps - 2 * np.pi * np.rint(steps / (2 * np.pi)), axis=1)
    phase = trend + np.angle(ratios * smooth.conj())
    # Dispersion bends the phase, so the line goes through the lower half of the band.
    weights *= np.cumsum(usable, axis=1) <= usable.sum(axis=1, keepdims=True) / 2 + 1
    total, mean = weights.sum(axis=1, keepdims=True), lambda each: np.sum(weights * each, axis=1, keepdims=True) / total
    off, known = thz - mean(thz), np.where(usable, phase, 0)
    at_zero = mean(known) - mean(thz) * mean(off * known) / mean(off**2)
    return phase - (2 * np.pi * np.rint(at_zero / (2 * np.pi))).astype(np.float32)
