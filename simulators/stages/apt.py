"""A Thorlabs KDC101, LTS150 or BSC203, in the binary APT protocol."""

import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from maskraster.simulators.axis import Axis
from maskraster.simulators.bench import Bench
from maskraster.simulators.faults import Fault
from maskraster.simulators.stages.motors import Motor, MotorController

_STAND_ALONE, _RACK = 0x50, 0x11
_MESSAGES_WITHOUT_KEEP_ALIVE = 50
_LIMIT, _POSITION_ERROR = 0x1, 0x4000


class AptEmulator(MotorController):
    def __init__(self, settings: Mapping[str, Any], bench: Bench, carries: Sequence[int] = (0, 1)) -> None:
        super().__init__(settings, bench, carries)
        self._servo = settings["motor"] == "servo"
        self._counts = settings["counts_per_mm"]
        speed, acceleration = (22.369621, 0.00763550) if self._servo else (21987328 / 409600, 4506 / 409600)
        self._speed_unit = settings.get("speed_scale") or self._counts * speed
        self._acceleration_unit = settings.get("acceleration_scale") or self._counts * acceleration
        self.digital_inputs = 0
        """A bit for each of six, which status messages carry from 0x100000 up."""
        if not self._servo:
            self.unnoticed |= {Fault.STALL}

    def channel(self, letter: str, default_index: int) -> int:
        return 0x20 + bay if (bay := self.settings.get(f"{letter}_bay")) else _STAND_ALONE

    def power_on(self) -> None:
        super().power_on()
        self._unacknowledged, self._muted = 0, False
        self._homing_speeds = dict.fromkeys(self.motors, self.mechanics.speed_mm_s)
        for address, motor in self.motors.items():
            motor.enabled = address == _STAND_ALONE
            if not motor.enabled:  # a rack can power up with speeds near zero
                motor.speed_mm_s = self._homing_speeds[address] = 0.001

    def unsolicited(self) -> None:
        self._status_message(0x0491 if self._servo else 0x0481, next(iter(self.motors)))

    def trip(self, axis: Axis, fault: Fault) -> None:
        address, motor = self.motor_of(axis)
        motor.flags.add(_POSITION_ERROR if fault is Fault.STALL else _LIMIT)
        self.brake(motor, partial(self._end_of_move, 0x0466, address), abrupt=True)

    def handle(self, frame: bytes) -> None:
        message, first, second, destination = struct.unpack_from("<HBBB", frame)
        address = destination & 0x7F
        if message == 0x0005 and address in (*self.motors, _STAND_ALONE if _STAND_ALONE in self.motors else _RACK):
            self._identify(address)
        elif message == 0x0492:
            self._unacknowledged = 0
        elif message in (0x046B, 0x046C):
            self._muted = message == 0x046B
        elif address in self.motors and first:
            try:
                self._command(message, address, second, frame[8:])
            except struct.error:
                return  # like any other bad command, it is ignored

    def _frame_length(self, data: bytes) -> int:
        if len(data) < 6:
            return 0
        length = 6 + (min(struct.unpack_from("<H", data, 2)[0], 255) if data[4] & 0x80 else 0)
        return length if len(data) >= length else 0

    def _command(self, message: int, address: int, parameter: int, payload: bytes) -> None:
        motor = self.motors[address]
        match message:
            case 0x0210:
                motor.enabled = parameter == 1
                motor.flags.discard(_POSITION_ERROR)
            case 0x0411:
                self._reply(0x0412, address, "i", round(motor.axis.count_mm * self._counts))
            case 0x0413:
                _, acceleration, speed = struct.unpack("<3i", payload)
                motor.speed_mm_s = max(speed, 1) / self._speed_unit
                motor.acceleration_mm_s2 = max(acceleration, 1) / self._acceleration_unit
            case 0x0414:
                acceleration = round(motor.acceleration_mm_s2 * self._acceleration_unit)
                self._reply(0x0415, address, "3i", 0, acceleration, round(motor.speed_mm_s * self._speed_unit))
            case 0x0440:
                self._homing_speeds[address] = max(struct.unpack("<2H2i", payload)[2], 1) / self._speed_unit
            case 0x0441:
                self._reply(0x0442, address, "2H2i", 2, 1, round(self._homing_speeds[address] * self._speed_unit), 0)
            case 0x0443 if motor.enabled:
                self._home(motor, address)
            case 0x0448 | 0x0453 if motor.enabled:
                target_mm = struct.unpack("<i", payload)[0] / self._counts
                self._move(motor, address, target_mm + (motor.axis.count_mm if message == 0x0448 else 0.0))
            case 0x0465:
                self.brake(motor, partial(self._end_of_move, 0x0466, address), abrupt=parameter == 1)
            case 0x0480 | 0x0490:
                self._status_message(message + 1, address)

    def _home(self, motor: Motor, address: int) -> None:
        motor.flags.discard(_LIMIT)
        speed, motor.speed_mm_s = motor.speed_mm_s, self._homing_speeds[address]
        self.home(motor, lambda: self.send(struct.pack("<H4B", 0x0444, 1, 0, 0x01, address)))
        motor.speed_mm_s = speed

    def _move(self, motor: Motor, address: int, target_mm: float) -> None:
        """It has no soft limits: a move too far ends on the switch."""
        motor.flags.discard(_LIMIT)
        lowest, highest = (end - motor.axis.slip_mm for end in motor.axis.ends_mm)
        if lowest < target_mm < highest:
            self.drive(motor, target_mm, partial(self._end_of_move, 0x0464, address))
        else:
            self.drive(motor, min(max(target_mm, lowest), highest), partial(self.trip, motor.axis, Fault.LIMIT_SWITCH))

    def _end_of_move(self, message: int, address: int) -> None:
        if not self._muted:
            self._status_message(message, address)

    def _status_message(self, message: int, address: int) -> None:
        self._unacknowledged += 1
        if self._unacknowledged > _MESSAGES_WITHOUT_KEEP_ALIVE:
            return
        motor = self.motors[address]
        moving = (0x10 if motor.axis.goal_mm > motor.axis.count_mm else 0x20) * motor.axis.moving
        bits = sum(motor.flags) | moving | 0x200 * motor.homing | 0x400 * motor.homed | 0x80000000 * motor.enabled
        self._reply(
            message, address, "i4xI", round(motor.axis.count_mm * self._counts), bits | self.digital_inputs << 20
        )

    def _identify(self, address: int) -> None:
        in_rack = _STAND_ALONE not in self.motors
        prefix, model = (70, b"BSC203") if in_rack else (27, b"KDC101") if self._servo else (45, b"LTS150")
        serial = prefix * 10**6 + self.carries[0] + 1
        payload = struct.pack("<i8sH4B60x3H", serial, model, 16, 0, 0, 3, 0, 1, 0, 3 if in_rack else 1)
        self.send(struct.pack("<HHBB", 0x0006, len(payload), 0x81, address) + payload)

    def _reply(self, message: int, address: int, layout: str, *values: int) -> None:
        payload = struct.pack(f"<H{layout}", 1, *values)
        self.send(struct.pack("<HHBB", message, len(payload), 0x81, address) + payload)

    def _limits(self, axis: Axis) -> tuple[float, float]:
        travel = self.settings["travel_mm"]
        return (0.0, travel) if self.bench.has_switches else (axis.count_mm - travel, axis.count_mm + travel)
