"""A scan running in the background: what console, command line and scripts all start and watch."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Self

import numpy as np

from maskraster.app.acquisition import overnight
from maskraster.app.acquisition.choice import in_words
from maskraster.app.acquisition.conditions import Turn
from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.control import Control, Question, State
from maskraster.app.acquisition.devices import Devices
from maskraster.app.acquisition.engine import Engine
from maskraster.app.acquisition.further_settings import Functions
from maskraster.app.acquisition.goals import goal_reached
from maskraster.app.acquisition.live import LiveWorker
from maskraster.app.acquisition.scan_setup import AlreadyCompleteError, OpenScan, open_existing, open_new
from maskraster.app.acquisition.switching import quick_switching
from maskraster.app.files.scan import Reading, Scan
from maskraster.app.files.scan_writer import ScanWriter
from maskraster.app.imaging.picture import Picture
from maskraster.app.mistakes import MISTAKES
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.stage import Stage

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """How a scan is run, apart from what it measures."""

    live: bool = True
    """Whether to reconstruct as readings arrive, and once more at the end. A recipe with a goal always does."""
    home: bool = False
    """Consent in advance to homing at the start."""
    notify: str | None = None
    """A shell command to run when the scan ends or waits on a fault."""
    on_reading: Callable[[Reading], None] | None = None
    """Called from another thread with each reading, once it is on disk. Keep it short."""
    stage: Stage | None = None
    detector: Detector | None = None
    """A lab's own instruments, in the place of the rig's."""
    connection: Connection | None = None
    """It holds the instruments before and after the scan. Left out, the scan connects for itself."""
    functions: Functions | None = None
    """For each further setting whose driver is python: a function that sets it, or that and one that reads it."""


@dataclass(frozen=True)
class Status:
    state: State
    saved: int
    """Readings safely in the file, flagged ones and checks included."""
    done: int
    total: int
    """Readings of the plan that are safely in the file, and how many it has."""
    elapsed_s: float
    remaining_s: float
    """Both in bench time."""
    question: Question | None
    message: str
    """Why it ended, if not at the end of its plan or on command."""
    turn: Turn | None = None
    awaited: str = ""
    """What it is delayed or settling for."""

    def __str__(self) -> str:
        left = "" if self.state.ended else f", {timedelta(seconds=round(self.remaining_s))} left"
        turn = f"Scan {self.turn.number} of {self.turn.count}: " if self.turn else ""
        return turn + (self.awaited or f"{self.done}/{self.total} readings saved, {self.state}{left}")


class ScanJob:
    """Make one with `new` or `resuming`, `start` it, command it through `control`, and poll `status` and `live`."""

    def __init__(
        self, path: Path, options: Options, setup: AbstractContextManager[OpenScan], turn: Turn | None = None
    ) -> None:
        self.path, self._options, self._setup, self.turn = path, options, setup, turn
        self.is_followed = False
        """Set for a scan after which its series goes on. Its end is then neither announced nor held up by an image."""
        self.control = Control(self._call_operator)
        self.devices: Devices | None = None
        self.live: LiveWorker | None = None
        self.error: BaseException | None = None
        self._writer: ScanWriter | None = None
        self._time_left_s = np.zeros(1)
        self._message = ""
        self._readings_before_a_goal = 0
        self._last_picture_wanted = True
        self._over = threading.Event()

    @classmethod
    def new(
        cls, path: str | Path, rig: Rig, recipe: Recipe, options: Options | None = None, overwrite: bool = False
    ) -> Self:
        path, options = Path(path), options or Options()
        return cls(
            path,
            options,
            open_new(
                path, rig, recipe, overwrite, options.stage, options.detector, options.connection, options.functions
            ),
        )

    @classmethod
    def resuming(
        cls,
        path: str | Path,
        options: Options | None = None,
        readings: str | None = None,
        speed: float | str | None = None,
        ports: Rig | None = None,
    ) -> Self:
        """Go on with a scan: to `readings` in all, and at the addresses of the rig `ports`, if these are given."""
        path, options = Path(path), options or Options()
        setup = open_existing(
            path, readings, speed, options.stage, options.detector, ports, options.connection, options.functions
        )
        return cls(path, options, setup)

    def start(self) -> Self:
        threading.Thread(target=self._run, name="scan").start()
        return self

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether the scan has ended, its file is closed and its last picture is made."""
        return self._over.wait(timeout_s)

    def give_up(self, error: BaseException) -> None:
        """Stop, and count the scan as failed for this reason."""
        self.error = error
        self.control.stop()

    def forgo_picture(self) -> None:
        """End without the last reconstruction, for a program that is about to close."""
        self._last_picture_wanted = False

    def snapshot(self) -> Scan | None:
        """What the file holds by now."""
        return self._writer.snapshot() if self._writer else None

    @property
    def status(self) -> Status:
        state, question, writer = self.control.state, self.control.question, self._writer
        total = len(self._time_left_s) - 1
        saved, done = (writer.saved, min(writer.saved_usable, total)) if writer else (0, 0)
        elapsed_s = float(writer.scan.readings.table["time_s"][saved - 1]) if writer and saved else 0.0
        awaited = self.control.awaited if state in (State.DELAYED, State.SETTLING) else ""
        remaining_s = 0.0 if state.ended else float(self._time_left_s[done])
        return Status(state, saved, done, total, elapsed_s, remaining_s, question, self._message, self.turn, awaited)

    def _run(self) -> None:
        try:
            with quick_switching(), self._setup as opened:
                ending = self._scan(opened)
        except AlreadyCompleteError as complete:
            ending, self._message = State.FINISHED, str(complete)
        except Exception as error:
            if not isinstance(error, MISTAKES):
                _log.exception("The scan failed")
            ending, self.error = State.FAILED, self.error or error
        self._message = str(self.error or self._message)
        self.control.state = ending
        goes_on = self.is_followed and ending == State.FINISHED
        try:
            if not goes_on:
                self._notify(ending, self._message)
            if self.live and (scan := self.snapshot()):
                self.live.close()
                if self._last_picture_wanted and not goes_on:
                    self.live.update(scan, live=False)
        finally:
            self._over.set()

    def _scan(self, opened: OpenScan) -> State:
        self.devices, recipe = opened.devices, opened.planner.recipe
        self._readings_before_a_goal = opened.planner.readings_before_a_goal
        self.control.halt_stage = opened.devices.halt
        with ExitStack() as stack:
            writer = stack.enter_context(closing(ScanWriter(self.path, opened.scan, self._on_saved)))
            if not opened.devices.rig.simulated:
                stack.enter_context(overnight.staying_awake())
            if opened.scan.readings:
                writer.log("resumed", f"The scan was resumed, towards {opened.count} readings.")
            else:
                writer.log("chosen", in_words(opened.planner, opened.positions))
            writer.set_plan(opened.positions, recipe)
            writer.set_outcome("interrupted")
            times_s = opened.planner.step_times_s(opened.positions, opened.count)
            self._time_left_s, self._writer = np.r_[np.cumsum(times_s[::-1])[::-1], 0.0], writer
            if self._options.live or recipe.has_goal:
                self.live = LiveWorker(writer.snapshot, self.path.stem, self._on_picture)
                self.live.refresh()
            ending = State.FAILED
            try:
                writer.flush()  # nothing moves for a file that cannot be written
                home = self._options.home
                engine = Engine(
                    self.devices, writer, opened.planner, self.control, opened.count, home, self._throttle, self.turn
                )
                ending = engine.run()
                ending = State.FAILED if self.error else ending
            except Exception as error:
                self.error = self.error or error
                raise
            finally:
                self._bring_to_rest(opened.devices.stage, ending)
                self._message = (self.control.goal or "") if ending == State.FINISHED else ""
                writer.log(ending, str(self.error or self._message or f"The scan has {ending}."))
                writer.set_outcome(ending.value)
            return ending

    def _bring_to_rest(self, stage: Stage, ending: State) -> None:
        self.control.halt_stage = None
        if ending != State.FINISHED:
            stage.halt()
            with suppress(DeviceError):
                stage.resynchronise()

    def _throttle(self) -> None:
        """At full speed a simulation would outrun the estimate that is to end it. Waiting costs no bench time."""
        assert self.devices and self._writer
        simulation, writer = self.devices.rig.simulation, self._writer
        if self.live and simulation and simulation.speed == "max" and writer.scan.recipe.has_goal:
            seen = self.live.history[-1].readings if self.live.history else 0
            if writer.saved_usable >= 1.06 * seen + 4:
                self.live.catch_up()

    def _on_saved(self, readings: Sequence[Reading]) -> None:
        if self.live:
            self.live.refresh()
        if self._options.on_reading:
            try:
                for reading in readings:
                    self._options.on_reading(reading)
            except BaseException as error:  # even sys.exit must not end the thread that writes the file
                self.give_up(error)

    def _on_picture(self, picture: Picture) -> None:
        assert self.live and self._writer
        if self.control.goal or self.control.state.ended:
            return
        goal = goal_reached(self._writer.scan.recipe, picture, self.live.history)
        # A picture may hold readings that were flagged while it was being made.
        if goal and self._readings_before_a_goal <= len(picture.dataset.measurements) <= self._writer.saved_usable:
            self.control.goal = goal

    def _call_operator(self, question: Question) -> None:
        """At the very start of a scan, the operator is still there."""
        scan = self._writer.scan if self._writer else None
        alone = (self.turn and self.turn.number > 1) or (scan and (scan.readings or scan.recipe.start))
        if alone or (scan and scan.recipe.settings and question.kind == "fault"):
            self._notify("fault", question.cause)

    def _notify(self, event: str, message: str) -> None:
        if self._options.notify:
            overnight.notify(self._options.notify, event, self.path, message)
