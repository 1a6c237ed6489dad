"""A Dicke radiometer looking through the bench, and the two ways that instruments smooth its output."""

import math
from itertools import pairwise

import numpy as np
from scipy.special import comb, factorial, gammainc

from maskraster.simulators.bench import Bench
from maskraster.simulators.optics import Response

_SINE_DEMODULATION = 1.11
_PAUSE_S = 60.0
_MEMORY = 22.0
"""Time constants after which four RC stages keep under a millionth of their past."""
_STAGES = np.arange(4)
_ORDERS = _STAGES[:, None] + _STAGES
_NOISE_SHARES = comb(_ORDERS, _STAGES) / 2.0 ** (_ORDERS + 1)
_LAGS = np.maximum(_STAGES[:, None] - _STAGES, 0)
_CARRY = np.tril(1 / factorial(_LAGS))


class Wander:
    """A drift of about 1 (rms) in each decade. Sines of equal strength, eight to a decade, add up to a 1/f spectrum."""

    def __init__(self, random: np.random.Generator) -> None:
        self._rates = 2 * np.pi / (20 * 10 ** ((np.arange(24) + random.random(24)) / 8))
        self._phases = random.uniform(0, 2 * np.pi, 24)

    def __call__(self, time_s: float) -> float:
        return float(np.sin(self._rates * time_s + self._phases).sum()) / 2


class Receiver:
    """Volts that are proportional to the aperture's mean temperature less the reference load's."""

    def __init__(self, bench: Bench, full_scale_v: float) -> None:
        self._bench, self._flaws, self._spec = bench, bench.flaws, bench.simulation.radiometer
        spec = self._spec
        widest_k = max(abs(kelvin - spec.reference_k) for kelvin in (spec.dark_k, spec.bright_k, spec.room_k))
        gain = spec.volts_per_kelvin or 0.7 * full_scale_v / max(widest_k, 1.0)
        self._volts_per_kelvin = gain * bench.geometry.polarity
        self._noise_v = gain * _SINE_DEMODULATION * 2 * spec.system_k / math.sqrt(spec.bandwidth_hz)
        """Of a mean over one second."""
        self._noise, self._mishaps = bench.rng("noise"), bench.rng("mishaps")
        self._wander, self._level = Wander(bench.rng("drift")), 1.0
        self._stages = np.zeros((4, 2))
        self._read_at_s: float | None = None
        self._look()
        bench.on_new_sample.append(self._look)

    def truth(self) -> np.ndarray:
        """The image whose masked sums are the readings, at the gain that the receiver settles to."""
        optics = self._bench.optics
        contrast, offset = optics.pixels(self._contrast_k()), self._spec.room_k - self._spec.reference_k
        return (
            self._volts_per_kelvin * (contrast + offset / optics.open_share) / (1 if optics.raster else contrast.size)
        )

    def empty_filter(self) -> None:
        if self._read_at_s is not None:
            self._stages[:], self._read_at_s = 0.0, self._bench.clock.time

    def interrupt(self) -> None:
        if self._read_at_s is not None:
            self._level = 1 + self._flaws.interruption_step * self._mishaps.standard_normal()

    def filtered(self, time_constant_s: float, poles: int) -> tuple[float, float]:
        """In-phase and quadrature output of a chain of RC stages, brought exactly up to the present."""
        now, last = self._bench.clock.time, self._read_at_s
        span = _MEMORY if last is None else min((now - last) / time_constant_s, _MEMORY)
        self._note_reading(time_constant_s)
        if span > 1e-6:
            ages, volts = self._history(span * time_constant_s, time_constant_s / 3)
            steps = gammainc(_STAGES[:, None] + 1, ages / time_constant_s)
            spread = np.linalg.cholesky(_NOISE_SHARES * gammainc(_ORDERS + 1, 2 * span))
            self._stages = (math.exp(-span) * _CARRY * span**_LAGS) @ self._stages
            self._stages += self._noise_v / math.sqrt(time_constant_s) * spread @ self._noise.standard_normal((4, 2))
            self._stages += (steps[:, :-1] - steps[:, 1:]) @ np.column_stack([volts.real, volts.imag])
        x, y = self._stages[poles - 1].tolist()
        return x + self._spike(self._noise_v * math.sqrt(_NOISE_SHARES[poles - 1, poles - 1] / time_constant_s)), y

    def averaged(self, duration_s: float) -> float:
        """The mean over the time just past, as an integrating voltmeter takes it."""
        return self._mean(duration_s).real

    def averaged_pair(self, duration_s: float) -> complex:
        """The same of X + iY, as a network analyser takes it."""
        return self._mean(duration_s) + 1j * self._noise_v / math.sqrt(duration_s) * self._noise.standard_normal()

    def _mean(self, duration_s: float) -> complex:
        """With the noise of X alone."""
        self._note_reading(duration_s)
        ages, volts = self._history(duration_s, duration_s / 4)
        noise_v = self._noise_v / math.sqrt(duration_s)
        mean = complex(-np.diff(ages) @ volts) / duration_s
        return mean + noise_v * self._noise.standard_normal() + self._spike(noise_v)

    def _look(self) -> None:
        """Done ahead of any query: for a large plate it could outlast a driver's patience."""
        self._response: Response = self._bench.optics.response(self._contrast_k())

    def _note_reading(self, memory_s: float) -> None:
        now = self._bench.clock.time
        if self._read_at_s is not None and now - self._read_at_s > _PAUSE_S + _MEMORY * memory_s:
            self.interrupt()
        self._read_at_s = now

    def _history(self, duration_s: float, longest_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Falling ages that cut the recent past into parts, and the noiseless signal during each part."""
        bench = self._bench
        end_s = bench.clock.time - self._flaws.detector_delay_s
        cuts = bench.moments(end_s - duration_s, end_s, longest_s)
        seen = np.array([self._response(*bench.position((begin + end) / 2)) for begin, end in pairwise(cuts)])
        return np.maximum(end_s - np.array(cuts), 0), self._volts(seen, end_s) * self._gain(end_s)

    def _volts(self, responses: np.ndarray, time_s: float) -> np.ndarray:
        return (responses + self._spec.room_k - self._spec.reference_k) * self._volts_per_kelvin

    def _contrast_k(self) -> np.ndarray:
        """The scene above room temperature, which is what closed cells and the beam's spill see."""
        spec, optics, load_k = self._spec, self._bench.optics, self._bench.load_k
        kelvin = spec.dark_k + optics.scene * (spec.bright_k - spec.dark_k) if load_k is None else load_k
        return (kelvin - spec.room_k) * optics.beam(1.0 if optics.raster else spec.beam_edge)

    def _gain(self, time_s: float) -> float:
        flaws = self._flaws
        wander = flaws.gain_drift * self._wander(time_s)
        return self._level * (1 + wander + flaws.warm_up * math.exp(-max(time_s, 0) / flaws.warm_up_s))

    def _spike(self, noise_v: float) -> float:
        if self._mishaps.random() >= self._flaws.spike_share:
            return 0.0
        return noise_v * self._flaws.spike_size * self._mishaps.uniform(0.5, 1.5) * self._mishaps.choice((-1, 1))
