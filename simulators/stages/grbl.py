"""Grbl 1.1h, grblHAL or FluidNC, homing X and Y only. Queued moves run one after another, each from rest to rest."""

import math
import re
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

from maskraster.simulators.axis import Axis
from maskraster.simulators.bench import Bench
from maskraster.simulators.faults import Fault
from maskraster.simulators.stages.controller import Controller

_GREETINGS = {
    "Grbl": "Grbl 1.1h ['$' for help]",
    "grblHAL": "GrblHAL 1.1f ['$' or '$HELP' for help]",
    "FluidNC": "Grbl 4.0 [FluidNC v4.0.0 (noradio) '$' for help]",
}
_BUILDS = {
    "Grbl": "[VER:1.1h.20190830:]\r\n[OPT:V{},15,128]\r\n",
    "grblHAL": "[VER:1.1f.20240101:]\r\n[OPT:VN{},35,1024,3,0]\r\n[NEWOPT:ENUMS,RT+,HOME]\r\n[FIRMWARE:grblHAL]\r\n",
    "FluidNC": "[VER:4.0 FluidNC v4.0.0 :]\r\n[OPT:PHS]\r\n[MSG:Machine: XY stage]\r\n",
}
_LISTED_BY_FLUIDNC = (10, 20, 21, 22, 23, 30, 32)
"""Besides those of the axes, from $100 up."""
_LOCKED = "[MSG:'$H'|'$X' to unlock]\r\n"
_REAL_TIME = re.compile(rb"[?!~\x18\x80-\xff]")
_WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))")
_BOOT_S = 1.0
_STEPS_PER_MM = 250.0


