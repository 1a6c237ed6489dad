"""Emulators of a rig's further settings, and what those do to the sample."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from maskraster.config.rig import FurtherSetting
from maskraster.simulators.axis import Axis
from maskraster.simulators.bench import Bench
from maskraster.simulators.clock import SimulatedClock
from maskraster.simulators.emulator import Emulator
from maskraster.simulators.server import HOST

_POWERED_ON, _BAD_COMMAND, _BAD_VALUE = 0x80, 0x20, 0x10
_LAG_S = 2.0
_LEAST_CONTRAST = 0.25
_MOST_BLUR = 0.08
"""Of the field of view, at either limit of a setting that blurs."""


class SetterEmulator(Emulator):
    """It knows the rig's own command and query. Its value follows the command with a lag, as a heater's would."""

    def __init__(self, spec: FurtherSetting, bench: Bench, changed: Callable[[], None]) -> None:
        super().__init__(spec.settings, bench)
        self._spec, self._changed, self._scale = spec, changed, spec.settings.get("scale", 1.0)
        before, _, after = spec.settings["command"].strip().partition("{value}")
        self._command = re.compile(f"{re.escape(before)}([-+.e0-9]+){re.escape(after).replace(r'\{value\}', '.+')}")
        self.goal = self._start = spec.lowest
        self._since_s = 0.0

    @property
    def value(self) -> float:
        lag_s = _LAG_S if self.settings.get("read_back") else self._spec.settling_s / 10
        left = math.exp((self._since_s - self.clock.time) / lag_s) if lag_s else 0.0
        return self.goal + (self._start - self.goal) * left

    def power_on(self) -> None:
        self._events = _POWERED_ON
        self.turn_to(self._spec.lowest)

    def turn_to(self, goal: float) -> None:
        """As a command or its front panel does."""
        self._start, self.goal, self._since_s = self.value, goal, self.clock.time
        self._changed()

    def unsolicited(self) -> None:
        self._answer_with(self._number(self._spec.highest))

    def handle(self, frame: bytes) -> None:
        line, is_ieee = frame.decode("latin-1").strip(), self.settings.get("ieee488", True)
        if line == "*IDN?" and is_ieee:
            self._answer_with(f"Emulated,{self.settings.get('identity') or 'SCPI instrument'},0,1.0")
        elif line == "*ESR?" and is_ieee:
            self._answer_with(str(self._events))
            self._events = 0
        elif line and line == self.settings.get("read_back", "").strip():
            self._answer_with(self._number(self.value))
        elif command := self._command.fullmatch(line):
            try:
                self.turn_to(float(command[1]) / self._scale)
            except ValueError:
                self._events |= _BAD_VALUE
        elif line:
            self._events |= _BAD_COMMAND

    def _number(self, value: float) -> str:
        return ",".join(["0"] * (self.settings.get("field", 1) - 1) + [f"{value * self._scale:+.9E}"])

    def _answer_with(self, reply: str) -> None:
        self.send(reply + {"LF": "\n", "CR": "\r", "CRLF": "\r\n"}[self.settings.get("reply_ending", "LF")])

    def _is_serial(self) -> bool:
        return "::" not in self.settings["address"]

    def _settings_for(self, port: int) -> dict[str, Any]:
        return {"address": f"TCPIP::{HOST}::{port}::SOCKET", "visa_library": "@py"}


class FurtherAxis(Axis):
    def __init__(self, clock: SimulatedClock, spec: FurtherSetting, changed: Callable[[], None]) -> None:
        super().__init__(clock, (spec.lowest + spec.highest) / 2, (spec.lowest, spec.highest), 0.0)
        self._changed = changed

    @property
    def value(self) -> float:
        return self.carriage_mm(self._clock.time)

    goal = value

    def move(self, target_mm: float, speed: float, acceleration: float, start_s: float = 0.0) -> None:
        super().move(target_mm, speed, acceleration, start_s)
        self._clock.at(self.rests_at_s, self._changed)


class StandIn:
    """In the place of a Python function, which a dry run must not call, or of the operator's hand."""

    def __init__(self, spec: FurtherSetting, changed: Callable[[], None]) -> None:
        self.value, self._changed = spec.lowest, changed

    @property
    def goal(self) -> float:
        return self.value

    def turn_to(self, goal: float) -> None:
        self.value = goal
        self._changed()


def affected(scene: np.ndarray, effects: Mapping[str, float]) -> np.ndarray:
    """`effects` gives, for "contrast" and "blur", how far its setting is from its lowest (0) to its highest (1)."""
    if "blur" in effects:
        spread = abs(2 * effects["blur"] - 1) * _MOST_BLUR * np.array(scene.shape)
        scene = ndimage.gaussian_filter(scene, spread, mode="nearest")
    return scene * np.interp(effects.get("contrast", 1.0), (0, 1), (_LEAST_CONTRAST, 1))
