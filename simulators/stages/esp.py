"""A Newport ESP301 with servo stages."""

import re
from collections import deque

from maskraster.simulators.axis import Axis
from maskraster.simulators.faults import Fault
from maskraster.simulators.stages.motors import Motor, MotorController, number

_COMMAND = re.compile(r"(\d?)([A-Z]{2})(.*)")
_UNKNOWN, _BAD_PARAMETER, _BAD_AXIS, _NO_AXIS = 6, 7, 9, 37
_TOP_SPEED_MM_S = 300.0


class EspEmulator(MotorController):
    BAUD = 19200

    def power_on(self) -> None:
        super().power_on()
        self.errors: deque[int] = deque(maxlen=10)
        self.unit = 2
        self._queue: deque[str] = deque()
        self._waiting = False

    def unsolicited(self) -> None:
        self.send("1\r\n")

    def trip(self, axis: Axis, fault: Fault) -> None:
        channel, motor = self.motor_of(axis)
        self.errors.append(100 * channel + (3 if fault is Fault.STALL else 4 if axis.speed_mm_s > 0 else 5))
        self.brake(motor, abrupt=True)
        motor.enabled = fault is not Fault.STALL

    def handle(self, frame: bytes) -> None:
        self._queue += filter(None, re.sub(r"\s", "", frame.decode("latin-1")).upper().split(";"))
        self._work()

    def _work(self) -> None:
        while self._queue and not self._waiting:
            try:
                command = _COMMAND.fullmatch(self._queue.popleft())
                error = self._execute(*command.groups()) if command else _UNKNOWN
            except ValueError:
                error = _BAD_PARAMETER
            if error:
                self.errors.append(error)

    def _execute(self, digit: str, name: str, argument: str) -> int:
        if name in ("VE", "TE", "TB", "TS"):
            self.send(self._about_controller(name) + "\r\n")
        elif name in ("ST", "AB") and not digit:
            for motor in self.motors.values():
                self.brake(motor, abrupt=name == "AB")
        elif not digit or int(digit) not in self.motors:
            return _BAD_AXIS if digit else _NO_AXIS
        elif argument == "?" or name == "TP":
            return self._tell(self.motors[int(digit)], name)
        elif error := self._act(self.motors[int(digit)], name, argument):
            return _UNKNOWN if error < 0 else 100 * int(digit) + error
        return 0

    def _about_controller(self, name: str) -> str:
        if name == "VE":
            return "ESP301 Version 3.0.1 6/1/99"
        if name == "TS":
            moving = sum(motor.axis.moving << (channel - 1) for channel, motor in self.motors.items())
            return chr(0x40 | moving | 0x10 * any(motor.enabled for motor in self.motors.values()))
        code = self.errors.popleft() if self.errors else 0
        text = "ERROR DETECTED" if code else "NO ERROR DETECTED"
        return str(code) if name == "TE" else f"{code}, {self.clock.time * 2500:.0f}, {text}"

    def _tell(self, motor: Motor, name: str) -> int:
        answers: dict[str, object] = {
            "TP": f"{motor.axis.count_mm:.5f}",
            "MD": int(not motor.axis.moving),
            "MO": int(motor.enabled),
            "SN": self.unit,
            "SL": f"{motor.lowest_mm:g}",
            "SR": f"{motor.highest_mm:g}",
            "VA": f"{motor.speed_mm_s:g}",
            "VU": f"{_TOP_SPEED_MM_S:g}",
            "AC": f"{motor.acceleration_mm_s2:g}",
            "AG": f"{motor.acceleration_mm_s2:g}",
            "ID": "EMULATED,SN0000",
        }
        if name not in answers:
            return _UNKNOWN
        self.send(f"{answers[name]}\r\n")
        return 0

    def _act(self, motor: Motor, name: str, argument: str) -> int:
        """The axis's error code, or -1 for an unknown command."""
        value = number(argument or "0")
        if name in ("PA", "PR", "OR"):
            return self._move(motor, name, value)
        if name in ("VA", "AC", "AG") and value <= 0:
            return 1
        match name:
            case "MO" | "MF":
                motor.enabled = name == "MO"
            case "ST" | "AB":
                self.brake(motor, abrupt=name == "AB")
            case "VA" if value > _TOP_SPEED_MM_S:
                return 10
            case "VA":
                motor.speed_mm_s = value
            case "AC" | "AG":
                motor.acceleration_mm_s2 = value
            case "SL":
                motor.lowest_mm = value
            case "SR":
                motor.highest_mm = value
            case "DH":
                motor.axis.recount(value)
            case "WS":  # holds back every later command, a stop included
                self._waiting = True
                self.when(max(motor.axis.rests_at_s, self.clock.time) + value / 1000, self._go_on)
            case _:
                return -1
        return 0

    def _move(self, motor: Motor, name: str, value: float) -> int:
        target_mm = value + (motor.axis.goal_mm if name == "PR" else 0.0)
        if not motor.enabled or motor.homing:
            return 30 if motor.homing else 13
        if name == "OR":
            self.home(motor)
        elif motor.reaches(target_mm):
            self.drive(motor, target_mm)
        else:
            return 6 if target_mm > motor.highest_mm else 7
        return 0

    def _go_on(self) -> None:
        self._waiting = False
        self._work()
