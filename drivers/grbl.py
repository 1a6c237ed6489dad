"""Grbl 1.1, grblHAL and FluidNC controllers, driven in machine coordinates. Nothing is ever written to the EEPROM."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat

from maskraster.config.clock import Clock
from maskraster.config.geometry import Point
from maskraster.drivers.base_stage import BaseStage, Report, StageSettings
from maskraster.drivers.errors import DeviceError, PositionLostError, ReplyError
from maskraster.drivers.grbl_firmware import Firmware
from maskraster.drivers.link import Link
from maskraster.drivers.motion import apart_mm
from maskraster.drivers.stage import StageInfo

_HOLD, _RESET = b"!", b"\x18"
_XY = r"(-?\d+\.\d+),(-?\d+\.\d+)(?:,-?\d+\.\d+)*"
_STATE = r"(Idle|Run|Hold:\d|Jog|Alarm|Door:\d|Check|Home|Sleep)(?::\d+)?"
"""grblHAL may add a reason to Run and Alarm."""
_REPORT = re.compile(rf"<{_STATE}\|([MW])Pos:{_XY}(?:\|\w+:[-\w.,]*)*>", re.ASCII)
_GREETING = re.compile(r"Grbl(?:HAL)? ")
_STARTUP_LINE = re.compile(r">(.*):(?:ok|error:\d+)")
"""The echo of a stored line, which runs after each reset and each homing. Every move states its own modes."""
_MOTION = re.compile(r"G(28|30)(?![.\d])|^(?!.*G(10|92|43\.1)).*[XYZ]")
"""A return to a stored position, or axis words that do not just set an offset."""
_ALARMS = {
    "1": "ran into a limit switch",
    "2": "refused a move beyond its soft limits",
    "3": "was reset while moving",
    "6": "was reset while homing",
    "7": "saw its safety door open while homing",
    "8": "could not pull off its home switch (raise $27)",
    "9": "found no home switch (stock firmware homes Z first, so an XY stage needs a build without Z)",
}
_ERRORS = {"5": "homing is off ($22)", "8": "it is not idle", "9": "it is locked by an alarm", "22": "it has no feed"}


class GrblSettings(StageSettings):
    report_interval_s: PositiveFloat = 0.2
    """How often the position may be asked during a sweep. GRBL's authors advise five times a second at most."""
    boot_s: NonNegativeFloat = 2.5
    """How long to wait for the greeting, since opening the port restarts most Arduino boards."""


