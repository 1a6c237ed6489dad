"""A delay line that sweeps without pause, and the sliding average of its sweeps."""

import math
from itertools import pairwise

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.tds.across_gap import DiffractedSample
from maskraster.simulators.tds.sample import STEP_PS, LayeredSample
from maskraster.simulators.tds.truth import mirror_swing

_SWEEP_S_PER_PS = 0.044 / 50
_FASTEST_SWEEP_S = 1 / 60


class Spectrometer:
    """An average holds whatever the mask showed during its sweeps, the one under way at a restart included."""

    def __init__(self, bench: Bench, through: bool = False) -> None:
        """`through` sets it up in transmission."""
        self._through = through
        self._bench, self._clock, self._setup = bench, bench.clock, bench.simulation.tds
        self._rng = bench.rng("traces")
        self._look()
        bench.on_new_sample.append(self._look)
        self.power_on()

    def power_on(self) -> None:
        self.begin_ps, self.range_ps, self.averages = 850.0, 100.0, 1
        self.running = False
        self._started_s = self._restarted_s = self._clock.time

    @property
    def sweep_s(self) -> float:
        return max(self.range_ps * _SWEEP_S_PER_PS, _FASTEST_SWEEP_S)

    @property
    def delays_ps(self) -> np.ndarray:
        return self.begin_ps + STEP_PS * np.arange(round(self.range_ps / STEP_PS))

    @property
    def averaged(self) -> int:
        """How many sweeps the average holds."""
        done = self._sweeps(self._clock.time) - self._sweeps(self._restarted_s)
        return min(done, self.averages) if self.running else 0

    def start(self) -> None:
        """Also what follows a change of the window."""
        self.running = True
        self._started_s = self._restarted_s = self._clock.time

    def restart_average(self) -> None:
        self._restarted_s = self._clock.time

    def sweep_ends_s(self, ahead: int = 1) -> float:
        """When the sweep under way ends, or a later one. 0 is the last that did."""
        return self._started_s + (self._sweeps(self._clock.time) + ahead) * self.sweep_s

    def average(self, dark_s: tuple[float, float], overload_s: tuple[float, float]) -> np.ndarray:
        """The spans are when the laser was last off, and the amplifier last overloaded."""
        setup, sweeps, end_s = self._setup, max(self.averaged, 1), self.sweep_ends_s(0)
        start_s = max(end_s - sweeps * self.sweep_s, 0.0)
        sample, beam = self._sample, self._beam
        gain, late_fs = 1.0, 0.0
        if not self._bench.simulation.ideal:
            gain += setup.gain_noise * self._rng.standard_normal()
            late_fs = setup.jitter_fs * self._rng.standard_normal() + setup.drift_fs_per_hour * end_s / 3600
        gain *= 1 - _overlap(dark_s, start_s, end_s)
        field = gain * sample.trace(sample.spectrum(beam * self._lit(start_s, end_s)), self.delays_ps, late_fs / 1000)
        field += setup.peak_na * setup.noise / math.sqrt(sweeps) * self._rng.standard_normal(len(field))
        if _overlap(overload_s, start_s, end_s):
            field = np.clip(field * (20 * setup.peak_na / (np.abs(field).max() or 1)), -setup.peak_na, setup.peak_na)
        return field

    def truth(self) -> np.ndarray:
        """The pattern's reflectance in units of a mirror pixel's peak to peak. A gate shows it, up to a factor."""
        return self._sample.reflectance * self._beam.mean() * mirror_swing(self._setup, self.delays_ps)

    def _sweeps(self, time_s: float) -> int:
        return math.floor((time_s - self._started_s) / self.sweep_s + 1e-6)

    def _look(self) -> None:
        """At the sample now on the bench. `_beam` is each pixel's share of the light."""
        optics = self._bench.optics
        scene, profile = optics.pixels(optics.scene), optics.pixels(optics.beam(self._setup.beam_edge))
        self._beam = np.ones(scene.shape) if optics.raster else profile / profile.sum()
        kind = bool(np.allclose(scene, 1)), self._through
        gap_mm = self._bench.gap_mm
        self._sample = DiffractedSample(self._bench, *kind) if gap_mm else LayeredSample(self._setup, scene, *kind)

    def _lit(self, start_s: float, end_s: float) -> np.ndarray:
        """Each pixel's mean transmission over this span."""
        bench = self._bench
        if bench.at_rest_since() <= start_s or end_s <= start_s:
            lit = bench.transmission(end_s)
        else:
            cuts = bench.moments(start_s, end_s, self.sweep_s)
            lit = np.average([bench.transmission((begin + end) / 2) for begin, end in pairwise(cuts)], 0, np.diff(cuts))
        return 1 - lit if bench.geometry.polarity < 0 and not bench.optics.raster else lit


def _overlap(span_s: tuple[float, float], start_s: float, end_s: float) -> float:
    """The share of start to end that lies in the span."""
    shared_s = min(span_s[1], end_s) - max(span_s[0], start_s)
    return shared_s / (end_s - start_s) if shared_s > 0 else 0.0
