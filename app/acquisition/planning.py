"""From a recipe to the positions it visits, the time that takes and the disk space it needs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maskraster.app.acquisition import slip_check
from maskraster.app.acquisition.positions import count_readings
from maskraster.app.acquisition.timing import Timing
from maskraster.app.files.scan_geometry import ScanGeometry
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.motion import travel_time_s
from maskraster.drivers.stage import StageInfo
from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.limits import MAX_READINGS, check_size
from maskraster.recon.orders import equal_spacing_below, interleaved_tour, plan_positions, reference_position
from maskraster.recon.orders.sweeps import SHORTEST_SWEEP, plan_sweeps, split_into_sweeps
from maskraster.recon.orders.tours import short_tour


@dataclass(frozen=True)
class Plan:
    positions: Ints = field(repr=False)
    """(row, col) in visiting order. An adaptive order holds only those chosen so far."""
    count: int
    duration_s: float
    """Bench time, without homing."""


@dataclass(frozen=True)
class Planner:
    rig: Rig
    recipe: Recipe
    geometry: ScanGeometry
    stage: StageInfo
    detector: DetectorInfo

    @property
    def shape(self) -> Shape:
        return self.geometry.shape

    @cached_property
    def timing(self) -> Timing:
        return Timing(self.rig, self.recipe, self.geometry.pitch_mm, self.stage, self.detector)

    @property
    def adaptive(self) -> bool:
        return self.recipe.order.startswith("adaptive")

    def plan(self) -> Plan:
        check_size(self.shape)
        recipe = self.recipe
        if recipe.readings or not recipe.duration_s:
            amount = recipe.readings or self.geometry.usual_readings
            plan = self._plan_of(count_readings(amount, self.shape, recipe.order))
            if not recipe.duration_s or plan.duration_s <= recipe.duration_s:
                return plan
        return self._plan_lasting(recipe.duration_s)

    def extended(self, positions: Ints, count: int) -> Ints:
        """The plan so far, followed by what a plan of `count` would add to it."""
        if self.timing.sweeps:
            return np.vstack([positions, plan_sweeps(self.shape, count - len(positions), positions)])
        longer = self._positions(count)
        if np.array_equal(longer[: len(positions)], positions):
            return longer
        visits = np.zeros(self.shape, int)
        np.add.at(visits, tuple(positions.T), 1)
        fresh = longer[np.sort(np.argsort(visits[tuple(longer.T)], kind="stable")[: count - len(positions)])]
        return np.vstack([positions, fresh])

    def toured(self, positions: Ints, start: Ints) -> Ints:
        return short_tour(positions, start, self._travel_s)

    def step_times_s(self, positions: Ints, count: int) -> Floats:
        """The time for each of `count` readings. Those not chosen yet get the time of a likely move."""
        timing, pixels, unchosen = self.timing, self.shape[0] * self.shape[1], count - len(positions)
        one_by_one = self.recipe.order == "adaptive-sequential"
        apart = np.sqrt(pixels) * (0.47 if one_by_one else 0.75 / np.sqrt(max(unchosen, 1)))
        cells = np.r_[np.abs(np.diff(positions, axis=0, prepend=positions[:1])).max(axis=1), np.full(unchosen, apart)]
        times_s = self._travel_s(cells) + timing.rest_s + self.detector.reading_s
        times_s[: len(positions)] += (positions == reference_position(self.shape)).all(axis=1) * (
            timing.full_rest_s - timing.rest_s
        )
        for sweep in split_into_sweeps(positions) if timing.sweeps else ():
            if (length := sweep.stop - sweep.start) >= SHORTEST_SWEEP:
                times_s[sweep][1:] = np.diff(timing.sweep.time_at(np.arange(length), length - 1))
        return times_s

    def _travel_s(self, cells: np.ndarray) -> np.ndarray:
        # Even rounding decides between tours of equal length, and a stored plan must stay the start of a longer one.
        return np.asarray(travel_time_s(self.stage, cells * self.geometry.pitch_mm))

    def _positions(self, count: int) -> Ints:
        if self.timing.sweeps:
            return plan_sweeps(self.shape, count)
        if self.adaptive:
            return interleaved_tour(equal_spacing_below(self.shape, count), self._travel_s)
        return plan_positions(self.shape, count, self.recipe.order, seed=self.recipe.seed, travel_time=self._travel_s)

    def _plan_of(self, count: int) -> Plan:
        positions = self._positions(count)
        count = count if self.adaptive else len(positions)
        times_s = self.step_times_s(positions, count)
        closing_check_s = self._check_s(times_s) if count >= slip_check.READINGS_TO_CHECK else 0.0
        return Plan(positions, count, float(times_s.sum() + closing_check_s))

    def _check_s(self, times_s: Floats) -> float:
        """A check of the alignment most often goes to one run and reads it twice."""
        run_s = times_s[: slip_check.RUN + 1].sum()
        if self.timing.sweeps:
            cells = slip_check.RUN + 2 * self.timing.sweep.ramp + 2
            run_s = self.timing.sweep.time_at(cells, cells) + self._travel_s(np.array(cells)) + self.timing.rest_s
        return float(2 * run_s)

    def _plan_lasting(self, duration_s: float) -> Plan:
        """Moves shorten as a plan grows denser, so the count is found by scaling it a few times."""
        plan = self._plan_of(max(self.shape[0] * self.shape[1] // 5, 1))
        for _ in range(4):
            count = plan.count * duration_s / max(plan.duration_s, 1e-9)
            plan = self._plan_of(int(np.clip(count, 1, MAX_READINGS)))
        return plan
