"""The echoes of a layered sample, even where they overlap: when each arrives and how strong it is.

1. Deconvolution replaces the instrument's pulse, with all its ringing, by a short symmetric one whose spectrum is
   f² exp(-s f). In time that is g(u) = (1 - 3u²) / (1 + u²)³, with u = 2π t / s.
2. Absorption that rises with frequency only lengthens s. So each echo is a g((t - delay) / s), with three unknowns.
3. Echoes are added one by one where the misfit is largest, and after each all are fitted again by least squares.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Bools, Floats, InputError
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import TraceSet, analytic, fade, peak_position, step_of
from maskraster.recon.threads import one_blas_thread

MOST_ECHOES = 8
_FAINTEST_INTERFACE = 0.04
"""Against a trace's strongest echo. Those half as strong are fitted too, so that they do not pull their neighbours."""
_FAINTEST_BESIDE = 0.15
"""Against an echo that it overlaps. Focus and dispersion distort a real echo by up to about so much."""
_ABOVE_NOISE = 5.0
_DEEPEST_NOTCH = 0.03
"""Deconvolution gives up where the pulse's spectrum is below this share of the new one's, as in a line of water."""
_OWN_PULSE_PS = 2.0
"""How far to either side of its peak a sample's first echo serves as the pulse, where there is no reference."""
_FAINTEST_WITH_OWN_PULSE = 0.15
"""The ringing that follows such a pulse is not deconvolved, and must not pass for an echo."""
_SAMPLES_PER_WIDTH = 28
"""Per s. The spectrum has fallen by 70 dB at half this rate."""
_WIDTHS = (0.95, 2.5)
"""The least and most that an echo's s may be, against the pulse's."""
_RESOLUTION = 0.1
"""Of s. That is 0.3 ps for a usual pulse, or 30 µm of plastic."""
_ROUNDS = 20
_BATCH = 128


@dataclass(frozen=True)
class Echoes:
    """Each trace's interfaces from the top down, as (traces, MOST_ECHOES). NaN stands for those it does not have."""

    delays_ps: Floats
    """After the reference's pulse. Without one, after the mean trace's first echo."""
    covariance: Floats
    """Of the delays, as (traces, MOST_ECHOES, MOST_ECHOES)."""
    strengths: Floats
    """As shares of that pulse, with their sign."""
    strength_errors: Floats

    def between(self, weights: Floats) -> tuple[Floats, Floats]:
        """A weighted sum of the first delays, and its standard error."""
        used = len(weights)
        variances = np.einsum("i,nij,j->n", weights, self.covariance[:, :used, :used], weights)
        return self.delays_ps[:, :used] @ weights, np.sqrt(np.maximum(variances, 0))


