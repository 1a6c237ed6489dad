"""The cube behind traces taken through a mask: a few waveforms, each with a map that a grey solver finds."""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.tds.components import decompose
from maskraster.recon.tds.cube import FieldCube, Slice
from maskraster.recon.tds.quantities import Quantity, echo_gate
from maskraster.recon.tds.surface import first_echoes
from maskraster.recon.tds.traces import analytic, step_of, without_baseline

_MOST_SHAPES = 16
_MOST_SHAPES_LIVE = 5
_SOLVED_WITH_CARE = 4
"""The weaker components get the quick solve of a live preview."""
_GREY_METHODS = ("auto", "bayes", "learned", "tv", "direct")
"""Any other method expects two levels, which only the pattern has."""
_ERRORS_TRACED = 6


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
        sensing = measurements.sensing
        openings = sensing.forward(np.ones(self.shape))
        traces = without_baseline(traces.astype(float))
        if not traces.any():
            raise InputError("Every trace is flat. Check that the laser and the emitter's bias are on.")
        parts = decompose(traces, openings, _MOST_SHAPES_LIVE if live else _MOST_SHAPES)
        self._readings = [replace(measurements, values=values) for values in parts.readings.T]
        self._solved = []
        # Without shapes the sample has one echo, and its pattern is in the gain.
        pattern = 2 if len(self._readings) > 2 else 0
        for index, readings in enumerate(self._readings):
            chosen = method if method in _GREY_METHODS or index == pattern else "auto"
            self._solved.append(reconstruct(readings, chosen, live=live or index >= _SOLVED_WITH_CARE))
        maps = np.array([solved.image for solved in self._solved])

        unexplained = (parts.readings - sensing.forward(maps).T) @ parts.coupling / np.maximum(openings, 1)[:, None]
        self.gains: Floats = 1 + unexplained[:, 0]
        self.jitter_ps: Floats = unexplained[:, 1] * step_of(delays_ps)
        """Each trace's gain and delay, as far as the sample does not explain them."""

        self._waveforms = np.vstack([parts.waveforms, parts.mean]).astype(np.float32)
        self._maps = np.ones((sensing.pixels, len(self._waveforms)), np.float32)
        self._maps[:, :-1] = maps.reshape(len(maps), -1).T * (-1 if negative else 1)

    def traces(self, pixels: Ints) -> Floats:
        return self._maps[pixels] @ self._waveforms

    def image(self, quantity: Quantity) -> Slice:
        """Its uncertainty is how far the quantity moves when each map moves by its own."""
        parts = quantity.linear(self._waveforms)
        pixels = self._maps @ parts
        values = quantity.value(pixels).astype(float)
        sizes = np.linalg.norm(parts[:-1], axis=1)
        errors = np.array([solved.error_rms for solved in self._solved])
        variance, expected = np.zeros(len(values)), 0.0
        for index in np.argsort(-sizes * errors)[:_ERRORS_TRACED]:
            solved = self._solved[index]
            std = np.full(len(values), solved.error_rms) if solved.std is None else solved.std.ravel()
            moves = (quantity.value(pixels + std[:, None].astype(np.float32) * parts[index]) - values) ** 2
            variance += moves
            expected += moves.sum() * solved.error_rms**2 / (np.mean(std**2) or 1) / len(values)
        main = self._main_component(quantity, parts, values)
        error = float(np.sqrt(expected))
        reconstruction = replace(
            self._solved[main],
            image=values.reshape(self.shape),
            std=np.sqrt(variance).reshape(self.shape),
            probability=None,
            error_rms=error,
            psnr_db=float(20 * np.log10(np.ptp(values) / error)) if error and np.ptp(values) else 0.0,
        )
        return Slice(reconstruction, self._readings[main])

    def surface(self) -> Slice:
        first = int(first_echoes(self.typical[None], step_of(self.delays_ps))[0][0])
        return self.arrival(echo_gate(np.abs(analytic(self.typical)), self.delays_ps, first))

    def _main_component(self, quantity: Quantity, parts: np.ndarray, values: Floats) -> int:
        """The one whose map the picture would miss most."""
        some = slice(None, None, len(values) // 100 + 1)
        maps = self._maps[some]
        losses = [
            np.std(quantity.value(maps @ parts - maps[:, index, None] * parts[index]) - values[some])
            for index in range(len(self._solved))
        ]
        return int(np.argmax(losses))
