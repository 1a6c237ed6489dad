"""From a recipe to the positions it visits, the time that takes and the disk space it needs."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import ceil

import numpy as np

from maskraster.app.acquisition import slip_check
from maskraster.app.acquisition.positions import count_readings
from maskraster.app.acquisition.timing import Timing
from maskraster.app.common.formatting import duration
from maskraster.app.files.scan_geometry import ScanGeometry
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.motion import travel_time_s
from maskraster.drivers.stage import StageInfo
from maskraster.recon.arrays import Floats, Ints, Shape
from maskraster.recon.limits import check_size, most_readings
from maskraster.recon.orders import (
    equal_spacing_below,
    interleaved_tour,
    plan_positions,
    reference_position,
    spots,
)
from maskraster.recon.orders.sweeps import (
    SHORTEST_SWEEP,
    is_led_into,
    net_lengths,
    plan_sweeps,
    split_into_sweeps,
    sweeps_in_passes,
)
from maskraster.recon.orders.tours import short_tour
from maskraster.recon.solvers import require_suited, solver_named

_OVERRUN = 1.01
"""A plan may take so many times the time that was given."""
_AMOUNT_FOR_A_GOAL = {True: "3x", False: "100%"}
"""The most that a scan with a stop rule and no amount takes, if it sweeps and if it steps."""


@lru_cache(maxsize=2)
def _swept(shape: Shape, count: int, may_end_early: bool) -> Ints:
    """The search for a speed asks for the same path again and again."""
    return (sweeps_in_passes if may_end_early else plan_sweeps)(shape, count)


@dataclass(frozen=True)
class Plan:
    positions: Ints = field(repr=False)
    """(row, col) in visiting order. An adaptive order holds only those chosen so far."""
    count: int
    duration_s: float
    """Bench time, without homing."""


@dataclass(frozen=True)
class Planner:
    """Carries out a recipe that leaves nothing open. `choice.chosen` makes one of any other."""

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

    @property
    def snr_db(self) -> float | None:
        """Of one second of averaging, if the rig states it for this kind of scan."""
        return self.rig.raster_snr_db if self.geometry.region else self.rig.mask_snr_db

    def plan(self) -> Plan:
        check_size(self.shape, raster=True)
        require_suited(solver_named(self.recipe.method), self.shape)
        recipe, most = self.recipe, most_readings(self.shape)
        if recipe.readings or not recipe.duration_s:
            plan = self.plan_of(
                most := count_readings(recipe.readings or self._usual_amount(), self.shape, recipe.order)
            )
            if not recipe.duration_s or plan.duration_s <= recipe.duration_s:
                return plan
        return self._plan_lasting(recipe.duration_s, most)

    def plan_of(self, count: int) -> Plan:
        positions = self._positions(count)
        count = count if self.adaptive else len(positions)
        times_s = self.step_times_s(positions, count)
        closing_check_s = self._check_s(positions, times_s) if count >= slip_check.READINGS_TO_CHECK else 0.0
        return Plan(positions, count, float(times_s.sum() + closing_check_s))

    def estimate_s(self, count: int) -> float:
        """The time for so many evenly spread readings, without planning a tour of them."""
        if self.timing.sweeps:
            return self.plan_of(count).duration_s
        apart = np.sqrt(self.shape[0] * self.shape[1] / count)
        return count * float(self._travel_s(np.array(apart)) + self.timing.rest_s + self.detector.reading_s)

    def closed_path(self, count: int) -> int:
        """The length of the whole net that is nearest to `count`."""
        return min(net_lengths(self.shape), key=lambda length: abs(length - count), default=count)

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

    def chosen_at_once(self, count: int) -> int:
        """How many positions an adaptive scan of `count` readings chooses from one image."""
        if self.recipe.order == "adaptive-sequential":
            return 1
        if self.geometry.region:
            return max(ceil((count - self._first_pass(count)) / spots.PASSES), 1)
        return self.shape[0] * self.shape[1]

    @property
    def readings_before_a_goal(self) -> int:
        """No stop rule may end the scan before these, since a largest gap was promised."""
        return self._first_pass(0)

    def step_times_s(self, positions: Ints, count: int) -> Floats:
        """The time for each of `count` readings. Those not chosen yet get the time of a likely move."""
        timing, pixels, unchosen = self.timing, self.shape[0] * self.shape[1], count - len(positions)
        toured = min(self.chosen_at_once(count), unchosen) if unchosen else 1
        apart = np.sqrt(pixels) * min(0.47, 0.75 / np.sqrt(toured))
        cells = np.r_[np.abs(np.diff(positions, axis=0, prepend=positions[:1])).max(axis=1), np.full(unchosen, apart)]
        times_s = self._travel_s(cells) + timing.rest_s + self.detector.reading_s
        times_s[: len(positions)] += (positions == reference_position(self.shape)).all(axis=1) * (
            timing.full_rest_s - timing.rest_s
        )
        for sweep in split_into_sweeps(positions) if timing.sweeps else ():
            if sweep.stop - sweep.start >= SHORTEST_SWEEP:
                moving = times_s[sweep.start + (not is_led_into(positions, sweep.start)) : sweep.stop]
                moving[:] = np.diff(timing.readings_due_s(len(moving)), prepend=0)
                moving[-1] += timing.turn_s
        return times_s

    def _usual_amount(self) -> str:
        if self.recipe.largest_gap_mm:
            return str(max(first := self._first_pass(0), min(2 * first, self.shape[0] * self.shape[1])))
        return _AMOUNT_FOR_A_GOAL[self.timing.sweeps] if self.recipe.has_goal else self.geometry.usual_readings

    def _travel_s(self, cells: np.ndarray) -> np.ndarray:
        # Even rounding decides between tours of equal length, and a stored plan must stay the start of a longer one.
        return np.asarray(travel_time_s(self.stage, cells * self.geometry.pitch_mm))

    def _positions(self, count: int) -> Ints:
        if self.timing.sweeps:
            return _swept(self.shape, count, self.recipe.has_goal)[: most_readings(self.shape)].copy()
        if self.adaptive and not self.geometry.region:
            return interleaved_tour(equal_spacing_below(self.shape, count), self._travel_s)
        if self.adaptive and (first := self._first_pass(count)) > count:
            raise UserError(
                f"A largest gap of {self.recipe.largest_gap_mm:g} mm takes {first} readings, and this scan has only "
                f"{count}. Allow more readings, or a wider gap."
            )
        count, order = (first, "progressive") if self.adaptive else (count, self.recipe.order)
        return plan_positions(self.shape, count, order, seed=self.recipe.seed, travel_time=self._travel_s)

    def _first_pass(self, count: int) -> int:
        gap_mm = self.recipe.largest_gap_mm
        if gap_mm and (needed := spots.readings_for_gap(self.shape, gap_mm / self.geometry.pitch_mm)) is None:
            raise UserError(f"Even a complete raster leaves gaps wider than {gap_mm:g} mm. Choose a smaller step.")
        return max(spots.first_pass(self.shape, count), (needed or 0) if gap_mm else 0)

    def _check_s(self, positions: Ints, times_s: Floats) -> float:
        """A check of the alignment goes back to the first run. Under noise it reads that twice."""
        if not self.timing.sweeps:
            return float(2 * times_s[: slip_check.RUN + 1].sum())
        cells = slip_check.RUN + ceil(self.timing.sweep.ramp)
        back_s, again_s = self._travel_s(np.array([np.abs(positions[-1] - positions[0]).max(), cells]))
        run_s = float(self.timing.sweep.time_at(cells, cells)) + self.timing.turn_s
        is_quiet = self.snr_db and 10 ** (self.snr_db / 10) / self.timing.sweep.speed > slip_check.QUIET_SNR
        return float(back_s + run_s + (0 if is_quiet else again_s + run_s))

    def _plan_lasting(self, duration_s: float, most: int) -> Plan:
        """The longest plan that fits."""
        if self.timing.sweeps:
            # A whole net is quicker for its readings than a part of the next one.
            nets, width = net_lengths(self.shape) or [1], self.shape[1]
            reach = min(most, ceil(duration_s * self.timing.sweep.speed))
            counts = [*range(1, nets[0], 4), *nets, *range(nets[-1] + width, reach, width)]
            counts = [count for count in counts if count <= most]
            fitting = bisect_right(counts, _OVERRUN * duration_s, key=lambda count: self.plan_of(count).duration_s)
            return self.plan_of(counts[max(fitting - 1, 0)])
        # Moves shorten as a plan grows denser, so the count is found by scaling it a few times.
        least = min(max(self._first_pass(0), 1), most)
        plans = [self.plan_of(least), self.plan_of(int(np.clip(self.shape[0] * self.shape[1] // 5, least, most)))]
        for _ in range(5):
            count = plans[-1].count * duration_s / max(plans[-1].duration_s, 1e-9)
            plans.append(self.plan_of(int(np.clip(count, least, most))))
        if self.recipe.largest_gap_mm and plans[0].duration_s > duration_s:
            raise UserError(
                f"A largest gap of {self.recipe.largest_gap_mm:g} mm takes {duration(round(plans[0].duration_s))}. "
                "Allow more time, or a wider gap."
            )
        in_time = (plan for plan in plans if plan.duration_s <= _OVERRUN * duration_s)
        return max(in_time, key=lambda plan: plan.count, default=min(plans[1:], key=lambda plan: plan.count))
