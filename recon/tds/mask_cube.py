"""The cube behind traces taken through a mask: a few waveforms, each with a map that a grey solver finds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskraster.recon.arrays import Bools, Floats, InputError, Ints
from maskraster.recon.diagnosis import diagnosed_alike
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.solvers import AUTO, solver_named
from maskraster.recon.tds.anchor import anchored
from maskraster.recon.tds.components import RIG_COMPONENTS, Components, decompose, drift_curves
from maskraster.recon.tds.cube import ERROR_DRAWS, NO_PULSE, FieldCube, Slice, with_image
from maskraster.recon.tds.quantities import Quantity, echo_gate, samples_in, strength_of
from maskraster.recon.tds.smooth import fit_smooth, shows_more
from maskraster.recon.tds.strength import too_weak
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import TraceSet, analytic, step_of, without_baseline
from maskraster.recon.threads import one_blas_thread

_MOST_SHAPES = 16
_MOST_SHAPES_LIVE = 5
_SOLVED_WITH_CARE = 3
"""The weaker components get the quick solve of a live preview."""
_ODDS_OF_NONE = (200.0, 1.0)
"""For gain and delay. An evenly lit cover is common, and a beam's profile is plain to see; no surface is flat."""
_ERRORS_TRACED = 6
_ABOVE_ERROR = 2.0
"""Standard deviations by which a pixel's signal must stand above its own error to have a delay or a phase."""
_HIDDEN_BY = (
    Finding(
        "gain noise",
        "This view shows no contrast above the rig's gain noise. Through a mask, a change of a pixel's whole trace "
        "looks like a change of gain. Lay a thin plastic sheet over the sample, whose echo then tells the gain, "
        "or scan in raster mode.",
    ),
    Finding(
        "jitter",
        "This view shows no contrast above the rig's jitter. Through a mask, a pixel's delay looks like jitter of the "
        "whole trace. Take more readings, or scan in raster mode.",
    ),
)


