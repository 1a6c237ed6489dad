"""Zaber devices in the ASCII protocol. Each command carries an id and a checksum, and each reply is matched by them."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import Field, PositiveFloat

from maskraster.config.clock import Clock
from maskraster.drivers.axis_stage import Axis, AxisFacts, AxisStage, AxisStageSettings, AxisState
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.link import Link
from maskraster.drivers.stage import StageInfo

_REPLY = re.compile(
    r"@((\d\d) (\d) (?:(\d\d) )?(OK|RJ) (IDLE|BUSY) ([A-Z]{2}|--) ([-\w. ]+))(?::([0-9A-F]{2}))?", re.ASCII
)
_SPEED_UNIT = 1.6384
_ACCELERATION_UNIT = 1.6384e-4
_FAULTS = {
    "FS": "a stall",
    "FE": "a limit switch fault",
    "WL": "an unexpected limit switch",
    "FQ": "an encoder fault",
    "FD": "its driver is off",
    "FO": "its driver is off",
    "FH": "its emergency stop input",
    "FV": "a supply fault",
    "FM": "its motor is too hot",
}


class ZaberSettings(AxisStageSettings):
    microstep_um: PositiveFloat
    """The size of one microstep, from the stage's data sheet. The device cannot tell it."""
    y_microstep_um: PositiveFloat | None = None
    """The size of Y's microstep, if it differs."""
    travel_mm: PositiveFloat | None = None
    """The data sheet's travel of the longer axis. If given, it checks the microstep size."""
    x_device: int = Field(1, ge=1, le=99)
    """X's device number on the daisy chain."""
    x_axis: int = Field(1, ge=1, le=9)
    """X's axis on that device."""
    y_device: int = Field(2, ge=1, le=99)
    """Y's device number: 1 if a two-axis controller drives both."""
    y_axis: int = Field(1, ge=1, le=9)
    """Y's axis on that device: 2 if a two-axis controller drives both."""

    @property
    def channels(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.x_device, self.x_axis), (self.y_device, self.y_axis)


class _Reply(NamedTuple):
    busy: bool
    flag: str
    data: str


def _checksum(text: str) -> str:
    return f"{-sum(text.encode()) & 0xFF:02X}"


def _framed(text: str) -> bytes:
    return f"/{text}:{_checksum(text)}\n".encode()


class Zaber(AxisStage):
    NAME = "Zaber stage"
    Settings = ZaberSettings

    def __init__(self, settings: Any, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._message_id = 0

    def _identify(self) -> StageInfo:
        info = super()._identify()
        found_mm = max(high - low for low, high in zip(info.lowest, info.highest, strict=True))
        stated_mm = self._settings.travel_mm
        if not (0.9 * stated_mm < found_mm < 1.1 * stated_mm if stated_mm else 1 < found_mm < 4000):
            raise DeviceError(
                f"With this microstep_um the Zaber stage would travel {found_mm:.4g} mm"
                + (f" instead of {stated_mm:g} mm" if stated_mm else "")
                + ". Look the microstep size up for this model and resolution."
            )
        return info

    def _get_in_step(self, axis: Axis) -> str:
        axis.link.discard()
        device = axis._replace(channel=(axis.channel[0], 0))
        version = self._command(device, "get version").data
        model = self._command(device, "get deviceid" if version.startswith("6.") else "get device.id").data
        return f"Zaber device {model}, firmware {version}"

    def _describe(self, axis: Axis) -> AxisFacts:
        lowest, highest, speed, acceleration = (
            self._millimetres(axis, self._command(axis, f"get {name}"))
            for name in ("limit.min", "limit.max", "maxspeed", "accel")
        )
        # An acceleration of 0 means no ramp at all.
        return AxisFacts(lowest, highest, speed / _SPEED_UNIT, acceleration / _ACCELERATION_UNIT or 1e4)

    def _enable(self, axis: Axis) -> None:
        flags = self._command(axis, "warnings clear").data.split()
        if "FO" in flags or "FD" in flags:
            self._command(axis, "driver enable")
        if "WR" in flags and not self._settings.home_switches:
            self._command(axis, f"set pos {self._command(axis, 'get pos').data}")

    def _set_speed(self, axis: Axis, speed_mm_s: float) -> None:
        self._command(axis, f"set maxspeed {max(1, round(speed_mm_s / self._step_mm(axis) * _SPEED_UNIT))}")

    def _begin_homing(self, axis: Axis) -> None:
        self._command(axis, "home", moves=True)

    def _begin_move(self, axis: Axis, target_mm: float) -> None:
        self._command(axis, f"move abs {round(target_mm / self._step_mm(axis))}", moves=True)

    def _poll(self, axis: Axis) -> AxisState:
        asked_s, reply = self._clock.now(), self._command(axis, "get pos")
        flags = [reply.flag]
        if reply.flag[0] == "W" and reply.flag != "WR":  # a reply shows only the gravest flag
            flags = self._command(axis, "warnings").data.split()[1:]
        faults = [f"{_FAULTS.get(flag, 'a fault')} ({flag})" for flag in flags if flag[0] == "F" or flag == "WL"]
        homed = "WR" not in flags and not ("WH" in flags and self._settings.home_switches)
        fault = ", ".join(faults) or None
        return AxisState(self._millimetres(axis, reply), reply.busy, homed, fault=fault, asked_s=asked_s)

    def _stop_bytes(self, link: Link) -> bytes:
        """Without an id, so that the replies are passed over. Other devices on the chain are left alone."""
        return b"".join(_framed("{} {} stop".format(*axis.channel)) for axis in self._axes_on(link))

    def _step_mm(self, axis: Axis) -> float:
        return ((self._settings.y_microstep_um if axis.name == "Y" else None) or self._settings.microstep_um) / 1000

    def _millimetres(self, axis: Axis, reply: _Reply) -> float:
        if not re.fullmatch(r"-?\d+", reply.data):
            raise axis.link.garbled(reply.data, "a request for a number")
        return int(reply.data) * self._step_mm(axis)

    def _command(self, axis: Axis, command: str, moves: bool = False) -> _Reply:
        self._message_id = (self._message_id + 1) % 100
        frame = _framed("{} {} {:02} {}".format(*axis.channel, self._message_id, command))
        if moves:
            self._send_motion(axis.link, frame)
        else:
            axis.link.write(frame)
        reply = self._reply(axis, command)
        if reply[5] == "RJ":
            remedy = " (send it `tools parking unpark`)" if reply[8] == "PARKED" else ""
            raise self._refused(axis, command, reply[8] + remedy)
        return _Reply(reply[6] == "BUSY", reply[7], reply[8])

    def _reply(self, axis: Axis, command: str) -> re.Match[str]:
        """Alerts, info lines and replies to other commands are passed over."""
        deadline, damaged = axis.link.deadline(), None
        with suppress(ReplyError):
            while True:
                line = axis.link.read_line(deadline)
                reply = _REPLY.fullmatch(line, max(line.rfind("@"), 0))
                if not reply or reply[9] not in (None, _checksum(reply[1])):
                    damaged = damaged if line.startswith(("!", "#")) else line
                elif (int(reply[2]), int(reply[3]), reply[4]) == (*axis.channel, f"{self._message_id:02}"):
                    return reply
        if damaged:
            raise axis.link.garbled(damaged, command)
        raise ReplyError(
            f"Device {axis.channel[0]} of the {axis.link.name} did not reply. Check its power, the cable, the baud "
            "rate and the device numbers (new devices may all be number 1, or speak the binary protocol)."
        )
