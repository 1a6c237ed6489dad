"""A trace for every pixel, however it was measured."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preview import Memory
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.solvers import MEASURED
from maskraster.recon.tds.quantities import Quantity, Span, strong_band, strongest_echo_ps, telling_gate, time_of_flight
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import TraceSet, check_cube_size, check_traces, step_of

_SURVEYED_PIXELS = 256
ERROR_DRAWS = 48
NO_PULSE = Finding("no-signal", "The traces hold no pulse. Check the beam, and that the time window includes it.")


class Slice(NamedTuple):
    """One picture out of a cube. A pixel too weak to have the delay or phase that it shows is NaN."""

    reconstruction: Reconstruction
    measurements: Measurements
    """The numbers, one a reading, that the picture rests on most. Drift, noise and rejections refer to them."""


def with_image(solved: Reconstruction, image: Floats, std: Floats | None) -> Reconstruction:
    """Give a reconstruction another image, and the error figures that go with it.

    Parameters
    ----------
    solved
        It supplies everything else.
    image
        NaN where a pixel has no value. Such a pixel has no uncertainty and no part in the figures either.
    std
        Each pixel's standard deviation.
    """
    assert std is not None
    known = np.isfinite(image)
    error = float(np.sqrt(np.mean(std[known] ** 2))) if known.any() else 0.0
    psnr_db = float(20 * np.log10(max(float(np.ptp(image[known])) / error, 1))) if error else 0.0
    return replace(solved, image=image, std=np.where(known, std, np.nan), error_rms=error, psnr_db=psnr_db)


def as_given(image: Floats, readings: int) -> Reconstruction:
    """An image that no solver made, and that has no error yet."""
    none = np.zeros(readings)
    return Reconstruction(image, MEASURED.name, np.zeros(image.shape), 0, 0, 0, 0, False, none, none > 0)


@dataclass(eq=False, repr=False)
class FieldCube(ABC):
    """`measurements` holds one trace a reading, on the time axis `delays_ps`. The rest is as for `reconstruct`."""

    measurements: Measurements
    delays_ps: Floats
    method: str = "auto"
    live: bool = False
    memory: Memory | None = None

    def __post_init__(self) -> None:
        self.is_sketch = False
        check_traces(self.measurements.values, self.delays_ps)
        if not (sensing := self.measurements.sensing).is_spot:
            check_cube_size(max(sensing.pixels, sensing.count), len(self.delays_ps))
            self.measurements = replace(self.measurements, values=np.asarray(self.measurements.values))
        self.shape = self.measurements.sensing.shape
        self.window_ps: Span = (float(self.delays_ps[0]), float(self.delays_ps[-1]))

    @abstractmethod
    def traces(self, pixels: Ints) -> Floats:
        """Of the pixels at these flat indices."""

    @abstractmethod
    def image(self, quantity: Quantity) -> Slice: ...

    @abstractmethod
    def surface(self) -> Slice:
        """When the first echo arrives, in ps."""

    @abstractmethod
    def telling_readings(self) -> Iterator[Measurements]:
        """Numbers, one a trace, in which a fault of the scan would show. The most telling come first."""

    @property
    @abstractmethod
    def observed(self) -> TraceSet:
        """The traces to which a model is fitted, one by one."""

    @property
    def observed_pixels(self) -> Ints:
        """The pixel of each `observed` trace."""
        return np.arange(self.shape[0] * self.shape[1])

    @abstractmethod
    def fitted(self, values: Floats, stds: Floats) -> Slice:
        """The picture of one fitted number for each `observed` trace. NaN is for a trace that has none."""

    def of_pixels(self, pixels: Ints) -> TraceSet:
        return replace(self.observed, values=self.traces(pixels), late_ps=self.removed_ps(pixels))

    def mean_of(self, pixels: Ints) -> TraceSet:
        """One trace. The errors of reconstructed pixels are alike in their neighbours, so they do not average out."""
        each = self.of_pixels(pixels)
        return replace(each, values=each.values.mean(axis=0, keepdims=True), late_ps=each.late_ps.mean(keepdims=True))

    def sketching(self) -> Self:
        """The same cube, whose pictures skip whatever is slow. Only their images are to be relied on."""
        sketch = copy(self)
        sketch.is_sketch = True
        return sketch

    def removed_ps(self, pixels: Ints) -> Floats:
        """The delay that was taken off these pixels' traces."""
        return np.zeros(pixels.shape)

    def arrival(self, gate_ps: Span) -> Slice:
        """When the gate's strongest echo arrives, in ps."""
        return self.image(time_of_flight(self.delays_ps, gate_ps))

    @cached_property
    def typical(self) -> Floats:
        """The mean trace."""
        return self._survey.mean(axis=0)

    @cached_property
    def has_pulse(self) -> bool:
        return bool(first_echoes(self._survey, step_of(self.delays_ps))[1].any())

    @cached_property
    def surface_ps(self) -> float:
        """When the envelope of the mean trace's first echo peaks."""
        (first,), _, _ = first_echoes(self.typical[None], step_of(self.delays_ps))
        return strongest_echo_ps(
            self.typical, self.delays_ps, (self.delays_ps[first] - 0.3, self.delays_ps[first] + 0.3)
        )

    @cached_property
    def automatic_gate_ps(self) -> Span:
        if len(self._survey) == 1:  # there is nothing for an echo to differ from
            return self.window_ps
        return telling_gate(self._survey, self.delays_ps)

    @cached_property
    def automatic_band_thz(self) -> Span:
        return strong_band(self.typical, self.delays_ps)

    @cached_property
    def _survey(self) -> Floats:
        pixels = np.random.default_rng(0).permutation(self.shape[0] * self.shape[1])
        return self.traces(pixels[:_SURVEYED_PIXELS])