@dataclass(eq=False, repr=False)
class MaskCube(FieldCube):
    """trace[pixel] = mean + maps[pixel] @ waveforms. See `components` for how jitter and gain are kept out of it."""

    negative: bool = False
    """For a plate whose open and closed cells are swapped."""

    @one_blas_thread()
    def __post_init__(self) -> None:
        super().__post_init__()
        measurements, delays_ps = self.measurements, self.delays_ps
        sensing, step_ps = measurements.sensing, step_of(delays_ps)
        openings = sensing.uniform
        traces = without_baseline(measurements.values.astype(float))
        if not traces.any():
            raise InputError("Every trace is flat. Check that the laser and the emitter's bias are on.")
        parts, self._solved, self._ranked = _solve(self, traces)
        images = np.array([solved.image for solved in self._solved])
        maps = images.reshape(len(images), -1).T * (-1 if self.negative else 1)

        (first,), (self._has_pulse,), _ = first_echoes(parts.mean[None], step_ps)
        self._surface_gate_ps = echo_gate(np.abs(analytic(parts.mean)), delays_ps, int(first))
        parts = anchored(parts, maps, samples_in(delays_ps, self._surface_gate_ps))
        self._readings = [replace(measurements, values=values) for values in parts.readings.T]
        self._waveforms = np.vstack([parts.waveforms, parts.mean]).astype(np.float32)
        self._maps = np.column_stack([maps, np.ones(len(maps))]).astype(np.float32)
        self._stds = np.array([_std(solved).ravel() for solved in self._solved], np.float32)
        self._stds[:RIG_COMPONENTS] = np.hypot(
            self._stds[:RIG_COMPONENTS], np.sqrt(maps**2 @ parts.coupling_error**2).T
        )

        unexplained = (parts.readings.T - sensing.forward(images))[:RIG_COMPONENTS] / np.maximum(openings, 1)
        self.gains: Floats = 1 + unexplained[0]
        self.jitter_ps: Floats = unexplained[1] * step_ps
        """Each trace's gain and delay, as far as the sample does not explain them."""

    def traces(self, pixels: Ints) -> Floats:
        return self._maps[pixels] @ self._waveforms

    @one_blas_thread()
    def image(self, quantity: Quantity) -> Slice:
        """Its uncertainty is how far the quantity moves when each map moves by its own."""
        parts = quantity.linear(self._waveforms)
        pixels = self._maps @ parts
        values = quantity.value(pixels).astype(float)
        stds, moves = self._stds, np.zeros(self._stds.shape)
        for index in np.argsort(-np.linalg.norm(parts[:-1], axis=1) * stds.mean(axis=1))[:_ERRORS_TRACED]:
            moves[index] = (quantity.value(pixels + stds[index, :, None] * parts[index]) - values) ** 2
        timed = ~self._too_weak(parts, pixels) if quantity.is_timing else np.ones(len(values), bool)
        main = self._main_component(quantity, parts, values, timed)
        image, std = np.where(timed, values, np.nan), np.sqrt(moves.sum(axis=0))
        reconstruction = with_image(self._solved[main], image.reshape(self.shape), std.reshape(self.shape))
        findings = reconstruction.findings if self._has_pulse else (NO_PULSE,)
        if self._has_pulse and timed.any():
            from_rig = moves[:RIG_COMPONENTS, timed].mean(axis=1)
            if from_rig.max() > max(np.var(values[timed]), reconstruction.error_rms**2 / 3):
                findings = (_HIDDEN_BY[from_rig.argmax()],)
        reconstruction = replace(reconstruction, probability=None, findings=findings)
        return Slice(reconstruction, self._readings[main])

    def surface(self) -> Slice:
        return self.arrival(self._surface_gate_ps)

    @cached_property
    def observed(self) -> TraceSet:
        pixels, random = self.observed_pixels, np.random.default_rng(0)
        moves = self._stds[:, random.choice(pixels, ERROR_DRAWS)].T * random.standard_normal(
            (ERROR_DRAWS, len(self._stds))
        )
        errors = (moves @ self._waveforms[:-1]).astype(np.float32)
        return TraceSet(self.traces(pixels), self.delays_ps, self.removed_ps(pixels), errors)

    def fitted(self, values: Floats, stds: Floats) -> Slice:
        main = int(np.argmax(self._maps[:, :-1].std(axis=0) * np.linalg.norm(self._waveforms[:-1], axis=1)))
        solved = with_image(self._solved[main], values.reshape(self.shape), stds.reshape(self.shape))
        faults = tuple(each for each in solved.findings if each.correctable or solved.misplacement)
        return Slice(replace(solved, probability=None, text=None, findings=faults), self._readings[main])

    def telling_readings(self) -> Iterator[Measurements]:
        return (replace(self._readings[0], values=values) for values in self._ranked[: RIG_COMPONENTS + 1])

    def readings_at(self, thz: float) -> Measurements:
        """Each trace's contrast at one frequency, without the rig's gain and jitter. A delay raises its phase."""
        spectra = self._waveforms[RIG_COMPONENTS:-1] @ np.exp(2j * np.pi * thz * (self.delays_ps - self.delays_ps[0]))
        amounts = np.reshape([each.values for each in self._readings[RIG_COMPONENTS:]], (-1, len(self.measurements)))
        return replace(self._readings[0], values=spectra @ amounts)

    def _too_weak(self, parts: np.ndarray, pixels: np.ndarray) -> Bools:
        """Where a pixel holds no signal, the errors of the maps still leave it some of every waveform."""
        at_peak = np.abs(parts[:-1, np.abs(pixels).argmax(axis=1)])
        return too_weak(strength_of(pixels), _ABOVE_ERROR * np.linalg.norm(self._stds * at_peak, axis=0))

    def _main_component(self, quantity: Quantity, parts: np.ndarray, values: Floats, timed: Bools) -> int:
        """The one whose map the picture would miss most."""
        some = np.flatnonzero(timed | ~timed.any())[:: timed.sum() // 100 + 1]
        maps = self._maps[some]
        losses = [
            np.std(quantity.value(maps @ parts - maps[:, index, None] * parts[index]) - values[some])
            for index in range(len(self._solved))
        ]
        return int(np.argmax(losses))


def _solve(cube: MaskCube, traces: Floats) -> tuple[Components, list[Reconstruction], Floats]:
    """The components, each one's map, and their readings from the strongest down."""
    measurements, method, live = cube.measurements, cube.method, cube.live
    openings = measurements.sensing.uniform
    drifts = drift_curves(len(traces), measurements.times_s, measurements.segments)
    parts = decompose(traces, openings, drifts, _MOST_SHAPES_LIVE if live else _MOST_SHAPES)
    solved: dict[int, Reconstruction] = {}
    change, values = np.zeros(parts.coupling.shape), parts.readings.T.copy()
    for index in range(RIG_COMPONENTS):
        readings = replace(measurements, values=values[index])
        smooth, coupling = fit_smooth(readings, parts.readings[:, RIG_COMPONENTS:], drifts, _ODDS_OF_NONE[index])
        if not shows_more(readings, smooth):
            solved[index], change[RIG_COMPONENTS:, index] = smooth, coupling
    # A map that is solved in full holds whatever the regression left in it, so its coupling is beyond doubt.
    is_smooth = np.array([index in solved for index in range(RIG_COMPONENTS)])
    parts = replace(parts.recoupled(change), coupling_error=parts.coupling_error * is_smooth)
    if 0 in solved:  # the gain is then the rig's, and it has scaled the shapes too
        excess = (parts.readings[:, 0] - measurements.sensing.forward(solved[0].image)) / np.maximum(openings, 1)
        values[RIG_COMPONENTS:] /= 1 + excess.clip(-0.2, 0.2)
    strengths = values.std(axis=1) * np.linalg.norm(parts.waveforms, axis=1)
    strongest: Reconstruction | None = None
    for rank, index in enumerate(int(index) for index in np.argsort(-strengths) if index not in solved):
        # Only the strongest component can have two levels.
        chosen = AUTO.name if rank and solver_named(method).two_level else method
        readings = replace(measurements, values=values[index])
        readings = diagnosed_alike(readings, strongest) if strongest else readings
        quick = live or rank >= _SOLVED_WITH_CARE
        solved[index] = reconstruct(readings, chosen, live=quick, memory=cube.memory and cube.memory.components[index])
        strongest = strongest or solved[index]
    # A fault of the scan spoils every view, whichever component it rests on.
    faults = (
        tuple(each for each in strongest.findings if each.correctable or strongest.misplacement) if strongest else ()
    )
    maps = [solved[index] for index in range(len(values))]
    return parts, [replace(each, findings=faults or each.findings) for each in maps], values[np.argsort(-strengths)]


def _std(solved: Reconstruction) -> Floats:
    return np.full(solved.image.shape, solved.error_rms) if solved.std is None else solved.std
