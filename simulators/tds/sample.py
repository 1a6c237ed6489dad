"""The pulse that a layered, warped sample sends back, or lets through, in humid air."""

from functools import cache

import numpy as np
from scipy import fft

from maskraster.config.tds import Layer, TdsBench

LIGHT_UM_PER_PS = 299.792458
STEP_PS = 0.05
ARRIVAL_PS = 865.0
"""Where the delay line finds the echo of the sample's top."""
_SPAN_SAMPLES = 8192
_LEAD_SAMPLES = 1024
"""The waveform is worked out over 410 ps, in which the water lines ring out, from 51 ps before the echo."""
_TOP_THZ = 7.0
_PEAK_THZ = 0.55
_HEIGHT_STEP_PS = 0.01
_LINE_WIDTH_THZ = 0.003
_WATER_LINES = {
    0.380: 0.07, 0.448: 0.08, 0.557: 3.9, 0.621: 0.05, 0.752: 2.6, 0.916: 0.2, 0.970: 0.25, 0.988: 1.9, 1.097: 12.0,
    1.113: 3.6, 1.163: 13.0, 1.208: 4.2, 1.229: 3.8, 1.411: 11.0, 1.602: 6.0, 1.670: 35.0, 1.717: 33.0,
}  # fmt: skip
"""Frequency in THz: rough absorption of power per metre of room air, at the line's centre."""


class LayeredSample:
    """E(f) = pulse · water · Σ weight · exp(2πi f · 2 height / c) · (cover + through · r + bounce · r²).

    Points are pooled by height, so a trace costs one pass over the lit points and one short FFT.
    """

    def __init__(self, bench: TdsBench, scene: np.ndarray, mirror: bool = False, through: bool = False) -> None:
        """`scene` runs from 0 to 1. With `through` the set-up is in transmission, where a mirror is the open beam."""
        low, high = (1.0, 1.0) if mirror else bench.reflectance
        self.height_um = _warp(scene.shape) * (0 if mirror or through else bench.height_um)
        self.reflectance = low + (high - low) * scene
        lead_ps = 2 * self.height_um.ravel() / LIGHT_UM_PER_PS
        level, self._upper_share = np.divmod((lead_ps - lead_ps.min()) / _HEIGHT_STEP_PS, 1)
        self._level = level.astype(int)

        frequencies = fft.rfftfreq(_SPAN_SAMPLES, STEP_PS)
        self._thz = frequencies[frequencies < _TOP_THZ]
        levels_ps = lead_ps.min() + _HEIGHT_STEP_PS * np.arange(self._level.max() + 2)
        self._level_phases = np.exp(2j * np.pi * np.outer(levels_ps, self._thz))
        source = bench.peak_na * _pulse(self._thz) * _water(self._thz, bench.water_path_m)
        self._echoes = source * (_passage if through else _stack)(() if mirror else bench.layers, self._thz)

    def spectrum(self, weights: np.ndarray) -> np.ndarray:
        """`weights` is each scene point's share of the beam: they add up to 1 with no mask in the way."""
        lit = np.flatnonzero(weights)
        level, upper, levels = self._level[lit], self._upper_share[lit], len(self._level_phases)
        strengths = weights.ravel()[lit] * self.reflectance.ravel()[lit] ** np.arange(3)[:, None]
        pooled = [
            np.bincount(level, strength * (1 - upper), levels) + np.bincount(level + 1, strength * upper, levels)
            for strength in strengths
        ]
        used = np.flatnonzero(pooled[0])
        return (np.array(pooled)[:, used] @ self._level_phases[used] * self._echoes).sum(axis=0)

    def trace(self, spectrum: np.ndarray, delays_ps: np.ndarray, late_ps: float = 0.0) -> np.ndarray:
        """The field at these delays, `STEP_PS` apart, for a pulse that comes `late_ps` after its time."""
        first, rest = divmod((delays_ps[0] - ARRIVAL_PS - late_ps) / STEP_PS + _LEAD_SAMPLES, 1)
        shift_ps = (_LEAD_SAMPLES - rest) * STEP_PS
        waveform = fft.irfft(spectrum * np.exp(-2j * np.pi * self._thz * shift_ps), _SPAN_SAMPLES)
        samples = int(first) + np.arange(len(delays_ps))
        return np.where((samples >= 0) & (samples < _SPAN_SAMPLES), waveform.take(samples, mode="clip"), 0.0)

    def cube(self, delays_ps: np.ndarray) -> np.ndarray:
        """Each scene point's trace under the whole beam, as (rows, columns, time)."""
        return self.traces(np.arange(self.height_um.size), delays_ps).reshape(*self.reflectance.shape, -1)

    def traces(self, points: np.ndarray, delays_ps: np.ndarray, height_um: float | None = None) -> np.ndarray:
        """Of the scene points with these flat indices. `height_um` levels the surface."""
        heights_um = self.height_um.flat[points] if height_um is None else np.full(len(points), height_um)
        levels, upper = np.divmod(2 * heights_um / LIGHT_UM_PER_PS / _HEIGHT_STEP_PS, 1)
        powers = self.reflectance.flat[points][:, None] ** np.arange(3)

        @cache
        def echoes(level: float) -> np.ndarray:
            return np.array([self.trace(each, delays_ps, -level * _HEIGHT_STEP_PS) for each in self._echoes])

        traces = np.empty((len(levels), len(delays_ps)))
        for level in np.unique(levels):
            on, share = levels == level, upper[levels == level, None]
            traces[on] = ((1 - share) * powers[on]) @ echoes(level) + (share * powers[on]) @ echoes(level + 1)
        return traces


