"""What Stanford Research lock-in amplifiers share: indexed settings, settling, and latched status bits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from maskraster.config.clock import Clock
from maskraster.drivers.base_detector import KEY_PRESSED, POWERED_ON, BaseDetector, DetectorSettings
from maskraster.drivers.detector import DetectorInfo, OutputFilter, Sample
from maskraster.drivers.errors import DeviceError

SLOPES = (6, 12, 18, 24)
CHOSEN_BY_SCANS = ("slope_db", "time_constant_s")
"""The settings of the output filter, which each scan chooses if the rig leaves the time constant out."""
_AMPERES_PER_VOLT = 1e-6
"""On a current input, the sensitivity marked 1 V is 1 µA, whatever the input's gain."""


def ladder(steps: Sequence[int], lowest: float, highest: float) -> tuple[float, ...]:
    """A series such as 1, 2, 5, 10, 20 between two of its values."""
    values = (float(f"{step}e{power}") for power in range(-9, 6) for step in steps)
    return tuple(value for value in values if lowest <= value <= highest)


_FREE_TIME_CONSTANTS_S = ladder((1, 3), 3e-3, 10)
"""Shorter ones gain nothing, and an SR830 refuses them at a high gain."""
_RIPPLE = 1e-4
"""Of the signal. A masked sample changes that by about a hundredth."""


def settling_time_constants(poles: int, error: float) -> float:
    """How many time constants equal RC stages need until this share of a step is left."""
    x = -math.log(error)
    for _ in range(30):
        x = math.log(sum(x**k / math.factorial(k) for k in range(poles)) / error)
    return x


class LockInSettings(DetectorSettings):
    """A setting that is left out stays as it is on the front panel."""

    CHOICES: ClassVar[Mapping[str, tuple[str, Sequence[Any]]]]
    """For each setting, its command and its values in the order of their indices."""

    reference_edge: Literal["sine", "rising", "falling"] | None = None
    """What an external reference triggers on: a sine's zero crossing or a TTL edge."""
    frequency_hz: PositiveFloat | None = None
    """The frequency of the internal reference."""
    phase_deg: float | None = Field(None, ge=-180, le=180)
    """Set it once on a known load, so that the signal lies in X. X is recorded, since R loses the sign."""
    sensitivity_v: PositiveFloat | None = None
    """Full scale, one of the instrument's 1-2-5 steps. On a current input, 1 V stands for 1 µA."""
    time_constant_s: PositiveFloat | None = None
    """The output filter's time constant, one of the instrument's 1-3-10 steps. Left out, each scan chooses one."""
    slope_db: Literal[6, 12, 18, 24] | None = None
    """The output filter's slope per octave. Left out together with the time constant, each scan chooses one."""
    coupling: Literal["ac", "dc"] | None = None
    """The input's coupling."""
    settling_error: float = Field(0.01, gt=0, le=0.5)
    """The share of the previous position's signal that may be left in a reading. It sets the wait after a move."""

    @model_validator(mode="after")
    def _steps_exist(self) -> Self:
        for name, (_, values) in self.CHOICES.items():
            wanted = getattr(self, name)
            if wanted is not None and wanted not in values:
                nearest = sorted(sorted(values, key=lambda value: abs(math.log(value / wanted)))[:2])
                raise ValueError(
                    f"{name} cannot be {wanted:g}; the nearest steps are {nearest[0]:g} and {nearest[1]:g}"
                )
        return self


