"""Newport ESP300, ESP301 and ESP302. Only queries are answered, so a refusal shows in the error queue alone."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from maskraster.config.clock import Clock
from maskraster.drivers.axis_stage import Axis, AxisFacts, AxisStage, AxisStageSettings, AxisState
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.link import Handshake, Link

_MM_PER_UNIT = {2: 1.0, 3: 1e-3, 4: 25.4}
_QUEUE_DEPTH = 32
_GENERAL_ERRORS = {
    4: "emergency stop",
    6: "unknown command",
    7: "bad parameter",
    8: "cable interlock",
    9: "no such axis",
}
_AXIS_ERRORS = {
    1: "bad parameter",
    2: "amplifier fault",
    3: "following error (a stall)",
    4: "positive limit switch",
    5: "negative limit switch",
    6: "beyond the positive soft limit",
    7: "beyond the negative soft limit",
    8: "no stage connected",
    10: "too fast",
    11: "acceleration too high",
    13: "motor off",
    20: "homing aborted",
    30: "not allowed while homing",
}


class EspSettings(AxisStageSettings):
    baud: PositiveInt = 19200
    """19200 on RS-232, or 921600 on the ESP301's USB port."""
    handshake: Handshake = "rts-cts"
    """The serial port's flow control."""
    reply_timeout_s: PositiveFloat = 6.0
    """How long a reply may take. An ESP300 can be silent for 5 s after it meets a limit."""
    report_interval_s: PositiveFloat = 0.1
    """How often the position may be asked during a sweep."""
    x_axis: int = Field(1, ge=1, le=3)
    """The controller's number for X."""
    y_axis: int = Field(2, ge=1, le=3)
    """The controller's number for Y."""
    home_mode: Literal[1, 2, 3, 4, 5, 6] | None = None
    """1 home switch and index, 2 home switch, 3 or 4 a limit, 5 or 6 a limit and index. Left out, the stage's own."""

    @property
    def channels(self) -> tuple[int, int]:
        return self.x_axis, self.y_axis


class Esp(AxisStage):
    NAME = "Newport ESP controller"
    Settings = EspSettings

    def __init__(self, settings: Any, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._mm_per_unit: dict[Axis, float] = {}

    def _get_in_step(self, axis: Axis) -> str:
        axis.link.discard()
        axis.link.write(b"VE?\r")
        identity = axis.link.skip_to(r"ESP3\d\d.*", "VE?")
        unit = int(self._ask(axis, "SN?", r"\d+"))
        if unit not in _MM_PER_UNIT:
            raise DeviceError(f"{axis.name} of the {axis.link.name} counts in unit {unit} (SN). Set it to millimetres.")
        self._mm_per_unit[axis] = _MM_PER_UNIT[unit]
        return identity

    def _describe(self, axis: Axis) -> AxisFacts:
        lowest, highest, speed, up, down = (self._ask_mm(axis, name) for name in ("SL?", "SR?", "VA?", "AC?", "AG?"))
        return AxisFacts(lowest, highest, speed, min(up, down))

    def _enable(self, axis: Axis) -> None:
        self._errors(axis)
        axis.link.write(f"{axis.channel}MO\r".encode())
        self._check(axis, "MO")

    def _set_speed(self, axis: Axis, speed_mm_s: float) -> None:
        command = f"{axis.channel}VA{speed_mm_s / self._mm_per_unit[axis]:.5f}"
        axis.link.write(f"{command}\r".encode())
        self._check(axis, command)

    def _begin_homing(self, axis: Axis) -> None:
        self._drive(axis, f"OR{self._settings.home_mode or ''}")

    def _begin_move(self, axis: Axis, target_mm: float) -> None:
        self._drive(axis, f"PA{target_mm / self._mm_per_unit[axis]:.5f}")

    def _poll(self, axis: Axis) -> AxisState:
        done = self._ask(axis, "MD?", "[01]") == "1"
        asked_s, position_mm = self._clock.now(), self._ask_mm(axis, "TP")
        powered = not done or self._ask(axis, "MO?", "[01]") == "1"
        return AxisState(position_mm, not done, powered=powered, fault=self._errors(axis), asked_s=asked_s)

    def _stop_bytes(self, link: Link) -> bytes:
        return ";".join(f"{axis.channel}ST" for axis in self._axes_on(link)).encode() + b"\r"

    def _drive(self, axis: Axis, command: str) -> None:
        self._send_motion(axis.link, f"{axis.channel}{command}\r".encode())
        self._check(axis, command)

    def _check(self, axis: Axis, command: str) -> None:
        if errors := self._errors(axis):
            if "limit switch" in errors or "stall" in errors:
                raise self._lost(f"reports: {errors}")
            raise self._refused(axis, command, errors)

    def _errors(self, axis: Axis) -> str | None:
        """Empty the queue."""
        found: list[str] = []
        while len(found) < _QUEUE_DEPTH and (code := int(self._query(axis.link, "TE?", r"\d{1,3}"))):
            meaning = (_AXIS_ERRORS if code >= 100 else _GENERAL_ERRORS).get(code % 100, "see its manual")
            found.append(f"error {code}, {meaning}")
        return "; ".join(dict.fromkeys(found)) or None

    def _ask_mm(self, axis: Axis, query: str) -> float:
        return float(self._ask(axis, query)) * self._mm_per_unit[axis]

    def _ask(self, axis: Axis, query: str, *form: str) -> str:
        return self._query(axis.link, f"{axis.channel}{query}", *form)

    def _query(self, link: Link, query: str, *form: str) -> str:
        link.require_quiet()
        return link.ask(f"{query}\r".encode(), *form)
