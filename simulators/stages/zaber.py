"""A daisy chain of Zaber devices with encoders, in the ASCII protocol."""

import re

from maskraster.simulators.axis import Axis
from maskraster.simulators.faults import Fault
from maskraster.simulators.stages.motors import Motor, MotorController, number

_COMMAND = re.compile(r"/((?:(\d{1,2})\b *(?:(\d)\b *(?:(\d{1,2})\b *)?)?)?([^:]*))(?::([0-9A-Fa-f]{2}))?")
_PRIORITY = ("FS", "FE", "WL", "WT", "WR", "NI")
_ADDED_IN_FIRMWARE_7 = {"device.id": "50000", "comm.packet.size.max": "80"}


class _Rejected(Exception):
    pass


def _checksum(text: str) -> str:
    return f"{(256 - sum(text.encode('latin-1'))) % 256:02X}"


class ZaberEmulator(MotorController):
    firmware = "7.38"

    def channel(self, letter: str, default_index: int) -> tuple[int, int]:
        return self.settings.get(f"{letter}_device", default_index), self.settings.get(f"{letter}_axis", 1)

    def power_on(self) -> None:
        """Its speeds outlast a power cut."""
        before = self.motors
        super().power_on()
        for channel, motor in self.motors.items():
            motor.speed_mm_s = before.get(channel, motor).speed_mm_s

    def unsolicited(self) -> None:
        self.send("!{:02} {} IDLE --\r\n".format(*next(iter(self.motors))))

    def trip(self, axis: Axis, fault: Fault) -> None:
        _, motor = self.motor_of(axis)
        self.brake(motor, abrupt=True)
        motor.flags.add("FS" if fault is Fault.STALL else "WL")

    def handle(self, frame: bytes) -> None:
        command = _COMMAND.fullmatch(frame.decode("latin-1").strip())
        if not command or (command[6] and command[6].upper() != _checksum(command[1])):
            return
        address, axis, message_id, words = int(command[2] or 0), int(command[3] or 0), command[4], command[5].split()
        for device in sorted({device for device, _ in self.motors if address in (0, device)}):
            motors = [motor for channel, motor in sorted(self.motors.items()) if channel[0] == device]
            chosen = [self.motors[device, axis]] if (device, axis) in self.motors else [] if axis else motors
            try:
                verdict, data = "OK", self._execute(chosen, words, device, axis)
            except _Rejected as rejection:
                verdict, data = "RJ", str(rejection)
            except ValueError:
                verdict, data = "RJ", "BADDATA"
            state = "BUSY" if any(motor.axis.moving for motor in chosen) else "IDLE"
            echo = f"{int(message_id):02} " if message_id else ""
            text = f"{device:02} {axis} {echo}{verdict} {state} {[*_flags(chosen), '--'][0]} {data}"
            self.send(f"@{text}:{_checksum(text)}\r\n" if command[6] else f"@{text}\r\n")

    def _execute(self, motors: list[Motor], words: list[str], device: int, axis: int) -> str:
        if not motors:
            raise _Rejected("BADAXIS")
        about_device = {"deviceid": "50000", "version": self.firmware}
        about_device |= {"system.axiscount": str(len(motors)), "system.serial": str(10000 + device)}
        if float(self.firmware) >= 7:
            about_device |= _ADDED_IN_FIRMWARE_7
        match words:
            case ["get", name] if name in about_device:
                if axis:
                    raise _Rejected("DEVICEONLY")
                return about_device[name]
            case ["get", name]:
                return " ".join(str(round(self._get(motor, name))) for motor in motors)
            case ["warnings"] | ["warnings", "clear"]:
                flags = _flags(motors)
                for motor in motors if len(words) == 2 else ():
                    motor.flags -= {"FS", "FE", "WL"}
                return " ".join([f"{len(flags):02}", *flags])
        for motor in motors:
            self._act(motor, words)
        return "0"

    def _get(self, motor: Motor, name: str) -> float:
        values_mm = {
            "pos": motor.axis.count_mm,
            "limit.min": motor.lowest_mm,
            "limit.max": motor.highest_mm,
            "maxspeed": motor.speed_mm_s * 1.6384,
            "accel": motor.acceleration_mm_s2 * 1.6384 / 10000,
        }
        if name not in values_mm:
            raise _Rejected("BADCOMMAND")
        return values_mm[name] / self._step_mm(motor)

    def _act(self, motor: Motor, words: list[str]) -> None:
        step_mm = self._step_mm(motor)
        match words:
            case ["move", "abs" | "rel" as kind, steps]:
                target_mm = number(steps) * step_mm + (motor.axis.count_mm if kind == "rel" else 0.0)
                if not motor.homed or not motor.lowest_mm - step_mm < target_mm < motor.highest_mm + step_mm:
                    raise _Rejected("BADDATA")
                motor.flags = motor.flags | {"NI"} if motor.axis.moving else motor.flags - {"NI"}
                self.drive(motor, target_mm)
            case ["home"]:
                self.home(motor)
            case ["stop" | "estop" as kind]:
                self.brake(motor, abrupt=kind == "estop")
            case ["set", "pos", steps]:
                motor.axis.recount(number(steps) * step_mm)
                motor.homed = True
            case ["set", "maxspeed" | "accel", value] if number(value) <= 0:
                raise _Rejected("BADDATA")
            case ["set", "maxspeed", value]:
                motor.speed_mm_s = number(value) * step_mm / 1.6384
            case ["set", "accel", value]:
                motor.acceleration_mm_s2 = number(value) * step_mm / 1.6384 * 10000
            case [] | ["driver", "enable"]:
                pass
            case _:
                raise _Rejected("BADCOMMAND")

    def _step_mm(self, motor: Motor) -> float:
        own_um = self.settings.get("y_microstep_um") if motor.axis is self.bench.axes[1] else None
        return (own_um or self.settings_of.get(motor.axis, self.settings)["microstep_um"]) / 1000

    def _limits(self, axis: Axis) -> tuple[float, float]:
        if travel := self.settings.get("travel_mm"):
            lowest = 0.0 if self.bench.has_switches else (sum(axis.needed_mm) - travel) / 2
            return lowest, lowest + travel
        return super()._limits(axis)


def _flags(motors: list[Motor]) -> list[str]:
    return [flag for flag in _PRIORITY if any(flag in m.flags or (flag == "WR" and not m.homed) for m in motors)]