class LockIn(BaseDetector):
    Settings: ClassVar[type[LockInSettings]]
    SNAP: ClassVar[str]
    """The query for X and Y at one instant."""
    STATUS: ClassVar[tuple[str, ...]] = ("LIAS?",)
    OVERLOAD_BITS: ClassVar[int]
    UNLOCK_BIT = 0x08
    PLAIN_FILTER: ClassVar[tuple[str, ...]] = ()
    """Commands that make the output filter the RC chain that the settling time assumes."""
    _restarted = False

    def __init__(self, settings: LockInSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._given = settings
        self._to_put_back: dict[str, Any] = {}

    def set_filter(self, time_constant_s: float, poles: int) -> DetectorInfo:
        """Change the output filter until `close`, and return the new description."""
        wanted = dict(zip(CHOSEN_BY_SCANS, (6 * poles, time_constant_s), strict=True))
        self._to_put_back = {name: self._info.settings[name] for name in wanted} | self._to_put_back
        self._settings, reading_s = self._settings.model_copy(update=wanted), self._info.reading_s
        self._restore()
        self._info = replace(self._info, reading_s=reading_s)
        return self._info

    def _release(self) -> None:
        for name, value in self._to_put_back.items():
            command, values = self._settings.CHOICES[name]
            self._send(f"{command} {values.index(value)}")
        if self._to_put_back:
            self._ask("*ESE?")  # closing the link might drop commands that are still on their way

    def _free_filters(self) -> tuple[OutputFilter, ...]:
        """Those that stop the ripple at twice the reference frequency, which is as large as the whole signal."""
        given = self._given
        if given.time_constant_s is not None:
            return ()
        ripple_rad_s = 4 * math.pi * self._numbers(self._ask("FREQ?"), 1, "FREQ?")[0]
        return tuple(
            OutputFilter(seconds, poles, settling_time_constants(poles, given.settling_error) * seconds)
            for seconds in _FREE_TIME_CONSTANTS_S
            for poles in ([given.slope_db // 6] if given.slope_db else [2, 3, 4])
            if math.hypot(1, ripple_rad_s * seconds) ** -poles <= _RIPPLE
        )

    def _clear_latches(self) -> None:
        self._integer(self._ask("LIAS?"), "LIAS?")  # *CLS would also wipe the sign of a restart

    def read(self) -> Sample:
        """The replies differ in form, so one that is stale or out of step cannot pass for the value."""
        snap, *registers, events = self._ask_each(self.SNAP, *self.STATUS, "*ESR?")
        x, y = self._numbers(snap, 2, self.SNAP)
        status = reduce(or_, map(self._integer, registers, self.STATUS, strict=True))
        happened = self._integer(events, "*ESR?", 256)
        self._restarted = bool(happened & POWERED_ON)
        if self._restarted or (happened & KEY_PRESSED and self._state() != self._info.settings):
            raise self._changed()
        full_scale = self._info.full_scale or math.inf
        overloaded = bool(status & self.OVERLOAD_BITS) or abs(x) > 1.08 * full_scale
        return Sample(complex(x, y), overloaded, unlocked=bool(status & self.UNLOCK_BIT))

    def _ask_each(self, *questions: str) -> list[str]:
        self._link.require_quiet()
        return [self._ask(question) for question in questions]

    def _configure(self, identity: str) -> DetectorInfo:
        before, settings = self._state(), self._settings
        for command in self.PLAIN_FILTER:
            self._send(command)
        for name, (command, values) in settings.CHOICES.items():
            if getattr(settings, name) not in (None, before[name]):
                self._send(f"{command} {values.index(getattr(settings, name))}")
        if settings.phase_deg is not None:
            self._send(f"PHAS {settings.phase_deg:.2f}")
        if settings.frequency_hz and (settings.reference or before["reference"]) == "internal":
            self._send(f"FREQ {settings.frequency_hz:.4f}")
        self._restarted |= bool(self._integer(self._ask("*ESR?"), "*ESR?", 256) & POWERED_ON)
        state = self._state()
        for name in settings.CHOICES:
            if getattr(settings, name) not in (None, state[name]):
                raise DeviceError(
                    f"The {self.NAME} changed {name} from {getattr(settings, name)} to {state[name]}: its other "
                    "settings or its reference frequency do not allow that value. Choose another."
                )
        poles = state["slope_db"] // 6
        if state != before or self._restarted:  # a step of the whole signal, not just of its contrast
            self._settled_at = self._clock.now() + settling_time_constants(poles, 1e-5) * state["time_constant_s"]
        self._restarted = False
        is_current = state["input"].startswith("current")
        return DetectorInfo(
            identity,
            unit="A" if is_current else "V",
            settling_s=settling_time_constants(poles, settings.settling_error) * state["time_constant_s"],
            time_constant_s=state["time_constant_s"],
            poles=poles,
            full_scale=state["sensitivity_v"] * (_AMPERES_PER_VOLT if is_current else 1),
            settings=state,
            is_complex=True,
            free_filters=self._free_filters(),
        )

    def _state(self) -> dict[str, Any]:
        choices = self._settings.CHOICES
        *others, last = (f"{command}?" for command, _ in choices.values())
        *replies, phase = *map(self._ask, others), *self._ask_each(last, "PHAS?")
        state = {
            name: values[self._integer(reply, f"{command}?", len(values))]
            for (name, (command, values)), reply in zip(choices.items(), replies, strict=True)
        }
        state["phase_deg"] = round(self._numbers(phase, 1, "PHAS?")[0], 2)
        if state["reference"] == "internal":
            state["frequency_hz"] = self._numbers(self._ask("FREQ?"), 1, "FREQ?")[0]
        return state
