"""Refractive index and absorption against frequency, from traces of a sample and of its reference."""

from dataclasses import dataclass
from math import ceil, hypot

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
    """Each array is (traces, frequencies), and NaN where the signal is not above the noise."""

    index: Floats
    absorption_per_cm: Floats
    """Of power."""
    index_error: Floats
    absorption_error: Floats
    """One standard deviation: noise, the rig's gain and delay, and the thickness."""
    index_noise: Floats
    absorption_noise: Floats
    """The part that differs from one frequency to the next."""
    thz: Floats
    window_ps: Span
    """The part of the sample's traces that was used."""
    echoes: int
    """How many echoes inside the slab the model holds, for the typical trace."""


@dataclass(frozen=True)
class _Ratio:
    """The sample's spectra over the reference's, each timed from its own window."""

    thz: Floats
    values: np.ndarray
    noise: Floats
    lag_ps: Floats
    """How much later each trace's window begins than its reference's."""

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
    surface_ps, surface_error_ps, trips_ps = _timing(sample, reference, slab, lag_ps)
    start_ps, end_ps = gate_ps or (-np.inf, np.inf)
    shortest_ps = float(np.quantile(trips_ps[np.isfinite(trips_ps)], 0.1)) if np.isfinite(trips_ps).any() else np.inf
    first_unwanted = 2 if slab.reflects and slab.thickness_um else 1
    cuts = slab.thickness_um is None or shortest_ps >= THICK_PS
    lead_ps = min(_LONGEST_LEAD_PS, sample.delays_ps[own] - start_ps)
    tail_ps = min(end_ps - sample.delays_ps[own], first_unwanted * shortest_ps - _PULSE_PS if cuts else np.inf)
    lead = int(min(own, other, lead_ps / step_ps))
    tail = int(min(len(sample.delays_ps) - own, len(reference.delays_ps) - other, tail_ps / step_ps))
    if min(lead, tail) * step_ps < _PULSE_PS / 2:
        raise InputError(
            "The pulse has less than 1 ps to itself on one side. "
            + ("Give the thickness of the layer whose echo follows it." if cuts and lead > tail else "")
            + ("Widen the gate or the time window." if not cuts or lead <= tail else "")
        )
    if first_unwanted == 2 and tail * step_ps * (1 - _FALL) < shortest_ps < np.inf:
        raise InputError("The echo of the back face lies too near the end of the gate or time window. Widen it.")
    counts = np.floor(tail * step_ps * (1 - _FALL / 2) / np.nan_to_num(trips_ps, nan=np.inf)) - (first_unwanted - 1)
    spectra = _Spectra(sample, reference, slice(own - lead, own + tail), slice(other - lead, other + tail), lead)
    drift = (
        hypot(*(max(each.gain_error, GAIN_ERROR) for each in (sample, reference))),
        hypot(*(max(each.delay_error_ps, DELAY_ERROR_PS) for each in (sample, reference))),
    )
    band_thz = band_thz or (LOWEST_THZ, np.inf)
    wanted = np.abs(spectra.thz - np.clip(spectra.thz, *band_thz)) <= spectra.thz[0] / 2
    parts = []
    with np.errstate(all="ignore"):  # what cannot be solved becomes NaN
        for rows in (slice(start, start + _BATCH) for start in range(0, len(sample.values), _BATCH)):
            ratio = spectra.ratio(rows, lag_ps[rows])
            timing = surface_ps[rows], surface_error_ps[rows], trips_ps[rows], counts[rows].clip(0)
            parts.append(_constants(ratio, slab, wanted, drift, *timing))
    window_ps = float(sample.delays_ps[own - lead]), float(sample.delays_ps[own + tail - 1])
    echoes = int(np.median(counts.clip(0))) if slab.has_echoes and slab.thickness_um else 0
    index, absorption, *errors = np.concatenate(parts, axis=1)
    return OpticalConstants(
        index, absorption, errors[0], errors[1], errors[2], errors[3], spectra.thz[wanted], window_ps, echoes
    )