def _warp(shape: tuple[int, ...]) -> np.ndarray:
    """A tilt and an off-centre bulge, from -1/2 to 1/2."""
    down, across = np.meshgrid(np.linspace(0, 1, shape[0]), np.linspace(0, 1, shape[1]), indexing="ij")
    height = 0.5 * across - 0.2 * down + np.exp(-((down - 0.35) ** 2 + (across - 0.6) ** 2) / 0.12)
    return (height - height.min()) / (np.ptp(height) or 1) - 0.5


def _pulse(thz: np.ndarray) -> np.ndarray:
    """A single cycle of about 1 ps whose peak is 1."""
    spectrum = thz * np.exp(-thz / _PEAK_THZ - 2j)
    return spectrum / np.abs(fft.irfft(spectrum, _SPAN_SAMPLES)).max()


def _water(thz: np.ndarray, path_m: float) -> np.ndarray:
    """Lorentz oscillators with their phase, so that the ringing follows the pulse."""
    centres, depths = np.array(list(_WATER_LINES.items())).T[:, :, None]
    damping = 2j * _LINE_WIDTH_THZ * thz
    return np.exp(-path_m / 2 * (depths * damping / (centres**2 - thz**2 + damping)).sum(axis=0))


def _stack(layers: tuple[Layer, ...], thz: np.ndarray) -> np.ndarray:
    """The echoes of the interfaces, of the pattern, and of a second bounce between pattern and the layer's top."""
    cover = np.zeros(len(thz), complex)
    through, bounce, above = np.ones_like(cover), cover, 1.0
    for layer in layers:
        fresnel = (above - layer.index) / (above + layer.index)
        round_trip_ps = 2 * layer.index * layer.thickness_um / LIGHT_UM_PER_PS
        loss = layer.absorption_per_cm_thz * layer.thickness_um * 1e-4
        round_trip = np.exp(-(2j * np.pi * round_trip_ps + loss) * thz)
        cover = cover + through * fresnel
        through = through * (1 - fresnel**2) * round_trip
        bounce, above = -fresnel * round_trip, layer.index
    return np.array([cover, -through, through * bounce])


def _passage(layers: tuple[Layer, ...], thz: np.ndarray) -> np.ndarray:
    """As `_stack`, for a free-standing stack in transmission with all its echoes. The pattern only dims the beam."""
    electric = magnetic = np.ones(len(thz), complex)
    for layer in reversed(layers):
        index = layer.index - 1j * layer.absorption_per_cm_thz * 1e-4 * LIGHT_UM_PER_PS / (4 * np.pi)
        turn = 2 * np.pi * thz * index * layer.thickness_um / LIGHT_UM_PER_PS
        electric, magnetic = (
            np.cos(turn) * electric + 1j * np.sin(turn) * magnetic / index,
            1j * np.sin(turn) * electric * index + np.cos(turn) * magnetic,
        )
    air_ps = sum(layer.thickness_um for layer in layers) / LIGHT_UM_PER_PS
    return np.outer((0, 1, 0), 2 / (electric + magnetic) * np.exp(2j * np.pi * thz * air_ps))
