"""Thorlabs controllers that speak APT: KDC101, BSC20x and LTS. The frames have no checksum and no sync byte."""

import struct
from enum import IntEnum
from typing import Any, Literal

from pydantic import Field, PositiveFloat

from maskraster.config.clock import Clock
from maskraster.drivers.axis_stage import Axis, AxisFacts, AxisStage, AxisStageSettings, AxisState
from maskraster.drivers.link import Handshake, Link


class _Id(IntEnum):
    REQUEST_INFO = 0x0005
    INFO = 0x0006
    STOP_UPDATES = 0x0012
    INITIALISE = 0x0018
    FAULT = 0x0080
    FAULT_WITH_TEXT = 0x0081
    ENABLE = 0x0210
    REQUEST_POSITION = 0x0411
    SET_SPEED = 0x0413
    REQUEST_SPEED = 0x0414
    SET_HOMING = 0x0440
    REQUEST_HOMING = 0x0441
    HOME = 0x0443
    HOMED = 0x0444
    MOVE = 0x0453
    MOVED = 0x0464
    STOP = 0x0465
    STOPPED = 0x0466
    UNMUTE = 0x046C
    REQUEST_STEPPER_STATUS = 0x0480
    REQUEST_SERVO_STATUS = 0x0490
    KEEP_ALIVE = 0x0492


_HOST, _UNIT, _RACK = 0x01, 0x50, 0x11
_LIMITS, _MOVING, _IS_HOMED, _POSITION_ERROR = 0x3, 0x2F0, 0x400, 0x4000
_SERVO_TICK_S = 2048 / 6e6
_SCALES = {"servo": (_SERVO_TICK_S * 65536, _SERVO_TICK_S**2 * 65536), "stepper": (53.68, 4506 / 409600)}
"""What 1 count/s and 1 count/s² are on the wire."""
_CRAWL = 0.05
"""A BSC can power up with speeds below this. The slowest stage's figures then take their place."""
_SAFE_SPEED_MM_S, _SAFE_ACCELERATION_MM_S2 = 2.0, 1.5


class AptSettings(AxisStageSettings):
    handshake: Handshake = "rts-cts"
    """The serial port's flow control."""
    motor: Literal["servo", "stepper"]
    """A KDC101 drives a servo; a BSC20x or an LTS, a stepper."""
    counts_per_mm: PositiveFloat
    """34554.96 for Z8 and MTS50 stages (older sources say 34304: measure it), 409600 for an LTS150."""
    travel_mm: PositiveFloat
    """The travel of the shorter axis. The controller cannot tell it."""
    x_bay: int | None = Field(None, ge=1, le=3)
    """X's bay in a BSC20x. Left out for a stand-alone unit."""
    y_bay: int | None = Field(None, ge=1, le=3)
    """Y's bay. Two stand-alone units need a y_address instead."""
    speed_scale: PositiveFloat | None = None
    """The controller's number for 1 mm/s, for models where it does not follow from the motor and the counts."""
    acceleration_scale: PositiveFloat | None = None
    """The controller's number for 1 mm/s², likewise."""

    @property
    def channels(self) -> tuple[int, int]:
        return (0x20 + self.x_bay if self.x_bay else _UNIT), (0x20 + self.y_bay if self.y_bay else _UNIT)


def _short(message: int, destination: int, first: int = 1, second: int = 0) -> bytes:
    return struct.pack("<HBBBB", message, first, second, destination, _HOST)


def _long(message: int, destination: int, layout: str, *values: int) -> bytes:
    payload = struct.pack(f"<H{layout}", 1, *values)
    return struct.pack("<HHBB", message, len(payload), destination | 0x80, _HOST) + payload