@one_blas_thread()
def find_echoes(traces: TraceSet, reference: TraceSet | None = None) -> Echoes:
    """Find the echoes of the interfaces in each trace. Further bounces between two interfaces are left out.

    Parameters
    ----------
    traces
        Of the sample.
    reference
        One trace of a mirror or the open beam. Without it the sample's first echo is the pulse, and a trace has no
        interface below one that follows too closely to be told from that pulse.

    Raises
    ------
    InputError
        If the reference, or without one the sample, holds no pulse.
    """
    step_ps = step_of(traces.delays_ps)
    pulse, peak, pulse_ps = _pulse(traces, reference.with_step(step_ps) if reference else None)
    size = fft.next_fast_len(2 * max(len(pulse), len(traces.delays_ps)), real=True)
    thz = fft.rfftfreq(size, step_ps)
    spectrum = fft.rfft(pulse, size) * np.exp(2j * np.pi * thz * peak * step_ps)
    power = np.abs(spectrum) ** 2
    power *= power > 1e-3 * power.max()
    width_ps = 2.5 * power.sum() / (power @ thz)  # gives both pulses the same mean frequency
    wanted = width_ps**3 / 4 * thz**2 * np.exp(-width_ps * thz)
    floor = _DEEPEST_NOTCH * np.abs(spectrum).max() * (wanted / wanted.max() + 1e-3)
    coarse = min(fft.next_fast_len(round(size * step_ps * _SAMPLES_PER_WIDTH / width_ps), real=True), size)
    times = np.arange(coarse) * (coarse_ps := step_ps * size / coarse)
    inverse = (wanted * spectrum.conj() / (np.abs(spectrum) ** 2 + floor**2) / coarse_ps)[: coarse // 2 + 1]
    window = fade(len(traces.delays_ps), 0.5 / step_ps, 1 / step_ps).astype(np.float32)
    times = times[times < traces.delays_ps[-1] - traces.delays_ps[0]]

    def deconvolved(values: Floats) -> Floats:
        spectra = fft.rfft(values * window, size)[:, : len(inverse)]
        return fft.irfft(spectra * inverse.astype(np.complex64), coarse)[:, : len(times)].astype(np.float32)

    errors = deconvolved(traces.errors)
    batches = (traces.values[start : start + _BATCH] for start in range(0, len(traces.values), _BATCH))
    fits = [_interfaces(deconvolved(batch), errors, times, width_ps, reference is None) for batch in batches]
    delays, *others = map(np.concatenate, zip(*fits, strict=True))
    return Echoes(delays + (traces.delays_ps[0] - pulse_ps + traces.late_ps)[:, None], *others)


def _pulse(traces: TraceSet, reference: TraceSet | None) -> tuple[Floats, float, float]:
    """The pulse, the sample at which it peaks, and the delay at which it was measured."""
    source = reference or traces
    mean, step_ps = source.values.mean(axis=0, dtype=float), step_of(source.delays_ps)
    (first,), (found,), _ = first_echoes(mean[None], step_ps)
    if not found:
        raise InputError(f"The {'reference' if reference else 'sample'} holds no pulse. Check its time window.")
    if reference:
        mean = mean * fade(len(mean), 0.5 / step_ps, 1 / step_ps)
    else:
        away = np.abs(np.arange(len(mean)) - first) * step_ps / _OWN_PULSE_PS
        envelope = np.abs(analytic(mean))
        if envelope[(away > 0.6) & (away < 1.5)].max(initial=0) > envelope[first] / 2:
            raise InputError(
                "The first echo overlaps another, so it cannot serve as the pulse. Give a mirror's scan as --reference."
            )
        mean = mean * np.sin(np.pi / 2 * np.clip(2 - 2 * away, 0, 1)) ** 2
    peak = float(peak_position(np.abs(analytic(mean))[None])[0])
    return mean, peak, source.delays_ps[0] + peak * step_ps + float(source.late_ps.mean())


def _interfaces(
    curves: Floats, errors: Floats, times: Floats, width_ps: float, own_pulse: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """The fields of `Echoes` for some deconvolved traces."""
    strongest = np.abs(curves).max(axis=1)
    noise = np.maximum(np.median(errors.std(axis=0)), 1.48 * np.median(np.abs(curves), axis=1))
    faintest = _FAINTEST_WITH_OWN_PULSE if own_pulse else _FAINTEST_INTERFACE
    least = np.maximum(faintest / 2 * strongest, _ABOVE_NOISE * noise)
    loud = times[(np.abs(curves) > least[:, None]).any(axis=0)]
    near = (loud.min(initial=np.inf) - width_ps < times) & (times < loud.max(initial=-np.inf) + width_ps)
    curves, errors, times = curves[:, near], errors[:, near], times[near].astype(np.float32)
    delays, strengths, strength_errors = np.full((3, len(curves), MOST_ECHOES), np.nan)
    covariance = np.zeros((len(curves), MOST_ECHOES, MOST_ECHOES))
    echoes: Floats = np.zeros((len(curves), 0, 3))
    rows, misfit = np.arange(len(curves)), curves
    for count in range(MOST_ECHOES + 1 if near.any() else 0):
        worst = np.abs(misfit).argmax(axis=1)
        heights = misfit[np.arange(len(rows)), worst]
        more = (np.abs(heights) > least[rows]) & (count < MOST_ECHOES)
        if count and not more.all():
            done, fit = rows[~more], echoes[~more]
            fit = np.take_along_axis(fit, fit[..., 1].argsort(axis=1)[..., None], axis=1)
            spread = _covariance(curves[done], errors, times, fit)
            doubts = np.sqrt(np.diagonal(spread, axis1=1, axis2=2)[:, :count])
            kept = _are_interfaces(fit, doubts, width_ps, faintest, 1.5 * _OWN_PULSE_PS * own_pulse)
            # Those that are kept move to the front.
            order, line = (~kept).argsort(axis=1, kind="stable"), np.arange(len(done))[:, None]
            blank = np.where(kept[line, order], 0, np.nan)
            strengths[done, :count], delays[done, :count] = fit[line, order, 0] + blank, fit[line, order, 1] + blank
            strength_errors[done, :count] = doubts[line, order] + blank
            covariance[done, :count, :count] = spread[line[..., None], count + order[..., None], count + order[:, None]]
        if not more.any():
            break
        rows = rows[more]
        echoes, misfit = _with_one_more(curves[rows], times, echoes[more], times[worst[more]], heights[more], width_ps)
    return delays, covariance, strengths, strength_errors


def _with_one_more(
    curves: Floats, times: Floats, echoes: Floats, delays: Floats, heights: Floats, width_ps: float
) -> tuple[Floats, Floats]:
    """Beside another echo, the misfit may peak on a side lobe. So the new one is also tried to either side."""
    apart = np.abs(echoes[..., 1] - delays[:, None])
    start = np.concatenate(
        [echoes, np.column_stack([heights, delays, np.full(len(curves), width_ps)])[:, None]], axis=1
    )
    start[:, :-1, 2] = np.where(apart < width_ps / 2, width_ps, echoes[..., 2])
    best, misfit = _refined(curves, times, start.copy(), width_ps)
    rows = np.flatnonzero((apart < width_ps / 2).any(axis=1))
    for side in (-1, 1) if rows.size else ():
        start[rows, -1, :2] = np.column_stack([-heights[rows], delays[rows] + side * width_ps / (2 * np.pi)])
        other, left = _refined(curves[rows], times, start[rows], width_ps)
        better = np.sum(left**2, axis=1) < np.sum(misfit[rows] ** 2, axis=1)
        best[rows[better]], misfit[rows[better]] = other[better], left[better]
    return best, misfit


def _model(times: Floats, echoes: Floats) -> tuple[Floats, Floats]:
    """The sum of echoes given as (strength, delay, s), and its derivatives: all strengths, all delays, all ln s."""
    strength, delay, width = echoes.astype(np.float32).transpose(2, 0, 1)[..., None]
    u = (times - delay) * (2 * np.pi / width)
    square = u * u
    inverse = 1 / (1 + square)
    cube = inverse * inverse * inverse
    shapes = (1 - 3 * square) * cube
    falls = -12 * strength * u * (square - 1) * cube * inverse
    return (strength * shapes).sum(axis=1), np.concatenate([shapes, falls * (2 * np.pi / width), falls * u], axis=1)


def _normal_matrix(slopes: Floats, damping: Floats | float) -> Floats:
    gram = (slopes @ slopes.swapaxes(1, 2)).astype(float)
    diagonal = np.diagonal(gram, axis1=1, axis2=2)
    return gram + (np.reshape(damping, (-1, 1)) * diagonal + 1e-20)[..., None] * np.eye(gram.shape[1])


def _refined(curves: Floats, times: Floats, echoes: Floats, width_ps: float) -> tuple[Floats, Floats]:
    """Levenberg-Marquardt for each curve. Returns the echoes and what they leave unexplained."""
    fitted, slopes = _model(times, echoes)
    misfit, damping = curves - fitted, np.full(len(curves), 1e-3)
    rows = np.arange(len(curves))
    for _ in range(_ROUNDS):
        steps = np.linalg.solve(_normal_matrix(slopes, damping[rows]), (slopes @ misfit[rows, :, None]).astype(float))
        strength, delay, width = steps.reshape(len(rows), 3, -1).swapaxes(0, 1)
        tried = echoes[rows] + np.stack([strength, delay.clip(-width_ps / 16, width_ps / 16), 0 * width], axis=2)
        tried[..., 2] = np.clip(tried[..., 2] * np.exp(width.clip(-0.3, 0.3)), *np.multiply(_WIDTHS, width_ps))
        fitted, new_slopes = _model(times, tried)
        left = curves[rows] - fitted
        before, after = (np.einsum("nt,nt->n", each, each) for each in (misfit[rows], left))
        better = after < before
        echoes[rows[better]], misfit[rows[better]], slopes[better] = tried[better], left[better], new_slopes[better]
        damping[rows] *= np.where(better, 0.3, 10)
        unsettled = np.abs(after - before) > 2e-3 * before
        if not unsettled.any():
            break
        rows, slopes = rows[unsettled], slopes[unsettled]
    return echoes, misfit


def _covariance(curves: Floats, errors: Floats, times: Floats, echoes: Floats) -> Floats:
    """From the traces' own errors, and from the misfit, which may as well have pulled each echo as stand beside it."""
    fitted, slopes = _model(times, echoes)
    pulls = np.linalg.solve(_normal_matrix(slopes, 1e-6), slopes)
    by_errors = pulls @ errors.T
    by_misfit = pulls * (curves - fitted)[:, None]
    alike = _SAMPLES_PER_WIDTH / 2  # samples over which a misfit keeps its size
    return by_errors @ by_errors.swapaxes(1, 2) / len(errors) + alike * by_misfit @ by_misfit.swapaxes(1, 2)


def _are_interfaces(
    echoes: Floats, strength_errors: Floats, width_ps: float, faintest: float, blind_ps: float
) -> Bools:
    """For echoes in the order of their delays. One within `blind_ps` of the first hides itself and all below it.

    So do two that are too close to tell apart, since the interfaces below them could not be counted.
    """
    strengths, delays, _ = echoes.transpose(2, 0, 1)
    sizes = np.abs(strengths)
    apart = np.abs(delays[:, :, None] - delays[:, None])
    beside = np.max(sizes[:, None] * (apart < width_ps / 2), axis=2)
    kept = sizes > np.maximum(faintest * sizes.max(axis=1, keepdims=True), _FAINTEST_BESIDE * beside)
    kept &= sizes > 2 * strength_errors
    interfaces = kept.copy()
    for late in range(2, kept.shape[1]):
        # One more round trip between an upper and a lower interface, after an earlier echo. The upper one is met from
        # below, which reverses its sign.
        for earlier, lower, upper in ((e, lo, up) for e in range(1, late) for lo in range(e + 1) for up in range(lo)):
            lag = delays[:, late] - delays[:, earlier] - delays[:, lower] + delays[:, upper]
            sign = strengths[:, late] * strengths[:, earlier] * strengths[:, lower] * strengths[:, upper]
            is_bounce = (np.abs(lag) < width_ps / 20) & (sign < 0) & (sizes[:, late] < 0.7 * sizes[:, earlier])
            interfaces[:, late] &= ~(is_bounce & kept[:, earlier] & interfaces[:, lower] & interfaces[:, upper])
    first = np.where(kept, delays, np.inf).min(axis=1, keepdims=True)
    hidden = kept & (delays > first) & (delays < first + blind_ps)
    hidden |= kept & np.any(np.tril(apart < _RESOLUTION * width_ps, -1) & kept[:, None], axis=2)
    return interfaces & ~np.logical_or.accumulate(hidden, axis=1)
