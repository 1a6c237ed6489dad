"""What a scan waits for: its start time, its turn in a series, and its further settings, which it then watches."""

import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from maskraster.app.acquisition.control import HOMING_PROMPT, Question, State
from maskraster.app.acquisition.recovery import Recovery, StrayedError
from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.common.formatting import duration
from maskraster.app.files.scan_writer import timestamp
from maskraster.config.rig import BY_HAND
from maskraster.config.typed import moment_of
from maskraster.drivers.errors import DeviceError, HaltedError

if TYPE_CHECKING:
    from maskraster.app.acquisition.further_settings import HeldSetting

_WATCH_EVERY_S = 10.0
_STRAYS_IN_A_ROW = 3
"""With no good look between them, after which the scan would never get on."""
_LONGEST_WAIT_S = 60.0
"""At a time, so that the computer's clock is looked at again."""


@dataclass(frozen=True)
class Turn:
    """A scan's place in its series."""

    number: int
    count: int
    interval_s: float = 0.0
    before: dict[str, Any] | None = None
    """What the scan before it recorded under "series"."""
    before_took_s: float = 0.0


class Conditions:
    def __init__(self, stepper: Stepper, recovery: Recovery, may_home: bool, turn: Turn | None) -> None:
        self._stepper, self._recovery, self._turn = stepper, recovery, turn
        self._devices, self._control, self._writer = stepper.devices, stepper.control, stepper.writer
        self._clock, self._wanted = stepper.devices.clock, stepper.writer.scan.recipe.settings
        self._may_home = set(self._wanted) if may_home else set()
        self._begun = bool(self._writer.scan.readings)
        self._made_s = self._looked_s = self._clock.now()
        self._sound = len(self._writer.scan.readings)
        """How many readings were taken before the settings were last seen to hold."""
        self._strays = 0

    def establish(self) -> None:
        """Before the first reading and after any fault. All consent is asked for first, while someone is there."""
        for setting in self._devices.settings.values():
            self._home(setting)
        if self._strays >= _STRAYS_IN_A_ROW:
            self._strays = 0
            cause = "A further setting keeps leaving its value. Check its instrument, or widen its tolerance."
            self._control.ask(Question("fault", cause, "Try again?"))
        if not self._begun:
            self._await_start()
        self._set_all()
        if not self._begun:
            self._await_turn()
            self._set_all()
            self._record()

    def watch(self, now: bool = False) -> None:
        """Look at the settings, `now` or else if it is time. Readings since the last look fall with a setting."""
        if not self._wanted or (not now and self._clock.now() < self._looked_s + _WATCH_EVERY_S):
            return
        for setting in self._devices.settings.values():
            if not self._holds(setting):
                self._strays += 1
                how = f"reads {setting.reads}" if setting.reads else "could not be confirmed"
                raise StrayedError(f"{setting.name} {how} instead of {setting.spec.shown(self._wanted[setting.name])}.")
        self._strays = 0
        self._sound, self._looked_s = len(self._writer.scan.readings), self._clock.now()

    def _holds(self, setting: HeldSetting) -> bool:
        """A fault on its link may hide a restart, so it counts as a no. A no flags at once: the scan may end here."""
        try:
            if setting.holds():
                return True
            self._doubt()
        except HaltedError:
            raise
        except DeviceError as error:
            self._writer.log("retry", str(error))
            self._doubt()
            setting.found = None
            self._persist(setting, setting.resynchronise)
        return False

    def _doubt(self) -> None:
        self._recovery.doubt(self._sound + np.flatnonzero(self._writer.scan.is_usable[self._sound :]))

    def _set_all(self) -> None:
        for name, setting in self._devices.settings.items():
            if setting.value != (value := self._wanted[name]) or not self._holds(setting):
                self._doubt()
                self._set(setting, value)
        self._sound, self._looked_s, self._control.awaited = len(self._writer.scan.readings), self._clock.now(), ""

    def _set(self, setting: HeldSetting, value: float) -> None:
        self._home(setting)
        goal = f"{setting.name} to {setting.spec.shown(value)}"
        if setting.spec.driver == BY_HAND and not self._devices.rig.simulated:
            self._control.ask(Question("setting", f"Set {goal}.", "Is it there?"))

        def wait(seconds: float) -> None:
            self._wait(State.SETTLING, f"Bringing {goal}" + f", now {setting.reads}" * bool(setting.reads), seconds)

        wait(0)
        setting.reach(value, self._clock, wait, partial(self._persist, setting))
        self._writer.log("set", f"Set {goal}" + f", and read back {setting.reads}" * bool(setting.reads) + ".")

    def _home(self, setting: HeldSetting) -> None:
        axis, name = setting.axis, setting.name
        if axis and self._persist(setting, lambda: axis.needs_homing):
            if not (name in self._may_home or setting.agreed or self._devices.rig.simulated):
                self._control.ask(Question("home", f"The axis for {name} is not homed.", HOMING_PROMPT))
            self._may_home.discard(name)
            self._control.state = State.HOMING
            self._control.checkpoint()
            self._persist(setting, setting.home)
            self._writer.log("axis", f"The axis for {name} was homed.")
        self._may_home.discard(name)
        setting.agreed = False

    def _await_start(self) -> None:
        if not (start := self._writer.scan.recipe.start):
            return
        due = moment_of(start, datetime.now().astimezone())
        words = f"{due:%Y-%m-%d %H:%M}"
        if self._devices.rig.simulated or due.timestamp() <= time.time():
            why = "A simulation does not wait" if self._devices.rig.simulated else "It is too late"
            self._writer.log("waited", f"{why} for the start at {words}, so the scan begins now.")
            return
        self._writer.log("waited", f"The scan waits until {words}.")
        while (left_s := due.timestamp() - time.time()) > 0:
            self._wait(State.DELAYED, f"It starts at {words}", left_s)

    def _await_turn(self) -> None:
        if (turn := self._turn) and turn.before:
            while (left_s := turn.before["time_s"] + turn.interval_s - self._series_time_s()) > 1e-3:
                self._wait(State.DELAYED, f"It starts in {duration(round(left_s))}", min(left_s, max(left_s / 50, 1)))

    def _series_time_s(self) -> float:
        """From the start of the series' first scan. A simulation's time stands still between its scans."""
        if not (turn := self._turn) or not turn.before:
            return 0.0
        if self._devices.rig.simulated:
            return turn.before["time_s"] + turn.before_took_s + self._clock.now() - self._made_s
        return turn.before["time_s"] + time.time() - turn.before["since_1970_s"]

    def _record(self) -> None:
        conditions: dict[str, Any] = {}
        if self._wanted:
            conditions["settings"] = self._writer.scan.conditions.get("settings", {}) | {
                name: {"value": each.value, "read_back": each.found, "unit": each.spec.unit, "by": each.identity}
                for name, each in self._devices.settings.items()
            }
        if turn := self._turn:
            times = {"time_s": self._series_time_s(), "since_1970_s": time.time()}
            conditions["series"] = {"number": turn.number, "count": turn.count} | times
        if conditions or self._writer.scan.recipe.start:
            self._writer.begin(timestamp())
            self._writer.add_conditions(conditions)
        if self._wanted and (simulator := self._devices.simulator) and "truth" in self._writer.scan.arrays:
            self._writer.set_array("truth", simulator.truth())
        self._begun = True

    def _wait(self, state: State, what: str, seconds: float) -> None:
        self._control.state, self._control.awaited = state, what
        self._clock.sleep(min(seconds, _LONGEST_WAIT_S), self._control.ending)
        self._control.pause_if_asked()

    def _persist(self, setting: HeldSetting, action: Any) -> Any:
        return self._stepper.persist(setting, action)
