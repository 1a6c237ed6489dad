"""Refocusing a time-domain cube, frequency by frequency."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.tds.cube import FieldCube, Slice, with_image
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.quantities import Quantity, echo_gate, strength_of
from maskraster.recon.tds.strength import too_weak
from maskraster.recon.tds.traces import LIGHT_UM_PER_PS, TraceSet, analytic, step_of
from maskraster.recon.threads import in_parallel
from maskraster.recon.waves.across_gap import Survey, can_be_surveyed
from maskraster.recon.waves.field import Focus, Waves
from maskraster.recon.waves.refocus import refocused, sharpest

_ROOM = 256
"""Samples after each trace, so that what arrives outside the window does not come back in at its other end."""
_JUDGED = (0.5, 0.3, 0.4, 0.6, 0.7, 0.8)
"""The gap is judged at the frequencies that have these shares of the contrast's power below them."""


class Spectra:
    """Of every pixel's trace.

    Parameters
    ----------
    traces
        (rows, cols, samples).
    steps_mm
        From pixel to pixel, across and down.
    """

    def __init__(self, traces: Floats, delays_ps: Floats, steps_mm: tuple[float, float]) -> None:
        self._samples, self._steps_mm = traces.shape[-1], steps_mm
        self._size = fft.next_fast_len(self._samples + _ROOM, real=True)
        traces = traces.astype(np.float32) - np.median(traces[..., ::8], axis=-1, keepdims=True).astype(np.float32)
        # In a Fourier transform a delay lowers the phase, so the images are its conjugate.
        self._images = fft.rfft(traces, self._size).conj().transpose(2, 0, 1)
        self._thz = fft.rfftfreq(self._size, step_of(delays_ps))

    def focus(self, through_mask: MaskCube | None = None) -> tuple[Focus, float]:
        """The gap, of either sign, and the depth of focus.

        Parameters
        ----------
        through_mask
            Where the traces are this cube's. Its prior has sharpened them at the plate, so its readings decide.
        """
        powers = self._images[1:].var(axis=(1, 2))
        below = np.cumsum(np.maximum(powers - np.median(powers), 0))
        chosen = 1 + np.searchsorted(below, np.multiply(_JUDGED, below[-1]))
        waves = [self._waves(index) for index in chosen]
        if not through_mask:
            found, depth_mm = sharpest(list(self._images[chosen]), waves), waves[0].depth_of_focus_mm
            # All tiles may agree on a gap that is off by a part of this depth, so their scatter does not show that.
            return replace(found, error_mm=float(np.hypot(found.error_mm, depth_mm / 2))), depth_mm
        readings, unknown = (
            through_mask.readings_at(self._thz[chosen[0]]),
            Focus(0.0, waves[0].widest_gap_mm(through_mask.shape)),
        )
        best = Survey.of(readings, waves[0], searches=True).focus if can_be_surveyed(readings) else None
        return Focus(best.sense * best.gap_mm, best.error_mm) if best else unknown, waves[0].depth_of_focus_mm

    def traces_at(self, gap_mm: float) -> Floats:
        """(pixels, samples), at the sample. A pulse along the axis keeps its delay. The spectra are used up."""

        def move(index: int) -> None:
            self._images[index] = refocused(self._images[index], self._waves(index), gap_mm).conj()

        in_parallel(move, range(1, len(self._thz)))
        return fft.irfft(self._images.transpose(1, 2, 0), self._size)[..., : self._samples].reshape(-1, self._samples)

    def _waves(self, index: int) -> Waves:
        across_mm, down_mm = self._steps_mm
        return Waves(across_mm, LIGHT_UM_PER_PS / 1000 / float(self._thz[index]), aspect=down_mm / across_mm)


def one_for_each_pixel(measurements: Measurements) -> Measurements:
    """Of a raster scan, row by row: each pixel's last reading, or else the nearest one."""
    sensing = measurements.sensing
    last = np.full(sensing.shape, -1)
    last.flat[sensing.place_labels()] = np.arange(sensing.count)
    nearest = ndimage.distance_transform_edt(last < 0, return_distances=False, return_indices=True)
    everywhere = SpotSensing.settled(sensing.shape, np.argwhere(np.ones(sensing.shape)))
    return replace(measurements.take(last[tuple(nearest)].ravel()), sensing=everywhere)


class RefocusedCube(FieldCube):
    """A cube through a mask, with other traces. A gap keeps the size of their errors and spreads them evenly."""

    def __init__(self, at_plate: FieldCube, traces: Floats) -> None:
        super().__init__(at_plate.measurements, at_plate.delays_ps, at_plate.method, at_plate.live)
        self._at_plate, self._traces = at_plate, traces

    def traces(self, pixels: Ints) -> Floats:
        return self._traces[pixels]

    def image(self, quantity: Quantity) -> Slice:
        (solved, readings), parts = self._at_plate.image(quantity), quantity.linear(self._traces)
        values = quantity.value(parts).astype(float)
        if quantity.is_timing:
            errors = np.abs(quantity.linear(self.observed.errors)).max(axis=1)
            values[too_weak(strength_of(parts), 2 * float(np.sqrt(np.mean(errors**2))))] = np.nan
        return Slice(with_image(solved, values.reshape(self.shape), np.full(self.shape, solved.error_rms)), readings)

    def surface(self) -> Slice:
        first = int(np.abs(self.delays_ps - self.surface_ps).argmin())
        return self.arrival(echo_gate(np.abs(analytic(self.typical)), self.delays_ps, first))

    @cached_property
    def observed(self) -> TraceSet:
        return replace(self._at_plate.observed, values=self._traces)

    def fitted(self, values: Floats, stds: Floats) -> Slice:
        return self._at_plate.fitted(values, stds)

    def telling_readings(self) -> Iterator[Measurements]:
        return self._at_plate.telling_readings()
