"""How fast a rig can be driven: the wait after a move, and the speed of a sweep."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from maskraster.app.datasets.footprints import detector_response, motion_profile
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.stage import StageInfo
from maskraster.recon.arrays import Floats
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.motion_profile import MotionProfile

_EXCHANGES_MARGIN = 1.5
_SHORTEST_CELL_S = 0.01


@dataclass(frozen=True)
class Timing:
    rig: Rig
    recipe: Recipe
    pitch_mm: float
    stage: StageInfo
    detector: DetectorInfo

    @property
    def full_rest_s(self) -> float:
        """From the end of a move until the detector has forgotten it."""
        return self.rig.stage_settling_s + self.detector.settling_s

    @cached_property
    def rest_s(self) -> float:
        """From the end of a move to its reading."""
        if self.recipe.settling == "full" or not self.detector.poles:
            return self.full_rest_s
        return max(self.response.shortest_rest_s(self.step, self.full_rest_s), self.rig.stage_settling_s)

    @property
    def why_not_sweep(self) -> str | None:
        if self.stage.report_interval_s is None:
            return "The stage reports no position on the move"
        if self.detector.gives_traces:
            return "A trace must be averaged under one mask"
        return None

    @property
    def sweeps(self) -> bool:
        return self.recipe.motion == "continuous" and not self.why_not_sweep

    @cached_property
    def sweep(self) -> MotionProfile:
        """A reading for each cell. Without a speed in the recipe, each is just independent of the last."""
        exchanges_s = _EXCHANGES_MARGIN * self.detector.reading_s + self.stage.status_s
        wanted_s = self.pitch_mm / self.recipe.sweep_mm_s if self.recipe.sweep_mm_s else self.response.averaging_s
        cell_s = max(wanted_s, exchanges_s, _SHORTEST_CELL_S)
        return MotionProfile(min(self.step.speed, 1 / cell_s), self.step.acceleration)

    def readings_due_s(self, cells: int) -> Floats:
        """When to read each cell of a sweep, from its start. The stage dwells on the last, which needs no lag."""
        due_s = self.sweep.time_at(np.arange(cells + 1), cells) + self.lag_s
        due_s[-1] = min(due_s[-1], max(due_s[-1] - self.lag_s, due_s[-2] + 1 / self.sweep.speed))
        return due_s[1:]

    @property
    def turn_s(self) -> float:
        """From the last reading of a sweep until the next sweep has begun."""
        return self.detector.reading_s + 2 * self.stage.status_s

    @cached_property
    def lag_s(self) -> float:
        """How long after passing a cell a read is centred on it."""
        return float(self.response.ages_s().mean())

    @cached_property
    def step(self) -> MotionProfile:
        return motion_profile(asdict(self.stage), self.pitch_mm)

    @cached_property
    def response(self) -> DetectorResponse:
        return detector_response(asdict(self.detector))
