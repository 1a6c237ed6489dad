"""A cube whose traces are known without error, as a simulated sample's are."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.stored_traces import batches
from maskraster.recon.tds.cube import FieldCube, Slice, as_given
from maskraster.recon.tds.quantities import Quantity, Span, time_of_flight
from maskraster.recon.tds.traces import TraceSet


class KnownCube(FieldCube):
    """It stands in for the cube `like`.

    Parameters
    ----------
    traces
        (pixels, samples), aligned as those of `like` are.
    removed_ps, surface_ps
        For each pixel: the delay that the alignment took off, and when the first echo arrives.
    """

    def __init__(self, like: FieldCube, traces: Floats, removed_ps: Floats, surface_ps: Floats) -> None:
        super().__init__(like.measurements, like.delays_ps)
        self._traces, self._removed_ps, self._surface_ps = traces, removed_ps, surface_ps

    def traces(self, pixels: Ints) -> Floats:
        return self._traces[pixels]

    def removed_ps(self, pixels: Ints) -> Floats:
        return self._removed_ps[pixels]

    def image(self, quantity: Quantity) -> Slice:
        return self._exactly(self._values(quantity))

    def surface(self) -> Slice:
        return self._exactly(self._surface_ps)

    def arrival(self, gate_ps: Span) -> Slice:
        return self._exactly(self._values(time_of_flight(self.delays_ps, gate_ps)) + self._removed_ps)

    @cached_property
    def observed(self) -> TraceSet:
        return TraceSet(self._traces, self.delays_ps, self._removed_ps, np.zeros_like(self._traces[:1]))

    def fitted(self, values: Floats, stds: Floats) -> Slice:
        return self._exactly(values)

    def telling_readings(self) -> Iterator[Measurements]:
        return iter(())

    def _values(self, quantity: Quantity) -> Floats:
        return np.concatenate([quantity.of(batch) for batch in batches(self._traces)])

    def _exactly(self, values: Floats) -> Slice:
        return Slice(as_given(values.astype(float).reshape(self.shape), len(self.measurements)), self.measurements)
