"""The scan itself: works through the plan, and hands every fault to `Recovery`. It has no Qt and no thread."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from maskraster.app.acquisition.conditions import Conditions, Turn
from maskraster.app.acquisition.control import Control, State, StopRequested
from maskraster.app.acquisition.devices import Devices
from maskraster.app.acquisition.planning import Planner
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.acquisition.recovery import Recovery, StrayedError
from maskraster.app.acquisition.rereading import SignalError
from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.acquisition.sweeper import Sweeper
from maskraster.app.files.scan import Flag, Reading
from maskraster.app.files.scan_writer import ScanWriter, StorageError
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.drivers.errors import DeviceError, HaltedError
from maskraster.recon.orders.sweeps import SHORTEST_SWEEP, split_into_sweeps

_TRIES_AT_A_POSITION = 2
_LATE_SHARE, _SLOWING = 0.2, 1.5
"""A sweep with so many late readings makes all later ones so many times slower."""
_FLAGGED_POSITIONS_IN_A_ROW = 3
"""So many, and the fault lies with the detector instead of one bright window."""


class Engine:
    def __init__(
        self,
        devices: Devices,
        writer: ScanWriter,
        planner: Planner,
        control: Control,
        count: int,
        may_home: bool = False,
        between_readings: Callable[[], None] = lambda: None,
        turn: Turn | None = None,
    ) -> None:
        self._writer, self._scan, self._planner, self._control = writer, writer.scan, planner, control
        self._positioner = Positioner(devices, control.halted)
        self._stepper = Stepper(devices, self._positioner, control, writer, planner.timing)
        self._recovery = Recovery(self._stepper, may_home)
        self._conditions = Conditions(self._stepper, self._recovery, may_home, turn)
        self._recovery.rule_out_others = lambda: self._conditions.watch(now=True)
        self._between_readings = between_readings
        self._clock_started = False
        self._pending: deque[int] = deque()
        self._given_up: list[int] = []
        self._flagged_in_a_row = 0
        self._flagged_in_a_sweep: set[int] = set()
        self._count = count

    def run(self) -> State:
        """Scan to the end, or until told to stop. Returns how it ended."""
        fault: UserError | None = None
        while True:
            try:
                if fault:
                    self._recovery.recover(fault)
                self._get_ready()
                self._work_through_plan()
                self._finish()
            except HaltedError:
                return State.HALTED
            except StopRequested:
                return State.STOPPED
            except (DeviceError, StorageError, SignalError, StrayedError) as error:
                if self._control.halted.is_set():
                    return State.HALTED
                fault = error
            else:
                return State.FINISHED

    def _get_ready(self) -> None:
        self._recovery.find_reference()
        # An adaptive order may go anywhere.
        positions = np.argwhere(np.ones(self._scan.shape)) if self._planner.adaptive else self._stepper.plan
        self._positioner.check_limits(positions)
        self._conditions.establish()
        if not self._clock_started:
            self._stepper.start_clock()
            self._clock_started = True
        self._recovery.verify_unchanged()
        self._take_stock()
        self._flagged_in_a_sweep.clear()

    def _take_stock(self) -> None:
        taken = np.append(self._scan.readings.table["step"][self._scan.is_usable], np.array(self._given_up, int))
        self._pending = deque(np.flatnonzero(np.isin(np.arange(len(self._stepper.plan)), taken, invert=True)).tolist())

    def _work_through_plan(self) -> None:
        while not self._control.goal and (self._pending or self._choose_more()):
            self._control.state = State.SCANNING
            self._stepper.pause_if_asked()
            self._writer.check()
            self._conditions.watch()
            self._take_next()
            self._between_readings()
            if self._pending and (limit_s := self._scan.recipe.duration_s) and self._stepper.now_s() >= limit_s:
                self._control.goal = "The time is up."

    def _take_next(self) -> None:
        if len(steps := self._next_sweep()) >= SHORTEST_SWEEP:
            self._sweep(steps)
            return
        step = self._pending[0]
        for _ in range(_TRIES_AT_A_POSITION):
            reading = self._stepper.read_step(step)
            if not reading.flags:
                break
            self._control.checkpoint()
        self._pending.popleft()
        self._account_for(reading, step)
        if (reading.row, reading.col) == self._stepper.reference and not reading.flags:
            self._recovery.check_for_slip(only_if_suspect=True)

    def _next_sweep(self) -> list[int]:
        if not self._stepper.timing.sweeps:
            return []
        ahead = islice(self._pending, max(self._scan.shape))
        steps = list(takewhile(lambda step: step not in self._flagged_in_a_sweep, ahead))
        return steps[split_into_sweeps(self._stepper.plan[steps])[0]] if steps else []

    def _sweep(self, steps: list[int]) -> None:
        """What comes back flagged is taken again at rest, or in a slower sweep if much of it came too late."""
        taken = Sweeper(self._stepper).sweep(steps)
        late = sum(Flag.POSITION_DOUBTFUL in reading.flags for reading in taken.values())
        if late > max(_LATE_SHARE * len(steps), 1):
            self._slow_down()
        else:
            self._flagged_in_a_sweep.update(step for step, reading in taken.items() if reading.flags)
        for step, reading in taken.items():
            if not reading.flags:
                self._pending.remove(step)
                self._account_for(reading, step)

    def _slow_down(self) -> None:
        timing = self._stepper.timing
        speed_mm_s = timing.sweep.speed * timing.pitch_mm / _SLOWING
        if timing.pitch_mm / speed_mm_s < timing.step.time_at(1, 1) + timing.rest_s + timing.detector.reading_s:
            recipe, now = changed(timing.recipe, sweep_mm_s=speed_mm_s), f"slow down to {speed_mm_s:.2g} mm/s"
        else:
            recipe, now = changed(timing.recipe, motion="step", sweep_mm_s=None), "give way to a stop at each position"
        self._stepper.timing = replace(timing, recipe=recipe)
        self._writer.log("slowed", f"Readings came too late for the link or the computer, so the sweeps {now}.")

    def _account_for(self, reading: Reading, step: int) -> None:
        if not reading.flags:
            self._flagged_in_a_row = self._recovery.faults_in_a_row = 0
            return
        self._given_up.append(step)
        self._flagged_in_a_row += 1
        if self._flagged_in_a_row == _FLAGGED_POSITIONS_IN_A_ROW:
            del self._given_up[-self._flagged_in_a_row :]
            self._flagged_in_a_row = 0
            raise SignalError.of(reading.flags)

    def _choose_more(self) -> bool:
        """An adaptive order's next pass."""
        if (wanted := self._count - len(self._stepper.plan)) <= 0:
            return False
        from maskraster.app.acquisition.adapting import next_pass

        more = next_pass(self._planner, self._scan, min(wanted, self._planner.chosen_at_once(self._count)))
        self._writer.set_array("plan", np.vstack([self._stepper.plan, more]))
        self._take_stock()
        return True

    def _finish(self) -> None:
        self._retake_given_up()
        self._recovery.check_for_slip()
        if self._retake_given_up():
            self._recovery.check_for_slip()
        self._conditions.watch(now=True)
        if self._given_up:
            self._writer.log("skipped", f"Positions that gave only flagged readings: {len(self._given_up)}.")
        if self._stepper.devices.origin_is_manual:
            self._stepper.pause_if_asked()
            # So that the next scan finds the stage on its mark.
            self._stepper.persist(self._stepper.devices.stage, self._positioner.go_to_origin)
        self._writer.flush()

    def _retake_given_up(self) -> bool:
        """Whether that gained a reading. What spoiled a position may have passed by now."""
        before = self._given_up[:]
        for step in before if not self._control.goal else ():
            self._stepper.pause_if_asked()
            if not self._stepper.read_step(step).flags:
                self._given_up.remove(step)
        return self._given_up != before
