"""A trace for every pixel, however it was measured."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preview import Memory
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.tds.quantities import Quantity, Span, strong_band, telling_gate, time_of_flight
from maskraster.recon.tds.traces import check_traces

_SURVEYED_PIXELS = 256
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


@dataclass(eq=False, repr=False)
class FieldCube(ABC):
    """`measurements` holds one trace a reading, on the time axis `delays_ps`. The rest is as for `reconstruct`."""

    measurements: Measurements
    delays_ps: Floats
    method: str = "auto"
    live: bool = False
    memory: Memory | None = None

    def __post_init__(self) -> None:
        check_traces(self.measurements.values, self.delays_ps, self.measurements.sensing.pixels)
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
    def automatic_gate_ps(self) -> Span:
        return telling_gate(self._survey, self.delays_ps)

    @cached_property
    def automatic_band_thz(self) -> Span:
        return strong_band(self.typical, self.delays_ps)

    @cached_property
    def _survey(self) -> Floats:
        pixels = np.random.default_rng(0).permutation(self.shape[0] * self.shape[1])
        return self.traces(pixels[:_SURVEYED_PIXELS])
