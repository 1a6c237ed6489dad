"""The cube of a raster scan: the measured traces, each moved so that the surface's echo comes at the same time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maskraster.recon.arrays import Bools, Floats, InputError, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.solvers import MEASURED, solver_named
from maskraster.recon.stored_traces import batches
from maskraster.recon.tds.cube import ERROR_DRAWS, NO_PULSE, FieldCube, Slice, as_given, with_image
from maskraster.recon.tds.levelling import levelled, without_offset
from maskraster.recon.tds.noise import noise_like, scatter, spread
from maskraster.recon.tds.quantities import Quantity, Span, gated_field, strength_of, time_of_flight
from maskraster.recon.tds.strength import too_weak
from maskraster.recon.tds.surface import SurfaceEchoes
from maskraster.recon.tds.traces import TraceSet, shifted, step_of
from maskraster.recon.threads import one_blas_thread

_TRIED = 256
"""Traces to which noise is added once more, to see how far it moves a quantity."""
_FEWEST_TO_SOLVE = 16
"""In fewer traces a solver cannot tell the sample from drift."""
_ABOVE_NOISE = 1.5
"""Times the most that noise alone reaches in those trials."""


class RasterCube(FieldCube):
    """A quantity is taken from each measured trace.

    With the method `auto`, a visited pixel shows its measured value and the solver only fills in the others.
    A method chosen by name makes the whole image.
    """

    @one_blas_thread()
    def __post_init__(self) -> None:
        from scipy.spatial import KDTree

        super().__post_init__()
        measurements, traces, delays_ps = self.measurements, self.measurements.values, self.delays_ps
        self._step_ps = step_ps = step_of(delays_ps)
        self._aligned, arrivals, self._surface_strengths, late = levelled(traces, step_ps, self.live)
        self._echoed = self._surface_strengths > 0
        self._tried = np.resize(np.random.default_rng(0).permutation(len(traces)), _TRIED)
        self._noise = noise_like(without_offset(traces[np.unique(self._tried)]), _TRIED)
        self._surface_ps, self._removed_ps = delays_ps[0] + arrivals * step_ps, late * step_ps
        self._pixels = measurements.sensing.place_labels()
        self._nearest = KDTree(measurements.sensing.positions).query(np.argwhere(np.ones(self.shape)))[1]

    def traces(self, pixels: Ints) -> Floats:
        """A pixel that was not visited has the trace of the nearest one that was."""
        return self._aligned[self._nearest[pixels]]

    def removed_ps(self, pixels: Ints) -> Floats:
        return self._removed_ps[self._nearest[pixels]]

    @one_blas_thread()
    def image(self, quantity: Quantity) -> Slice:
        if quantity.is_timing:
            values, strengths = self._timed(quantity)
            # Noise also moves the surface's echo, on which the traces are aligned.
            moves = quantity.of(shifted(self._noisier, -self._surface_moves[0])) - values[self._tried]
            return self._solve(values, self._inverse_to(strengths, moves), strengths > 0)
        values = self._values(quantity)
        moves = quantity.of(self._noisier) - values[self._tried]
        # Noise adds its own strength to that of a pixel with little signal.
        floor = float(np.median(quantity.of(self._noise)))
        excess = values - np.sqrt(np.maximum(values**2 - floor**2, 0))
        stds = np.sqrt(spread(moves) ** 2 + excess**2 + (self._gain_noise * values) ** 2)
        return self._solve(values, stds, np.ones(len(values), bool))

    def surface(self) -> Slice:
        stds = self._inverse_to(self._surface_strengths, self._surface_moves[0] * self._step_ps)
        return self._solve(self._surface_ps, np.hypot(stds, self._jitter_ps), self._echoed)

    @one_blas_thread()
    def arrival(self, gate_ps: Span) -> Slice:
        """The gate follows the surface; the time does not."""
        quantity = time_of_flight(self.delays_ps, gate_ps)
        values, strengths = self._timed(quantity)
        stds = self._inverse_to(strengths, quantity.of(self._noisier) - values[self._tried])
        return self._solve(values + self._removed_ps, np.hypot(stds, self._jitter_ps), strengths > 0)

    @cached_property
    def observed(self) -> TraceSet:
        traces, errors = self._aligned.as_array(), self._noise[:ERROR_DRAWS]
        return TraceSet(traces, self.delays_ps, self._removed_ps, errors, self._gain_noise, self._jitter_ps)

    @property
    def observed_pixels(self) -> Ints:
        return self._pixels

    def fitted(self, values: Floats, stds: Floats) -> Slice:
        usable = np.isfinite(values)
        return self._solve(np.where(usable, values, np.median(values[usable])), np.where(usable, stds, 0), usable)

    def of_pixels(self, pixels: Ints) -> TraceSet:
        """Many stay in their store."""
        traces = self._aligned.take(self._nearest[pixels]).held_if_few()
        return replace(self.observed, values=traces, late_ps=self.removed_ps(pixels))

    def mean_of(self, pixels: Ints) -> TraceSet:
        mean = super().mean_of(pixels)
        return replace(mean, errors=mean.errors / np.sqrt(len(np.unique(self._nearest[pixels])), dtype=np.float32))

    def telling_readings(self) -> Iterator[Measurements]:
        yield replace(self.measurements, values=self._values(gated_field(self.delays_ps, self.automatic_gate_ps)))
        yield replace(self.measurements, values=self._surface_ps).take(np.flatnonzero(self._echoed))

    def _values(self, quantity: Quantity) -> Floats:
        return np.concatenate([quantity.of(batch) for batch in batches(self._aligned)]).astype(float)

    @cached_property
    def _noisier(self) -> Floats:
        return self._aligned[self._tried] + self._noise

    @cached_property
    def _surface_moves(self) -> tuple[Floats, Floats]:
        """How the added noise changes the surface's echo: its arrival in samples, and its strength as a share."""
        before, after = (SurfaceEchoes(each, self._step_ps) for each in (self._aligned[self._tried], self._noisier))
        later, strengths = after.arrivals - before.arrivals, before.strengths
        return later - np.median(later), (after.strengths - strengths) / np.where(strengths > 0, strengths, np.inf)

    @cached_property
    def _jitter_ps(self) -> float:
        return self._of_the_rig(self._surface_ps[self._echoed], self._surface_moves[0] * self._step_ps)

    @cached_property
    def _gain_noise(self) -> float:
        return self._of_the_rig(np.log(self._surface_strengths[self._echoed]), self._surface_moves[1])

    def _of_the_rig(self, values: Floats, moves: Floats) -> float:
        """The scatter of a property of the surface's echo, less the part that the detector's noise explains."""
        whole = scatter(values, self._pixels[self._echoed], self.shape)
        return float(np.sqrt(max(whole**2 - spread(moves[self._echoed[self._tried]]) ** 2, 0)))

    def _timed(self, quantity: Quantity) -> tuple[Floats, Floats]:
        """Each trace's value, and the strength of the signal that it rests on: 0 where that is too weak."""
        linear = map(quantity.linear, batches(self._aligned))
        values, strengths = np.hstack([(quantity.value(parts), strength_of(parts)) for parts in linear]).astype(float)
        weak = too_weak(strengths, _ABOVE_NOISE * np.abs(quantity.linear(self._noise)).max())
        return values, np.where(self._echoed & ~weak, strengths, 0)

    def _inverse_to(self, strengths: Floats, moves: Floats) -> Floats:
        """A delay or a phase errs in inverse proportion to its signal. `moves` are the errors of the tried traces."""
        tried = strengths[self._tried]
        return spread((moves * tried)[tried > 0]) / np.where(strengths > 0, strengths, np.inf)

    def _solve(self, values: Floats, stds: Floats, usable: Bools) -> Slice:
        if not usable.any():
            raise InputError("No trace holds a pulse to time. Check that the time window and the gate include it.")
        used, readings = np.flatnonzero(usable), replace(self.measurements, values=values)
        visits = np.bincount(self._pixels[used], minlength=len(self._nearest))
        blank = (visits == 0) & ~usable[self._nearest]
        has_gaps = bool(np.any((visits == 0) & ~blank))
        memory, self.memory = self.memory, None  # it serves the first view, which the next preview shows again
        if self.is_sketch or (len(used) < _FEWEST_TO_SOLVE and not has_gaps):
            solved = as_given(values[self._nearest].reshape(self.shape), len(used))
        else:
            solved = reconstruct(readings.take(used), self.method, live=self.live, memory=memory)
        # Without revisits a solver takes some of the noise for detail, whereas the traces show all of it.
        least_std = stds[self._nearest] / np.sqrt(np.maximum(visits, 1))
        assert solved.std is not None
        solved = replace(solved, std=np.maximum(solved.std, least_std.reshape(self.shape)))
        drift, rejected = np.zeros(len(values)), ~usable
        if (solver_named(self.method).chooses or solved.method == MEASURED.name) and readings.sensing.is_settled:
            solved = self._as_measured(solved, self._pixels[used], values[used], stds[used], has_gaps)
        else:
            drift[used], rejected[used] = solved.drift, solved.rejected
        solved = with_image(solved, np.where(blank.reshape(self.shape), np.nan, solved.image), solved.std)
        return Slice(replace(solved, drift=drift, rejected=rejected), readings)

    def _as_measured(
        self, solved: Reconstruction, pixels: Ints, values: Floats, stds: Floats, has_gaps: bool
    ) -> Reconstruction:
        """With the mean of its readings in each visited pixel."""
        assert solved.std is not None
        visited, index, visits = np.unique(pixels, return_inverse=True, return_counts=True)
        image, std = solved.image.copy(), solved.std.copy()
        image.flat[visited] = np.bincount(index, values) / visits
        # The traces tell their own noise, and any drift stays in the measured values.
        noise = np.bincount(index, stds**2) / visits**2
        causes = {name: share * solved.error_rms**2 for name, share in solved.error_shares.items()}
        causes |= {"noise": noise.sum() / image.size, "drift": float(solved.drift.var())}
        std.flat[visited] = np.sqrt(noise + causes["drift"] + causes.get("placement", 0))
        # A solver finds no signal in an even sample, whose measured values are a result all the same.
        findings = tuple(finding for finding in solved.findings if finding.correctable)
        noise_std = float(np.median(stds))
        return replace(
            solved,
            image=image,
            std=std,
            error_shares={name: float(cause / (sum(causes.values()) or 1)) for name, cause in causes.items()},
            method=MEASURED.name + f", gaps by {solved.method}" * (has_gaps and solved.method != MEASURED.name),
            noise_std=noise_std,
            snr_db=float(10 * np.log10(max(float(np.var(values)) / (noise_std**2 or np.inf) - 1, 1e-3))),
            probability=None,
            findings=findings if self._echoed.any() else (NO_PULSE,),
        )
