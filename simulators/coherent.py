"""A coherent source and a receiver that gives X + iY, with a gap between the sample and the plate or the spot."""

import cmath
import math
from functools import cache

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.diffraction import Diffraction
from maskraster.simulators.optics import FINE, Response
from maskraster.simulators.receiver import Receiver, Wander


class CoherentReceiver(Receiver):
    """Volts that are proportional to the field's mean over the open cells."""

    def __init__(self, bench: Bench, full_scale_v: float) -> None:
        self._waves, self._phase_wander = bench.simulation.waves, Wander(bench.rng("phase drift"))
        super().__init__(bench, full_scale_v)
        self._open_beam_v = 0.7 * full_scale_v * bench.geometry.polarity
        self._noise_v = 0.7 * full_scale_v * 10 ** (-self._waves.snr_db / 20) / math.sqrt(2)

    def truth(self) -> np.ndarray:
        """The field at the sample. A longer path raises its phase, whatever the receiver's sense and zero."""
        optics = self._bench.optics
        field = optics.pixels(self._sample())
        return abs(self._open_beam_v) * field / (1 if optics.raster else field.size)

    def _sample(self) -> np.ndarray:
        optics, (darkest, brightest) = self._bench.optics, self._waves.transmission
        field = (darkest + (brightest - darkest) * optics.scene) * np.exp(1j * self._waves.delay_rad * optics.scene)
        return field * optics.beam(1.0 if optics.raster else self._spec.beam_edge)

    def _look(self) -> None:
        bench, optics = self._bench, self._bench.optics
        assert bench.wavelength_mm
        gap = Diffraction(optics.scene.shape, bench.pitch_mm / FINE, optics.raster or not self._waves.aperture)
        field = gap.carried(self._sample(), gap.factors(bench.wavelength_mm, bench.gap_mm))
        real, imaginary = optics.response(field.real), optics.response(field.imag)
        echo = self._standing_wave(optics.pixels(field))
        self._response = lambda row, col: real(row, col) + 1j * imaginary(row, col) + echo(round(row), round(col))

    def _standing_wave(self, field: np.ndarray) -> Response:
        """Closed cells send the wave back to the sample, whose face returns a part of it to the open ones."""
        bench, optics = self._bench, self._bench.optics
        if optics.raster or bench.simulation.ideal or not self._waves.standing_wave:
            return lambda *_: 0
        assert bench.wavelength_mm
        gap = Diffraction(optics.shape, bench.pitch_mm, margin=0.5)
        there_and_back = gap.factors(bench.wavelength_mm, 2 * bench.gap_mm)
        share = -self._waves.standing_wave * cmath.exp(4j * math.pi * bench.gap_mm / bench.wavelength_mm)

        @cache
        def echo(row: float, col: float) -> complex:
            cells = optics.transmission(row, col)
            return share * complex(np.mean(cells * gap.carried((1 - cells) * field, there_and_back)))

        return echo

    def _volts(self, responses: np.ndarray, time_s: float) -> np.ndarray:
        waves = self._waves
        drift = 0 if self._bench.simulation.ideal else waves.phase_drift_rad * self._phase_wander(time_s)
        sensed = responses if waves.y_sense > 0 else responses.conj()
        return sensed * self._open_beam_v * cmath.exp(1j * (math.radians(waves.phase_deg) + drift))