def _pulse_at(traces: TraceSet, name: str, first: bool) -> int:
    mean = traces.values.mean(axis=0)
    (earliest,), (found,), _ = first_echoes(mean[None], step_of(traces.delays_ps))
    if not found:
        raise InputError(f"The {name} holds no pulse. Check its time window.")
    strongest = int(np.abs(analytic(mean)).argmax())
    # A lobe just ahead of the strongest peak belongs to the same pulse.
    is_apart = (strongest - earliest) * step_of(traces.delays_ps) > _PULSE_PS
    return int(earliest) if first and is_apart else strongest


def _timing(sample: TraceSet, reference: TraceSet, slab: Slab, lag_ps: Floats) -> tuple[Floats, Floats, Floats]:
    """For each trace: when its front face echoes after the mirror, the error of that, and the round trip inside."""
    if not slab.reflects:
        assert slab.thickness_um
        return 0 * lag_ps, 0 * lag_ps, 2 * (lag_ps.clip(0) + slab.cosine * slab.thickness_um / LIGHT_UM_PER_PS)
    # A mirror never lies within a micrometre of the sample's surface, so the sample's own echo must tell where it is.
    echoes = find_echoes(sample, reference)
    surface_ps, error_ps = echoes.between(np.ones(1))
    if not np.any(echoes.strengths[:, 0] > 0):
        raise InputError("The sample's first echo has not the sign of a mirror's. Check that the reference is one.")
    surface_ps = np.where(echoes.strengths[:, 0] > 0, surface_ps, np.nan)
    return surface_ps + reference.late_ps.mean() - reference.late_ps, error_ps, echoes.between(np.array([-1.0, 1]))[0]