class GrblEmulator(Controller):
    FRAME = re.compile(rb"[?!~\x18\x80-\xff]|[^\r\n]*[\r\n]")  # CR and LF each end a line
    unnoticed = frozenset({Fault.LOST_STEPS, Fault.STALL})

    def __init__(self, settings: Mapping[str, Any], bench: Bench) -> None:
        super().__init__(settings, bench)
        homing = int(bench.has_switches)
        self._zero_at_home = any(lowest == 0 for lowest, _ in self.limits_mm)
        """The build option that a rig with positive coordinates must have."""
        homes_low = [
            lowest == 0 if self._zero_at_home else axis.count_mm < lowest / 2
            for axis, (lowest, _) in zip(self.axes, self.limits_mm, strict=True)
        ]
        upwards = homes_low[0] + 2 * homes_low[1]
        self.table: dict[int, float] = {
            **{0: 10, 1: 255, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 10: 1, 11: 0.01, 12: 0.002, 13: 0},
            **{20: homing, 21: 1, 22: homing, 23: upwards, 24: 25.0, 25: 500.0, 26: 250, 27: 1.0},  # limits, homing
            **{30: 1000, 31: 0, 32: 0},  # the spindle
            **dict.fromkeys((100, 101, 102), _STEPS_PER_MM),
            **dict.fromkeys((110, 111, 112), 60.0 * self.mechanics.speed_mm_s),
            **dict.fromkeys((120, 121, 122), self.mechanics.acceleration_mm_s2),
            **{130: self._travel_mm(self.axes[0]), 131: self._travel_mm(self.axes[1]), 132: 200.0},
        }
        self.work_offset = (0.0, 0.0)
        self.firmware: Literal["Grbl", "grblHAL", "FluidNC"] = "Grbl"
        self.startup_line = ""
        """What `$N0` holds."""
        self._never_opened = True

    @property
    def _can_home(self) -> bool:
        return bool(int(self.table[22]) & 1)

    def _homes_low(self, index: int) -> bool:
        return bool(int(self.table[23]) >> index & 1)

    def power_on(self) -> None:
        for axis in self.axes:
            axis.recount(0.0)
        self._restart(locked=self._can_home)

    def connected(self) -> None:
        """The first opening restarts it, as DTR does an Arduino. Later ones find it running, as through a bridge."""
        if self._never_opened:
            self._never_opened, self._state = False, "Boot"
            self.when(self.clock.time + _BOOT_S, self.power_on)

    def unsolicited(self) -> None:
        self.send("[MSG:Pgm End]\r\n")

    def trip(self, axis: Axis, fault: Fault) -> None:
        self._stop_dead()
        self._freeze(1)

    def handle(self, frame: bytes) -> None:
        if self._state == "Boot" or (self._state == "Frozen" and frame != b"\x18"):
            return
        if frame == b"\x18":
            self._reset()
        elif frame == b"?":
            self._report()
        elif frame == b"!":
            self._hold()
        elif frame == b"~":
            self._resume()
        elif frame[0] < 0x80:
            self._lines.append(re.sub(r"\s|\(.*?\)", "", frame.decode("latin-1")).upper())
            self._work()

    def _frame_length(self, data: bytes) -> int:
        """Real-time bytes are picked out even from the middle of a line."""
        urgent = _REAL_TIME.search(data)
        if urgent and urgent.start() and not re.search(rb"[\r\n]", data[: urgent.start()]):
            self._inbox = data = urgent[0] + data[: urgent.start()] + data[urgent.end() :]
        return super()._frame_length(data)

    def _limits(self, axis: Axis) -> tuple[float, float]:
        if not self.bench.has_switches:
            return super()._limits(axis)
        return (0.0, self._travel_mm(axis)) if axis.needed_mm[0] >= 0 else (-self._travel_mm(axis), 0.0)

    def _restart(self, locked: bool) -> None:
        self.cancel_pending()
        self._state = "Alarm" if locked else "Idle"
        self._lines: deque[str] = deque()
        self._moves: list[tuple[list[float], float, float]] = []
        """Target, feed and end time of the moves that a hold would have to take up again."""
        self._waiting = self._relative = self._rapid = self._report_owed = False
        self._feed, self._mm_per_unit, self._reports = 0.0, 1.0, 0
        self.send(f"\r\n{_GREETINGS[self.firmware]}\r\n")
        if not locked:
            self._run_startup_line()
        elif self.firmware == "grblHAL":
            self.send("ALARM:11\r\n[MSG:Homing cycle required]\r\n")
        else:
            self.send(_LOCKED)

    def _run_startup_line(self) -> None:
        if self.startup_line:
            error = self._g_code(self.startup_line)
            self.send(f">{self.startup_line}:{f'error:{error}' if error else 'ok'}\r\n")

    def _reset(self) -> None:
        alarm = 6 if self._state == "Home" else 3 if self.moving else 0
        if alarm:
            self._stop_dead()
            self.send(f"ALARM:{alarm}\r\n")
        if self._waiting:
            self.send("ok\r\n")  # even an interrupted line gets one
        self._restart(locked=bool(alarm) or self._state in ("Alarm", "Frozen"))

    def _stop_dead(self) -> None:
        """With no ramp, the motors overrun their count."""
        for axis in self.axes:
            overrun_mm = 0.02 * axis.speed_mm_s
            axis.stop()
            axis.slip(overrun_mm)

    def _freeze(self, alarm: int) -> None:
        self.cancel_pending()
        self._state = "Frozen"
        self.send(f"ALARM:{alarm}\r\n[MSG:Reset to continue]\r\n")

    def _hold(self) -> None:
        if self._state == "Idle":
            self.cancel_pending()
            self._state = "Hold"
            self._moves = [move for move in self._moves if move[2] > self.clock.time]
            ramp_s = max(abs(axis.speed_mm_s) for axis in self.axes) / self.table[120]
            for axis in self.axes:
                axis.stop(abs(axis.speed_mm_s) / ramp_s if axis.speed_mm_s else math.inf)

    def _resume(self) -> None:
        if self._state == "Hold" and not self.moving:
            self._state, moves, self._moves = "Idle", self._moves, []
            for target, feed, _ in moves:
                self._move(target, feed)
            if self._waiting:
                self.when(self.rests_at_s, self._finish_line)
            self._work()

    def _report(self) -> None:
        if self._state == "Home":
            self._report_owed = True
            return
        state = {"Idle": "Run" if self.moving else "Idle", "Hold": f"Hold:{self.moving:d}"}.get(self._state, "Alarm")
        self._send_report("Alarm:11" if (state, self.firmware) == ("Alarm", "grblHAL") else state)

    def _send_report(self, state: str) -> None:
        machine = [round(axis.count_mm * _STEPS_PER_MM) / _STEPS_PER_MM for axis in self.axes]
        work = [value - offset for value, offset in zip(machine, self.work_offset, strict=True)]
        position = f"MPos:{self._triple(machine)}" if int(self.table[10]) & 1 else f"WPos:{self._triple(work)}"
        feed = 60 * math.hypot(*(axis.speed_mm_s for axis in self.axes))
        offset = "" if self._reports % 10 else f"|WCO:{self._triple(self.work_offset)}"
        self._reports += 1
        self.send(f"<{state}|{position}|FS:{feed:.0f},0{offset}>\r\n")

    def _triple(self, xy: Any) -> str:
        return ",".join(f"{value / 25.4:.4f}" if self.table[13] else f"{value:.3f}" for value in (*xy, 0.0))

    def _work(self) -> None:
        while self._lines and not self._waiting and self._state in ("Idle", "Alarm"):
            line = self._lines.popleft()
            error = 11 if len(line) > 79 else self._system(line) if line.startswith("$") else self._g_code(line)
            if not self._waiting:
                self.send(f"error:{error}\r\n" if error else "ok\r\n")

    def _finish_line(self) -> None:
        self._waiting = False
        self.send("ok\r\n")
        self._work()

    def _system(self, line: str) -> int:
        if self.moving:
            return 8
        if line == "$I":
            self.send(_BUILDS[self.firmware].format("Z" * self._zero_at_home))
        elif line == "$$":
            for key, value in self.table.items():
                if self.firmware != "FluidNC" or key >= 100 or key in _LISTED_BY_FLUIDNC:
                    self.send(f"${key}={value:.3f}\r\n" if isinstance(value, float) else f"${key}={value}\r\n")
        elif self.firmware == "FluidNC" and (item := self._configuration().get(line.lower())):
            self.send(f"{line.lower()}={item}\r\n")
        elif line == "$X":
            self.send("[MSG:Caution: Unlocked]\r\n" * (self._state == "Alarm"))
            self._state = "Idle"
        elif line == "$H":
            return self._home()
        elif (setting := re.fullmatch(r"\$(\d+)=(\d+\.?\d*)", line)) and int(setting[1]) in self.table:
            key, value = int(setting[1]), float(setting[2])
            if key >= 100 and not value:
                return 4
            self.table[key] = type(self.table[key])(value)
        else:
            return 3
        return 0

    def _configuration(self) -> dict[str, str]:
        """What FluidNC keeps in its file."""
        items = {"$/report_inches": "true" if self.table[13] else "false"}
        for index, letter in enumerate("xy"):
            items[f"$/axes/{letter}/homing/mpos_mm"] = f"{self._home_mm(index):.3f}"
            items[f"$/axes/{letter}/homing/positive_direction"] = "false" if self._homes_low(index) else "true"
        return items

    def _home_mm(self, index: int) -> float:
        lowest, highest = self._machine_space(index)
        pull_off = 0.0 if self._zero_at_home or self.firmware == "FluidNC" else self.table[27]
        return lowest + pull_off if self._homes_low(index) else highest - pull_off

    def _machine_space(self, index: int) -> tuple[float, float]:
        """What the soft limits allow, whether or not it has been homed."""
        return self.limits_mm[index] if self.bench.has_switches else (-self.table[130 + index], 0.0)

    def _home(self) -> int:
        if not self._can_home:
            return 5
        self._state, self._waiting = "Home", True
        for index, axis in enumerate(self.axes):
            axis.move(self._home_mm(index) - axis.slip_mm, self.table[25] / 60, self.table[120])
        locating_s = 60 * self.table[27] / self.table[24]
        self.when(max(self.rests_at_s, self.clock.time) + locating_s, self._homed)
        return 0

    def _homed(self) -> None:
        for axis in self.axes:
            axis.find_reference()
        if self._report_owed:
            self._send_report("Home")
        self._state, self._report_owed = "Idle", False
        self._run_startup_line()
        self._finish_line()

    def _g_code(self, line: str) -> int:
        if line and self._state == "Alarm":
            return 9
        if _WORD.sub("", line):
            return 2
        words = [(letter, float(number)) for letter, number in _WORD.findall(line)]
        codes, values = {number for letter, number in words if letter == "G"}, dict(words)
        if codes - {0, 1, 4, 17, 20, 21, 53, 54, 55, 90, 91, 94} or values.keys() - set("GXYZFPN"):
            return 20
        self._mm_per_unit = 25.4 if 20 in codes else 1.0 if 21 in codes else self._mm_per_unit
        self._relative = 91 in codes or (self._relative and 90 not in codes)
        self._rapid = 0 in codes or (self._rapid and 1 not in codes)
        self._feed = values["F"] * self._mm_per_unit / 60 if "F" in values else self._feed
        if 4 in codes and (self.moving or values.get("P")):
            self._waiting = True
            self.when(max(self.rests_at_s, self.clock.time) + values.get("P", 0.0), self._finish_line)
        elif values.keys() & set("XY"):
            return self._plan(values, machine=53 in codes)
        return 0

    def _plan(self, values: dict[str, float], machine: bool) -> int:
        if self._feed <= 0 and not self._rapid:
            return 22
        target = []
        for letter, axis, offset in zip("XY", self.axes, self.work_offset, strict=True):
            base = 0.0 if machine else axis.goal_mm if self._relative else offset
            wanted = base + values[letter] * self._mm_per_unit if letter in values else axis.goal_mm
            target.append(round(wanted * _STEPS_PER_MM) / _STEPS_PER_MM)
        if self.table[20] and not all(
            low <= at <= high for at, (low, high) in zip(target, map(self._machine_space, (0, 1)), strict=True)
        ):
            for axis in self.axes:
                axis.stop(self.table[120])
            self._waiting = True
            self._freeze(2)
        else:
            self._move(target, math.inf if self._rapid else self._feed)
        return 0

    def _move(self, target: list[float], feed: float) -> None:
        """Along a straight line, with the axis that goes furthest at its limits."""
        distances = [abs(at - axis.goal_mm) for at, axis in zip(target, self.axes, strict=True)]
        if not (furthest := max(distances)):
            return
        speed, start_s = min(feed * furthest / math.hypot(*distances), self.table[110] / 60), self.rests_at_s
        for axis, at, distance in zip(self.axes, target, distances, strict=True):
            axis.move(at, speed * distance / furthest, self.table[120] * distance / furthest, start_s)
        self._moves = [move for move in self._moves if move[2] > self.clock.time] + [(target, feed, self.rests_at_s)]
        self.started()
