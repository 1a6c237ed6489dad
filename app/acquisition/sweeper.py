"""Takes readings while the stage sweeps along a line, and places each from timed position reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.files.scan import Flag, Reading
from maskraster.config.geometry import Point
from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import DeviceError, PositionLostError, ReplyError
from maskraster.drivers.motion import finish_move
from maskraster.recon.orders.sweeps import is_led_into

_FURTHEST_FROM_ITS_CELL = 0.75
"""A reading that came this late is flagged and retaken."""
_LEAST_LEAD, _MOST_LEAD = 0.05, 0.5
"""In cells. A smaller lead is the reports' own jitter, and the cap keeps a stalled stage from holding a sweep up."""


@dataclass
class _Sweep:
    """One move. Reports correct its expected course, which alone would be blind to a slow controller."""

    start: Point
    target: Point
    cells: int
    started_s: float
    course_s: np.ndarray
    """How long it should take to cover each of evenly spaced shares of its length."""
    report_times_s: list[np.ndarray] = field(default_factory=list)
    """For each report, when X and Y were read. Most controllers give them one after the other."""
    reports: list[Point] = field(default_factory=list)
    unplaced: list[tuple[float, int, Sample]] = field(default_factory=list)

    def report(self, times_s: ArrayLike, position: Point) -> None:
        self.report_times_s.append(np.broadcast_to(times_s, 2))
        self.reports.append(position)

    def keep_in_step(self, cells_per_s: float) -> None:
        """Shift the course to the last report, since a stage sets off before its driver has heard that it did."""
        way = np.subtract(self.target, self.start)
        lead = self.cells * (self.reports[-1] - self._expected(self.report_times_s[-1])) @ way / (way @ way)
        if abs(lead) > _LEAST_LEAD:
            self.started_s -= float(np.clip(lead, -_MOST_LEAD, _MOST_LEAD)) / cells_per_s

    def position(self, time_s: float) -> Point:
        times_s = np.array(self.report_times_s[-2:])
        deviations = self.reports[-2:] - self._expected(times_s)
        correction = [np.interp(time_s, times_s[:, axis], deviations[:, axis]) for axis in (0, 1)]
        return Point(*(self._expected(time_s) + correction).tolist())

    def _expected(self, times_s: float | np.ndarray) -> np.ndarray:
        """X and Y at one time, or each at its own."""
        share = np.interp(times_s - self.started_s, self.course_s, np.linspace(0, 1, len(self.course_s)))
        return np.array(self.start) + share * np.subtract(self.target, self.start)


class Sweeper:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._devices, self._positioner = stepper, stepper.devices, stepper.positioner

    def sweep(self, steps: Sequence[int], check: bool = False) -> dict[int, Reading]:
        """Read these steps of the plan, which follow one another along a line. It may end early."""
        stepper, taken = self._stepper, dict[int, Reading]()
        if is_led_into(stepper.plan, steps[0]):
            before = stepper.plan[steps[0] - 1].tolist()
            start = self._positioner.resting_at(*before) or stepper.go(*before)[1]
        else:
            taken[steps[0]] = stepper.read_step(steps[0], check)
            start, steps = taken[steps[0]].read_back, steps[1:]
        try:
            self._sweep(start, steps, check, taken)
        except DeviceError as error:
            stage = self._devices.stage
            at_fault = stepper.at_fault
            self._positioner.forget_position()
            if at_fault is stage and not isinstance(error, ReplyError):
                raise
            stepper.persist(stage, stage.resynchronise)
            if at_fault is not stage:
                stepper.at_fault = at_fault
                raise
            stepper.writer.log("retry", str(error))
        return taken

    def _sweep(self, start: Point, steps: Sequence[int], check: bool, taken: dict[int, Reading]) -> None:
        stepper, stage, info = self._stepper, self._devices.stage, self._devices.stage_info
        timing, length = stepper.timing, len(steps)
        target = self._positioner.aim(*stepper.plan[steps[-1]].tolist())
        stepper.at_fault = stage
        stage.start_move(target, timing.sweep.speed * timing.pitch_mm)
        course_s = timing.sweep.time_at(np.linspace(0, length, 8 * length + 1), length)
        sweep = _Sweep(start, target, length, stepper.now_s(), course_s)
        sweep.report(sweep.started_s, start)
        try:
            for step, after_s in zip(steps, timing.readings_due_s(length).tolist(), strict=True):
                due_s = sweep.started_s + after_s
                on_time = stepper.now_s() <= due_s  # otherwise no report is asked for, so that delays cannot add up
                stepper.sleep_until(due_s)
                sweep.unplaced.append(self._read(step))
                if stepper.control.interrupted and not check:
                    self._place(sweep, check, taken)
                    self._break_off()
                    stage.resynchronise()
                    return
                if on_time and stepper.now_s() - sweep.report_times_s[-1].min() >= (info.report_interval_s or 0):
                    self._place(sweep, check, taken)
            stepper.at_fault = stage
            arrived = finish_move(stage, info, target, 0.0, self._devices.clock, stepper.control.halted)
            self._positioner.arrived = arrived
            sweep.report(stepper.now_s(), arrived)
            self._record(sweep, check, taken, Flag(0))
        except BaseException:
            self._break_off()
            self._record(sweep, check, taken, Flag.POSITION_DOUBTFUL)
            raise

    def _break_off(self) -> None:
        self._devices.stage.halt()
        self._positioner.forget_position()

    def _read(self, step: int) -> tuple[float, int, Sample]:
        stepper, detector, info = self._stepper, self._devices.detector, self._devices.detector_info
        # A meter integrates while it is read; a lock-in answers with what it holds.
        middle_s = 0.0 if info.poles else info.reading_s / 2
        return stepper.persist(detector, lambda: (stepper.now_s() + middle_s, step, detector.read()))

    def _place(self, sweep: _Sweep, check: bool, taken: dict[int, Reading]) -> None:
        self._stepper.at_fault = self._devices.stage
        asked_s = self._stepper.now_s()
        status = self._devices.stage.status()
        if not status.referenced:
            raise PositionLostError("The stage lost its reference during a sweep.")
        now_s = self._stepper.now_s()
        sweep.report(np.subtract(now_s, status.ages_s or (now_s - asked_s) / 2), status.position)
        sweep.keep_in_step(self._stepper.timing.sweep.speed)
        self._record(sweep, check, taken, Flag(0))

    def _record(self, sweep: _Sweep, check: bool, taken: dict[int, Reading], flags: Flag) -> None:
        for time_s, step, sample in sweep.unplaced:
            position, planned = sweep.position(time_s), self._stepper.plan[step].tolist()
            row, col = self._positioner.cells(position)
            centre = self._positioner.cells(sweep.position(time_s - self._stepper.timing.lag_s))
            astray = bool(np.abs(np.subtract(centre, planned)).max() > _FURTHEST_FROM_ITS_CELL)
            rest_s = max(round(time_s - sweep.started_s - float(sweep.course_s[-1]), 9), 0.0)
            marks = Flag(flags | Flag.POSITION_DOUBTFUL * astray | Flag.CHECK * check)
            commanded = self._positioner.point(*planned)
            where = Reading(
                row, col, commanded, position, time_s, 0.0, marks, step=None if check else step, rest_s=rest_s
            )
            taken[step] = self._stepper.record(where, sample)
        sweep.unplaced.clear()