class _Spectra:
    def __init__(self, sample: TraceSet, reference: TraceSet, own: slice, other: slice, lead: int) -> None:
        count, step_ps = own.stop - own.start, step_of(sample.delays_ps)
        self._traces = sample.values[:, own], reference.values[:, other]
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

    def ratio(self, rows: slice, lag_ps: Floats) -> _Ratio:
        above, above_end, above_noise = self._of(0, rows)
        below, below_end, below_noise = self._of(1, rows if len(self._traces[1]) > 1 else slice(None))
        inverse = 1 / below
        values = above * inverse
        # What the last part of the window changes, the part beyond it may change as well.
        cut = uniform_filter1d(np.abs((above_end - values * below_end) * inverse) ** 2, self._reach // 2 | 1)
        noise = (above_noise + below_noise * np.abs(values) ** 2) * np.abs(inverse) ** 2 + cut.clip(0)
        # Where the reference is mostly noise, a small ratio is no more certain than a large one.
        noise = np.where(np.abs(below) ** 2 > below_noise, noise, np.inf)
        return _Ratio(self.thz, values, np.sqrt(noise), lag_ps)

    def _transformed(self, traces: Floats) -> np.ndarray:
        return fft.rfft(traces.astype(np.float32, copy=False), self._size)

    def _of(self, which: int, rows: slice) -> tuple[np.ndarray, np.ndarray, Floats]:
        """The spectra, those of the window's last part, and the power of the noise."""
        traces = self._traces[which][rows]
        spectra = self._transformed(traces * self._window)
        floor = white_floor(spectra) ** 2
        spectra = spectra[:, self._bins]
        floor = np.maximum(floor, (_ROUNDING * np.abs(spectra).max(axis=1, keepdims=True)) ** 2)
        ends = self._transformed(traces * self._end)[:, self._bins]
        return spectra, ends, np.maximum(self._errors[which][self._bins], floor)


def _constants(
    ratio: _Ratio,
    slab: Slab,
    wanted: Bools,
    drift: tuple[float, float],
    surface_ps: Floats,
    surface_error_ps: Floats,
    trips_ps: Floats,
    echoes: Floats,
) -> Floats:
    """The arrays of `OpticalConstants` for some traces, stacked."""
    omega, ratios = ratio.omega, ratio.values
    phi = omega * np.float32((slab.thickness_um or 0) / LIGHT_UM_PER_PS)
    gain_error, phase_error = drift[0], np.broadcast_to(omega * np.float32(drift[1]), ratios.shape)
    through, delay_ps, sign = ratios, ratio.lag_ps, np.ones(len(ratios), np.float32)
    if slab.reflects:
        ratios = through = ratios * _delay(omega, ratio.lag_ps - surface_ps)
        delay_ps, phase_error = 0 * delay_ps, omega * surface_error_ps[:, None]
    if slab.reflects and slab.thickness_um:
        guess = (trips_ps * LIGHT_UM_PER_PS / (2 * slab.thickness_um)).astype(np.complex64)
        sign, delay_ps = -np.sign(slab.back(guess).real), trips_ps
        inner = ratios + slab.front(guess)[:, None]
        through = sign[:, None] * inner * _delay(omega, -delay_ps)
    plane = wanted | (ratio.thz > LOWEST_THZ)
    usable = _above_noise(np.abs(through) / ratio.noise * plane, np.abs(ratios) > _MOST_GAIN + ratio.noise, ratio.thz)
    phase = _unwrapped(through, ratio.noise, ratio.thz, usable) - omega * delay_ps[:, None].astype(np.float32)
    if not slab.thickness_um:
        # An absorbing face turns the phase, and so does a misplaced mirror. Half of the turn may be either.
        turn = np.nansum(np.where(usable, np.abs(phase * through**2), 0), axis=1) / np.sum(
            usable * np.abs(through) ** 2, axis=1
        )
        phase_error = np.hypot(phase_error, np.hypot(omega * drift[1] / 2, 4 * turn[:, None]))

    rows, bins = np.nonzero(usable & wanted)
    whole, noise, logs = ratios[rows, bins], ratio.noise[rows, bins], np.log(np.abs(through[rows, bins]))
    logs = (logs + 1j * phase[rows, bins]).astype(np.complex64)
    phi, echoes, sign = phi[bins], echoes[rows].astype(np.float32), sign[rows]

    def misfit(q: np.ndarray, at: np.ndarray | slice, stretch: float = 1.0) -> np.ndarray:
        if not slab.thickness_um:
            return waves.log(-slab.front(q)) - logs[at]
        modelled = slab.log_through(q, phi[at] * stretch, echoes[at], sign[at]) - logs[at]
        return modelled - waves.log((whole[at] + slab.front(q)) / crossed[at]) if slab.reflects else modelled

    crossed = inner[rows, bins] if slab.reflects and slab.thickness_um else whole
    if not slab.thickness_um:
        start = (1 + whole) / (1 - whole)
    elif slab.reflects:
        start = 1j * (logs - np.log(np.abs(slab.back(guess)))[rows]) / (2 * phi)
    else:
        start = slab.cosine - logs.imag / phi
        start = start + 1j * (logs.real - np.log(np.abs(1 - slab.front(start.clip(1)) ** 2))) / phi
    # A thin slab's echoes look like a longer delay and a large loss or gain. A guess beyond these may not find its way.
    start = (start.real.clip(0.5) + 1j * start.imag.clip(-1, 0)).astype(np.complex64)
    q, slope = waves.solved(misfit, start)

    index = slab.index(q)
    per_log = q / (index * slope)
    per_ratio = per_log * whole / crossed
    moves = [gain_error * per_ratio, 1j * phase_error[rows, bins] * per_ratio]
    if slab.thickness_um and slab.thickness_error_um:
        moves.append(misfit(q, slice(None), 1.001) * per_log * (1000 * slab.thickness_error_um / slab.thickness_um))
    noise = noise * np.abs(per_log / crossed) / np.sqrt(2)  # half of it is in the amplitude, and half in the phase
    per_cm = 2e4 * omega[bins] / LIGHT_UM_PER_PS
    errors = (np.sqrt(noise**2 + sum(part(move) ** 2 for move in moves)) for part in (np.real, np.imag))
    found = np.array([index.real, -index.imag * per_cm, next(errors), next(errors) * per_cm, noise, noise * per_cm])
    found[3] = np.maximum(found[3], -found[1])  # no sample amplifies, so that much is surely error
    stacked = np.full((len(found), *ratios.shape), np.nan, np.float32)
    stacked[:, rows, bins] = np.where(np.isfinite(found).all(axis=0), found, np.nan)
    return stacked[..., wanted]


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
