"""A PI C-884, or C-863s alone or on a daisy chain, in GCS 2.0."""

import re
from collections.abc import Callable

from maskraster.simulators.axis import Axis
from maskraster.simulators.faults import Fault
from maskraster.simulators.stages.motors import Motor, MotorController, number

_QUERIES: dict[str, Callable[[Motor], float]] = {
    "POS?": lambda motor: motor.axis.count_mm,
    "MOV?": lambda motor: motor.axis.goal_mm,
    "TMN?": lambda motor: motor.lowest_mm,
    "TMX?": lambda motor: motor.highest_mm,
    "VEL?": lambda motor: motor.speed_mm_s,
    "ACC?": lambda motor: motor.acceleration_mm_s2,
    "DEC?": lambda motor: motor.acceleration_mm_s2,
    "ONT?": lambda motor: motor.enabled and not motor.axis.moving,
    "SVO?": lambda motor: motor.enabled,
    "FRF?": lambda motor: motor.homed,
    "RON?": lambda motor: "unreferenced moves" not in motor.flags,
}
_SYNTAX, _UNKNOWN, _NOT_READY, _OUT_OF_RANGE, _BAD_SPEED, _STOPPED, _BAD_AXIS = 1, 2, 5, 7, 8, 10, 15
_NOT_FOR_THIS_STAGE = 34


class GcsEmulator(MotorController):
    FRAME = re.compile(rb"(?:\d+ )?[\x04\x05\x07\x18]|[^\n]*\n")
    has_eax = False
    """Whether it is a model whose servo stays off until EAX has enabled the axis."""
    refuses_ron = False
    """Whether its stages have a fixed way of referencing."""

    def channel(self, letter: str, default_index: int) -> tuple[int, str]:
        return self.settings.get(f"{letter}_unit") or 1, str(super().channel(letter, default_index))

    def power_on(self) -> None:
        super().power_on()
        self.errors = {unit: 0 for unit, _ in self.motors}
        self._axes_enabled: dict[Axis, bool] = {}

    def unsolicited(self) -> None:
        self.send("1=1\n")

    def trip(self, axis: Axis, fault: Fault) -> None:
        (unit, _), motor = self.motor_of(axis)
        self.brake(motor, abrupt=True)
        self.errors[unit], motor.enabled = (-1024, False) if fault is Fault.STALL else (216, True)

    def handle(self, frame: bytes) -> None:
        words = frame.decode("latin-1").split()
        addressed = len(words) > 1 and bool(re.fullmatch("[0-9]{1,3}", words[0]))
        unit = int(words.pop(0)) if addressed else 1
        if unit not in self.errors or not words:
            return
        motors = {name: motor for (owner, name), motor in self.motors.items() if owner == unit}
        try:
            outcome = self._execute(unit, motors, words[0].upper(), words[1:])
        except KeyError:
            outcome = _BAD_AXIS
        except ValueError:
            outcome = _SYNTAX
        if isinstance(outcome, list):
            self.send(f"0 {unit} " * addressed + " \n".join(outcome) + "\n")
        elif outcome:
            self.errors[unit] = outcome

    def _execute(self, unit: int, motors: dict[str, Motor], name: str, words: list[str]) -> list[str] | int:
        """The lines of a reply, or an error code."""
        if name in _QUERIES:
            values = {axis: _QUERIES[name](motors[axis]) for axis in words or motors}
            return [f"{axis}={at:d}" if isinstance(at, bool) else f"{axis}={at:.6f}" for axis, at in values.items()]
        match name:
            case "*IDN?":
                model = "C-884.4DC" if len(motors) > 1 else "C-863.12"
                return [f"(c)2015 Physik Instrumente (PI) GmbH & Co. KG, {model}, 0, 1.0.0"]
            case "CSV?":
                return ["2.0"]
            case "SAI?":
                return list(motors)
            case "ERR?":
                code, self.errors[unit] = self.errors[unit], 0
                return [str(code)]
            case "\x05":
                return [f"{sum(motor.axis.moving << bit for bit, motor in enumerate(motors.values())):X}"]
            case "\x07":
                return ["\xb0" if any(motor.homing for motor in motors.values()) else "\xb1"]
            case "\x18" | "STP" | "HLT":
                for axis in words or motors:
                    self.brake(motors[axis], abrupt=name != "HLT")
                return _STOPPED
            case "FRF" | "FNL" | "FPL":
                return max(self._home(motors[axis], name) for axis in words or motors)
            case "EAX" if not self.has_eax:
                return _UNKNOWN
            case "MOV" | "MVR" | "EAX" | "SVO" | "VEL" | "ACC" | "DEC" | "RON" | "POS":
                pairs = [(motors[axis], number(value)) for axis, value in zip(words[::2], words[1::2], strict=True)]
                return max(self._set(motor, name, value) for motor, value in pairs)
        return _UNKNOWN

    def _home(self, motor: Motor, name: str) -> int:
        if not motor.enabled or "unreferenced moves" in motor.flags:
            return _NOT_READY
        share = {"FNL": 0.0, "FRF": 0.2, "FPL": 1.0}[name]  # the reference switch is seldom at zero
        self.home(motor, at_mm=motor.lowest_mm + share * (motor.highest_mm - motor.lowest_mm))
        return 0

    def _set(self, motor: Motor, name: str, value: float) -> int:
        match name:
            case "MOV" | "MVR":
                target_mm = value + (motor.axis.goal_mm if name == "MVR" else 0.0)
                if not (motor.enabled and motor.homed):
                    return _NOT_READY
                if not motor.reaches(target_mm):
                    return _OUT_OF_RANGE
                self.drive(motor, target_mm)
            case "EAX":
                self._axes_enabled[motor.axis] = bool(value)
            case "SVO" if self.has_eax and not self._axes_enabled.get(motor.axis):
                return _NOT_READY
            case "SVO":
                motor.enabled = bool(value)
            case "RON" if self.refuses_ron:
                return _NOT_FOR_THIS_STAGE
            case "RON":
                motor.flags = set() if value else {"unreferenced moves"}
            case "POS" if "unreferenced moves" in motor.flags:
                motor.axis.recount(value)
                motor.homed = True
            case "POS":
                return _NOT_READY
            case _ if value <= 0:
                return _BAD_SPEED
            case "VEL":
                motor.speed_mm_s = value
            case _:
                motor.acceleration_mm_s2 = value
        return 0