class Apt(AxisStage):
    NAME = "Thorlabs controller"
    Settings = AptSettings

    def __init__(self, settings: Any, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._per_mm = settings.counts_per_mm
        self._per_mm_s = settings.speed_scale or self._per_mm * _SCALES[settings.motor][0]
        self._per_mm_s2 = settings.acceleration_scale or self._per_mm * _SCALES[settings.motor][1]
        self._accelerations: dict[Axis, float] = {}
        self._unfinished: set[Axis] = set()
        """Axes whose end-of-move message is still due. The status bits may lag a command, so they cannot tell."""
        self._faults: dict[Axis, str] = {}

    def _get_in_step(self, axis: Axis) -> str:
        link, unit = axis.link, _UNIT if axis.channel == _UNIT else _RACK
        for _ in range(2):  # its USB chip needs a moment on either side of a flush
            self._clock.sleep(0.05)
            link.discard()
        self._unfinished.clear()
        link.write(_short(_Id.INITIALISE, unit, 0) + _short(_Id.STOP_UPDATES, unit, 0))
        link.write(_short(_Id.KEEP_ALIVE, axis.channel, 0) + _short(_Id.UNMUTE, axis.channel, 0))
        link.write(_short(_Id.REQUEST_INFO, unit, 0))
        deadline, seen = link.deadline(), b""
        while seen != struct.pack("<HHB", _Id.INFO, 84, 0x80 | _HOST):
            seen = seen[-4:] + link.read_bytes(1, deadline)
        serial, model = struct.unpack_from("<xi8s", link.read_bytes(85, deadline))
        return f"Thorlabs {_text(model)} {serial}"

    def _describe(self, axis: Axis) -> AxisFacts:
        _, acceleration, speed = self._request(axis, _Id.REQUEST_SPEED, "iii")
        speed, acceleration = speed / self._per_mm_s, acceleration / self._per_mm_s2
        self._accelerations[axis] = acceleration if acceleration > _CRAWL else _SAFE_ACCELERATION_MM_S2
        travel = self._settings.travel_mm
        lowest = 0.0 if self._settings.home_switches else -travel
        return AxisFacts(lowest, travel, speed if speed > _CRAWL else _SAFE_SPEED_MM_S, self._accelerations[axis])

    def _enable(self, axis: Axis) -> None:
        self._faults.pop(axis, None)
        axis.link.write(_short(_Id.ENABLE, axis.channel, 1, 1))

    def _set_speed(self, axis: Axis, speed_mm_s: float) -> None:
        acceleration, speed = self._accelerations[axis] * self._per_mm_s2, speed_mm_s * self._per_mm_s
        if speed >= 2**31:
            raise self._refused(axis, "the speed", f"{speed_mm_s:g} mm/s is more than its protocol can express")
        axis.link.write(_long(_Id.SET_SPEED, axis.channel, "iii", 0, max(1, round(acceleration)), max(1, round(speed))))

    def _begin_homing(self, axis: Axis) -> None:
        self._speed_touched = True
        self._set_speed(axis, self._info.speed_mm_s)
        direction, switch, speed, offset = self._request(axis, _Id.REQUEST_HOMING, "HHii")
        if speed / self._per_mm_s <= _CRAWL:
            speed = round(_SAFE_SPEED_MM_S / 2 * self._per_mm_s)
            axis.link.write(_long(_Id.SET_HOMING, axis.channel, "HHii", direction, switch, speed, offset))
        self._drive(axis, _short(_Id.HOME, axis.channel))

    def _begin_move(self, axis: Axis, target_mm: float) -> None:
        self._drive(axis, _long(_Id.MOVE, axis.channel, "i", round(target_mm * self._per_mm)))

    def _drive(self, axis: Axis, frame: bytes) -> None:
        self._request(axis, _Id.REQUEST_POSITION, "i")  # reads away any end-of-move message of an earlier move
        self._unfinished.add(axis)
        self._send_motion(axis.link, frame)

    def _poll(self, axis: Axis) -> AxisState:
        """With no checksum, only a report that a second one bears out is believed."""
        began, (earlier_mm, earlier_bits) = self._clock.now(), self._report(axis)
        asked_s, (position_mm, bits) = self._clock.now(), self._report(axis)
        moving = bool((bits | earlier_bits) & _MOVING)
        speed = self._speed_set or 100.0
        leeway_mm = self._settings.tolerance_mm + 1.5 * speed * (self._clock.now() - began) * moving
        if abs(position_mm - earlier_mm) > leeway_mm and not self._homing:
            raise axis.link.garbled(f"{earlier_mm:.3f} mm, then {position_mm:.3f} mm", "two requests for its position")
        alarms = bits & earlier_bits
        inside = 1 < position_mm < self._settings.travel_mm - 1 and not self._homing
        fault = self._faults.get(axis)
        if alarms & _LIMITS and (inside or fault):
            fault = "a limit switch"
        elif alarms & _POSITION_ERROR:
            fault = "a position error (a stall)"
        homed = bool((bits | earlier_bits) & _IS_HOMED) if self._settings.home_switches else None
        if homed is False and not self._homing:
            self._unfinished.discard(axis)
        self._await_confirmation(axis.name, axis in self._unfinished and not moving and not fault)
        return AxisState(position_mm, moving or axis in self._unfinished, homed, fault=fault, asked_s=asked_s)

    def _report(self, axis: Axis) -> tuple[float, int]:
        request = _Id.REQUEST_SERVO_STATUS if self._settings.motor == "servo" else _Id.REQUEST_STEPPER_STATUS
        counts, bits = self._request(axis, request, "i4xI")
        return counts / self._per_mm, bits

    def _stop_bytes(self, link: Link) -> bytes:
        """Ramped, because a stepper that stops dead loses steps."""
        return b"".join(_short(_Id.STOP, axis.channel, 1, 2) for axis in self._axes_on(link))

    def _request(self, axis: Axis, request: _Id, layout: str) -> tuple[int, ...]:
        """The reply has the next id. Without the keep-alive, a controller falls silent after some 50 messages."""
        axis.link.write(_short(_Id.KEEP_ALIVE, axis.channel, 0) + _short(request, axis.channel))
        deadline = axis.link.deadline()
        while True:
            message, sender, payload = self._frame(axis.link, deadline)
            if message == request + 1 and sender == axis:
                if len(payload) < struct.calcsize(f"<H{layout}"):
                    raise axis.link.garbled(payload, request.name)
                return struct.unpack_from(f"<2x{layout}", payload)
            self._note(message, sender, payload)

    def _frame(self, link: Link, deadline: float) -> tuple[int, Axis | None, bytes]:
        header = link.read_bytes(6, deadline)
        message, length, destination, source = struct.unpack("<HHBB", header)
        has_payload = destination & 0x80
        if message > 0x0FFF or destination & 0x7F > _HOST or (has_payload and length > 255):
            raise link.garbled(header, "a request")
        sender = next((axis for axis in self._axes_on(link) if axis.channel in (source, _UNIT)), None)
        return message, sender, link.read_bytes(length, deadline) if has_payload else b""

    def _note(self, message: int, sender: Axis | None, payload: bytes) -> None:
        if message in (_Id.FAULT, _Id.FAULT_WITH_TEXT):
            self._faults[sender or self._axes[0]] = _text(payload[4:]) or "a fault"
        elif message in (_Id.MOVED, _Id.HOMED, _Id.STOPPED) and sender in self._unfinished:
            self._unfinished.remove(sender)
            if message == _Id.STOPPED and not self._halted.is_set():
                self._faults[sender] = "the move was stopped short"


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("ascii", "replace").strip()
