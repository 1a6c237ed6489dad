"""The cube of a raster scan: the measured traces, each moved so that the surface's echo comes at the same time."""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.sensing import SpotSensing
from maskraster.recon.tds.cube import FieldCube, Slice
from maskraster.recon.tds.quantities import Quantity, Span, time_of_flight
from maskraster.recon.tds.surface import surface_delays
from maskraster.recon.tds.traces import BATCH, shifted, step_of, without_baseline
from maskraster.recon.threads import one_blas_thread


class RasterCube(FieldCube):
    """A quantity is taken from each measured trace, and the solver then fills in the pixels not yet visited."""

    @one_blas_thread()
    def __init__(
        self, measurements: Measurements, traces: Floats, delays_ps: Floats, method: str = "auto", *, live: bool = False
    ) -> None:
        from scipy.spatial import KDTree

        super().__init__(measurements, traces, delays_ps)
        assert isinstance(measurements.sensing, SpotSensing)
        self._measurements, self._method, self._live = measurements, method, live
        self._batches = [slice(start, start + BATCH) for start in range(0, len(traces), BATCH)]
        self._aligned = without_baseline(traces.astype(np.float32, copy=False))
        step_ps = step_of(delays_ps)
        arrivals, self._echoed = surface_delays(self._aligned, step_ps)
        late = arrivals - np.median(arrivals)
        for batch in self._batches:
            self._aligned[batch] = shifted(self._aligned[batch], -late[batch])
        self._surface_ps, self._removed_ps = delays_ps[0] + arrivals * step_ps, late * step_ps
        self._nearest = KDTree(measurements.sensing.positions).query(np.argwhere(np.ones(self.shape)))[1]

    def traces(self, pixels: Ints) -> Floats:
        """A pixel that was not visited has the trace of the nearest one that was."""
        return self._aligned[self._nearest[pixels]]

    def removed_ps(self, pixels: Ints) -> Floats:
        return self._removed_ps[self._nearest[pixels]]

    def image(self, quantity: Quantity) -> Slice:
        return self._solve(self._values(quantity), np.arange(len(self._aligned)))

    def surface(self) -> Slice:
        return self._solve_echoes(self._surface_ps)

    def arrival(self, gate_ps: Span) -> Slice:
        """The gate follows the surface; the time does not."""
        return self._solve_echoes(self._values(time_of_flight(self.delays_ps, gate_ps)) + self._removed_ps)

    def _values(self, quantity: Quantity) -> Floats:
        return np.concatenate([quantity.of(self._aligned[batch]) for batch in self._batches]).astype(float)

    def _solve_echoes(self, times_ps: Floats) -> Slice:
        if not self._echoed.any():
            raise InputError("No trace holds a pulse to time. Check that the time window includes it.")
        return self._solve(times_ps, np.flatnonzero(self._echoed))

    def _solve(self, values: Floats, used: Ints) -> Slice:
        readings = replace(self._measurements, values=values)
        solved = reconstruct(readings.take(used), self._method, live=self._live)
        drift, rejected = np.zeros(len(values)), np.ones(len(values), bool)
        drift[used], rejected[used] = solved.drift, solved.rejected
        return Slice(replace(solved, drift=drift, rejected=rejected), readings)