class Grbl(BaseStage):
    NAME = "GRBL controller"
    Settings = GrblSettings

    def __init__(self, settings: Any, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._link = self._links[0]
        self._mm_per_unit = 1.0
        self._work_offset: tuple[float, float] | None = None
        self._deaf = False
        """After a limit alarm it hears nothing but a reset."""
        self._awaiting_ok = False
        """For `$H`, or for the `G4 P0` after a move. `Idle` alone may be reported before a move has begun."""
        self._just_reset = False
        """Until its first report after a reset, an alarm only says that it wants homing, as grblHAL's does."""

    def _identify(self) -> StageInfo:
        self._await_greeting()
        self._restart()
        try:
            firmware = Firmware(self._command)
            self._mm_per_unit, info = firmware.mm_per_unit(), firmware.describe(self._settings.home_switches)
        except KeyError as missing:
            raise self._link.garbled(f"no {missing.args[0]}", "$I and $$") from None
        began = self._clock.now()
        self._check_lock(info.can_home)
        return replace(info, status_s=self._clock.now() - began)

    def _home(self) -> None:
        self._awaiting_ok = True
        self._send_motion(self._link, b"$H\n")
        self._await_homing(self._homing_is_over)
        if self._report()[0] != "Idle":
            raise self._lost("did not end its homing at rest")

    def _homing_is_over(self) -> bool:
        """`?` goes unanswered while it homes, so only the `ok` tells."""
        while self._awaiting_ok and self._link.has_line():
            self._take_unasked(self._line(), "$H")
        return not self._awaiting_ok

    def _start_move(self, target: Point, speed_mm_s: float) -> None:
        if self._awaiting_ok:
            self._status()
        if self._awaiting_ok:
            raise DeviceError("The GRBL controller is still busy with a move. Wait for it, or halt it.")
        start = self._position or self._report()[1]
        # The feed is along the path, whereas the speed is that of the axis that goes furthest.
        slant = math.dist(start, target) / apart_mm(start, target) if start != target else 1.0
        line = f"G21G90G94G53G1X{target.x_mm:.4f}Y{target.y_mm:.4f}F{60 * speed_mm_s * slant:.3f}"
        self._send_motion(self._link, f"{line}\n".encode())
        self._replies_to(line)
        self._awaiting_ok = True
        self._link.write(b"G4P0\n")

    def _status(self) -> Report:
        asked_s, (state, position) = self._clock.now(), self._report()
        if state == "Alarm" and self._referenced:
            raise self._lost("is locked by an alarm")
        if state.startswith(("Hold", "Door", "Check", "Sleep")):
            self._refuse_if_halted()
            raise DeviceError(f"The GRBL controller is in its {state} state. Release its hold or door, and reconnect.")
        self._await_confirmation("move", state == "Idle" and self._awaiting_ok)
        return Report(position, self._awaiting_ok or state not in ("Idle", "Alarm"), (asked_s, asked_s))

    def _stop_bytes(self, link: Link) -> bytes:
        return _RESET if self._homing else _HOLD  # a hold keeps the position, but homing ignores it

    def _recover(self) -> None:
        self._restart()
        self._check_lock(self._info.can_home)

    def _await_greeting(self) -> None:
        deadline = self._clock.now() + self._settings.boot_s
        while self._clock.now() < deadline:
            self._clock.sleep(0.1)
            while self._link.has_line():
                if "Grbl" in self._link.read_line():
                    self._distrust()
                    return

    def _restart(self) -> None:
        """Hold, then reset at rest: that empties the queue and keeps the position. Stale lines end at the greeting."""
        if re.search(rb"Grbl|ALARM", self._link.discard()):
            self._distrust()
        self._link.write(_HOLD)
        self._await_rest(self._is_braking)
        self._awaiting_ok = self._deaf = False
        self._link.write(_RESET)
        deadline = self._link.deadline()
        while not re.search(rf"{_GREETING.pattern}\S+ \[", line := self._link.read_line(deadline)):
            if "ALARM" in line:
                self._distrust()
        if re.search(r"Grbl 0\.", line):
            raise DeviceError(f"The {self._link.name} runs {line.partition(' [')[0]}. Update it to Grbl 1.1.")
        self._just_reset = True

    def _is_braking(self) -> bool:
        for _ in range(0 if self._deaf else 2):
            with suppress(ReplyError, PositionLostError):
                return self._raw_report()[1] in ("Run", "Hold:1", "Jog", "Door:2", "Door:3")
            self._clock.sleep(1.0)
        return False  # silent, and by now the hold has stopped it

    def _check_lock(self, can_home: bool) -> None:
        state, self._just_reset = self._report()[0], False
        if state == "Alarm":
            self._distrust()
            if not can_home:
                self._command("$X")

    def _report(self) -> tuple[str, Point]:
        """The state and the machine position."""
        state, frame, x, y = self._raw_report().group(1, 2, 3, 4)
        offset = self._work_offset if frame == "W" else (0.0, 0.0)
        if offset is None:
            raise self._link.garbled("a work position with no offset", "?")
        return state, Point((float(x) + offset[0]) * self._mm_per_unit, (float(y) + offset[1]) * self._mm_per_unit)

    def _raw_report(self) -> re.Match[str]:
        self._link.write(b"?")
        deadline = self._link.deadline()
        while not (report := _REPORT.fullmatch(line := self._line(deadline))):
            self._take_unasked(line, "?")
        if offset := re.search(rf"WCO:{_XY}", line):  # sent only now and then
            self._work_offset = float(offset[1]), float(offset[2])
        return report

    def _command(self, line: str) -> list[str]:
        self._link.write(f"{line}\n".encode())
        return self._replies_to(line)

    def _replies_to(self, command: str) -> list[str]:
        deadline, lines = self._link.deadline(), []
        while (line := self._line(deadline)) != "ok":
            if not line.isascii() or not line.startswith(("$", "[", "<")):
                self._take_unasked(line, command)
            lines.append(line)
        return lines

    def _take_unasked(self, line: str, command: str) -> None:
        if line == "ok" and self._awaiting_ok:
            self._awaiting_ok = False
        elif code := re.fullmatch(r"error:(\d+)", line):
            self._awaiting_ok = False
            reason = f": {_ERRORS[code[1]]}" if code[1] in _ERRORS else ""
            raise DeviceError(f"The GRBL controller refused {command} with {line}{reason}. Check its $ settings.")
        elif line and not re.fullmatch(r"\[.*\]", line) and not _REPORT.fullmatch(line):
            raise self._link.garbled(line, command)

    def _line(self, deadline: float | None = None) -> str:
        """An alarm or a greeting fails whatever is in flight, although an `ok` may come with it."""
        line = self._link.read_line(deadline)
        if startup := _STARTUP_LINE.fullmatch(line):
            if _MOTION.search(startup[1].upper()):
                self._link.write(_HOLD)
                raise DeviceError(
                    f"The GRBL controller's startup line {startup[1]} moves the stage at each reset. "
                    "Clear it with $N0= or $N1=."
                )
            return ""
        if alarm := re.search(r"ALARM:(\d+)", line):
            if self._just_reset:
                return ""
            self._deaf = alarm[1] in ("1", "2")
            raise self._lost(_ALARMS.get(alarm[1], f"raised alarm {alarm[1]}"))
        if _GREETING.search(line):
            self._refuse_if_halted()
            raise self._lost("restarted")
        return line
