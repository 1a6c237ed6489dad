"""Physik Instrumente controllers that speak GCS 2.0, such as the C-863 and C-884. A refusal shows in ERR? alone."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from maskraster.drivers.axis_stage import Axis, AxisFacts, AxisStage, AxisStageSettings, AxisState
from maskraster.drivers.link import NUMBER, Link

_UNKNOWN_COMMAND, _STOPPED_BY_COMMAND, _NOT_FOR_THIS_STAGE = 2, 10, 34
_MISHAPS = {216: "a limit switch", 1024: "a motion error (a stall)", -1024: "a motion error (a stall)"}
_ERRORS = _MISHAPS | {
    1: "bad syntax",
    2: "unknown command",
    5: "not referenced, or the servo is off",
    7: "target out of range",
    8: "speed out of range",
    15: "no such axis",
    17: "bad parameter",
    31: "the stage has no reference switch",
    34: "not allowed for this stage",
    45: "referencing failed",
    1005: "busy",
}
_HOMING_COMMANDS = {"reference": "FRF", "negative-limit": "FNL", "positive-limit": "FPL"}
AxisName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]{1,16}$"), BeforeValidator(str)]


class GcsSettings(AxisStageSettings):
    x_axis: AxisName = "1"
    """The controller's name for X."""
    y_axis: AxisName = "2"
    """The controller's name for Y: 1 if Y has a single-axis controller of its own."""
    x_unit: int | None = Field(None, ge=1, le=16)
    """The address of X's controller on a daisy chain. Left out without a chain."""
    y_unit: int | None = Field(None, ge=1, le=16)
    """The address of Y's controller on the chain."""
    home_to: Literal["reference", "negative-limit", "positive-limit"] = "reference"
    """The switch that homing looks for."""

    @property
    def channels(self) -> tuple[tuple[int | None, str], tuple[int | None, str]]:
        return (self.x_unit, self.x_axis), (self.y_unit, self.y_axis)


class Gcs(AxisStage):
    NAME = "PI controller"
    Settings = GcsSettings

    def _get_in_step(self, axis: Axis) -> str:
        axis.link.discard()
        axis.link.write(_addressed(axis, "*IDN?\n"))
        identity = axis.link.skip_to(r"Physik Instrumente.*", "*IDN?")
        if self._error(axis) in _MISHAPS:
            self._distrust()
        names = self._axis_names(axis)
        if axis.channel[1] not in names:
            raise self._refused(axis, f"axis {axis.channel[1]}", f"its axes are {', '.join(names)}")
        return identity

    def _axis_names(self, axis: Axis) -> list[str]:
        """Every line of a reply but the last ends in a space."""
        axis.link.write(_addressed(axis, "SAI?\n"))
        deadline, lines = axis.link.deadline(), ["  "]
        while lines[-1].endswith(" "):
            lines.append(axis.link.read_line(deadline))
            if not re.fullmatch(r"(0 \d+ )?\w+ ?", lines[-1], re.ASCII):
                raise axis.link.garbled(lines[-1], "SAI?")
        return [line.split()[-1] for line in lines[1:]]

    def _describe(self, axis: Axis) -> AxisFacts:
        lowest, highest, speed, up, down = (self._get(axis, name) for name in ("TMN", "TMX", "VEL", "ACC", "DEC"))
        return AxisFacts(lowest, highest, speed, min(up, down))

    def _enable(self, axis: Axis) -> None:
        self._error(axis)
        self._set(axis, "EAX", "1", harmless=_UNKNOWN_COMMAND)  # only some models have it, and those need it
        self._set(axis, "SVO", "1")
        if self._settings.home_switches:
            self._set(axis, "RON", "1", harmless=_NOT_FOR_THIS_STAGE)  # such a stage is always referenced by a move
        elif not self._get(axis, "FRF"):
            self._set(axis, "RON", "0")
            self._set(axis, "POS", f"{self._get(axis, 'POS'):.6f}")

    def _set_speed(self, axis: Axis, speed_mm_s: float) -> None:
        self._set(axis, "VEL", f"{speed_mm_s:.6f}")

    def _begin_homing(self, axis: Axis) -> None:
        self._drive(axis, f"{_HOMING_COMMANDS[self._settings.home_to]} {axis.channel[1]}")

    def _homing_is_over(self, axis: Axis) -> bool:
        return self._ask(axis, "\x07", "[\xb0\xb1]") == "\xb1" and super()._homing_is_over(axis)

    def _begin_move(self, axis: Axis, target_mm: float) -> None:
        self._drive(axis, f"MOV {axis.channel[1]} {target_mm:.6f}")

    def _poll(self, axis: Axis) -> AxisState:
        on_target = self._get(axis, "ONT")
        asked_s, position_mm = self._clock.now(), self._get(axis, "POS")
        powered, homed = (bool(self._get(axis, name)) for name in ("SVO", "FRF"))
        return AxisState(position_mm, powered and not on_target, homed, powered, _meaning(self._error(axis)), asked_s)

    def _stop_bytes(self, link: Link) -> bytes:
        """A single byte that overtakes any queued command. The servo keeps count through the abrupt stop."""
        return b"".join(dict.fromkeys(_addressed(axis, "\x18") for axis in self._axes_on(link)))

    def _drive(self, axis: Axis, command: str) -> None:
        self._send_motion(axis.link, _addressed(axis, f"{command}\n"))
        self._check(axis, command)

    def _set(self, axis: Axis, name: str, value: str, harmless: int = 0) -> None:
        command = f"{name} {axis.channel[1]} {value}"
        axis.link.write(_addressed(axis, f"{command}\n"))
        self._check(axis, command, harmless)

    def _check(self, axis: Axis, command: str, harmless: int = 0) -> None:
        code = self._error(axis)
        if code != harmless and (reason := _meaning(code)):
            raise self._lost(f"reports {reason}") if code in _MISHAPS else self._refused(axis, command, reason)

    def _error(self, axis: Axis) -> int:
        code = int(self._ask(axis, "ERR?\n", r"-?\d{1,5}"))
        return 0 if code == _STOPPED_BY_COMMAND else code

    def _get(self, axis: Axis, name: str) -> float:
        return float(self._ask(axis, f"{name}? {axis.channel[1]}\n", f"{axis.channel[1]}={NUMBER}").partition("=")[2])

    def _ask(self, axis: Axis, query: str, form: str) -> str:
        prefix = f"0 {axis.channel[0]} " if axis.channel[0] else ""
        axis.link.require_quiet()
        return axis.link.ask(_addressed(axis, query), prefix + form).removeprefix(prefix)


def _addressed(axis: Axis, command: str) -> bytes:
    return (f"{axis.channel[0]} {command}" if axis.channel[0] else command).encode()


def _meaning(code: int) -> str | None:
    return f"error {code}, {_ERRORS.get(code, 'see its manual')}" if code else None
