"""The cube behind traces taken through a mask: a few waveforms, each with a map that a grey solver finds."""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.tds.anchor import anchored
from maskraster.recon.tds.components import RIG_COMPONENTS, decompose
from maskraster.recon.tds.cube import FieldCube, Slice
from maskraster.recon.tds.quantities import Quantity, echo_gate, samples_in
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import analytic, step_of, without_baseline

_MOST_SHAPES = 16
_MOST_SHAPES_LIVE = 5
_SOLVED_WITH_CARE = 4
"""The weaker components get the quick solve of a live preview."""
_GREY_METHODS = ("auto", "bayes", "learned", "tv", "direct")
"""Any other method expects two levels, which only the pattern has."""
_ERRORS_TRACED = 6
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


class MaskCube(FieldCube):
    """trace[pixel] = mean + maps[pixel] @ waveforms. See `components` for how jitter and gain are kept out of it."""

    def __init__(
        self,
        measurements: Measurements,
        traces: Floats,
        delays_ps: Floats,
        method: str = "auto",
        *,
        live: bool = False,
        negative: bool = False,
    ) -> None:
        """`negative` is for a plate whose open and closed cells are swapped."""
        super().__init__(measurements, traces, delays_ps)
        sensing, step_ps = measurements.sensing, step_of(delays_ps)
        openings = sensing.forward(np.ones(self.shape))
        traces = without_baseline(traces.astype(float))
        if not traces.any():
            raise InputError("Every trace is flat. Check that the laser and the emitter's bias are on.")
        parts = decompose(traces, openings, _MOST_SHAPES_LIVE if live else _MOST_SHAPES)
        self._readings = [replace(measurements, values=values) for values in parts.readings.T]
        self._solved = [self._solve(index, method, live) for index in range(len(self._readings))]
        images = np.array([solved.image for solved in self._solved])
        maps = images.reshape(len(images), -1).T * (-1 if negative else 1)

        first = int(first_echoes(parts.mean[None], step_ps)[0][0])
        self._surface_gate_ps = echo_gate(np.abs(analytic(parts.mean)), delays_ps, first)
        coupling = anchored(parts, maps, samples_in(delays_ps, self._surface_gate_ps))
        waveforms = parts.waveforms + (coupling - parts.coupling) @ parts.waveforms[:RIG_COMPONENTS]
        self._waveforms = np.vstack([waveforms, parts.mean]).astype(np.float32)
        self._maps = np.column_stack([maps, np.ones(len(maps))]).astype(np.float32)

        explained = sensing.forward(images).T
        explained[:, RIG_COMPONENTS:] = parts.readings[:, RIG_COMPONENTS:]
        unexplained = (parts.readings @ parts.coupling - explained @ coupling) / np.maximum(openings, 1)[:, None]
        self.gains: Floats = 1 + unexplained[:, 0]
        self.jitter_ps: Floats = unexplained[:, 1] * step_ps
        """Each trace's gain and delay, as far as the sample does not explain them."""
        self._reading_gain = float(np.sqrt(max(np.mean(openings * (1 - openings / sensing.pixels)), 1)))

    def traces(self, pixels: Ints) -> Floats:
        return self._maps[pixels] @ self._waveforms

    def image(self, quantity: Quantity) -> Slice:
        """Its uncertainty is how far the quantity moves when each map moves by its own."""
        parts = quantity.linear(self._waveforms)
        pixels = self._maps @ parts
        values = quantity.value(pixels).astype(float)
        stds = np.array([self._map_std(index) for index in range(len(self._solved))], np.float32)
        moves = np.zeros(stds.shape)
        for index in np.argsort(-np.linalg.norm(parts[:-1], axis=1) * stds.mean(axis=1))[:_ERRORS_TRACED]:
            moves[index] = (quantity.value(pixels + stds[index, :, None] * parts[index]) - values) ** 2
        main, error = self._main_component(quantity, parts, values), float(np.sqrt(moves.sum(axis=0).mean()))
        from_rig = moves[:RIG_COMPONENTS].mean(axis=1)
        hidden = from_rig.max() > max(np.var(values), error**2 / 3)
        reconstruction = replace(
            self._solved[main],
            image=values.reshape(self.shape),
            std=np.sqrt(moves.sum(axis=0)).reshape(self.shape),
            probability=None,
            error_rms=error,
            psnr_db=float(20 * np.log10(max(np.ptp(values) / error, 1))) if error else 0.0,
            findings=(_HIDDEN_BY[from_rig.argmax()],) if hidden else self._solved[main].findings,
        )
        return Slice(reconstruction, self._readings[main])

    def surface(self) -> Slice:
        return self.arrival(self._surface_gate_ps)

    def _solve(self, index: int, method: str, live: bool) -> Reconstruction:
        # Without shapes the sample has one echo, and its pattern is in the gain.
        pattern = RIG_COMPONENTS if len(self._readings) > RIG_COMPONENTS else 0
        if index != pattern and (method not in _GREY_METHODS or index < RIG_COMPONENTS):
            method = "auto"  # which also leaves a map flat where its readings are all jitter
        return reconstruct(self._readings[index], method, live=live or index >= _SOLVED_WITH_CARE)

    def _map_std(self, index: int) -> Floats:
        """A map of gain or delay that came out flat may still hide a few smooth features under the rig's noise."""
        solved = self._solved[index]
        if index < RIG_COMPONENTS and not np.ptp(solved.image):
            features = len(self._solved) + 2
            hidden = solved.noise_std / self._reading_gain * np.sqrt(features / len(self._readings[index]))
            return np.full(solved.image.size, hidden)
        return np.full(solved.image.size, solved.error_rms) if solved.std is None else solved.std.ravel()

    def _main_component(self, quantity: Quantity, parts: np.ndarray, values: Floats) -> int:
        """The one whose map the picture would miss most."""
        some = slice(None, None, len(values) // 100 + 1)
        maps = self._maps[some]
        losses = [
            np.std(quantity.value(maps @ parts - maps[:, index, None] * parts[index]) - values[some])
            for index in range(len(self._solved))
        ]
        return int(np.argmax(losses))
