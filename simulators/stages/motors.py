"""Controllers whose axes are enabled, homed and moved one by one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from maskraster.simulators.axis import Axis
from maskraster.simulators.bench import Bench
from maskraster.simulators.stages.controller import Controller


@dataclass
class Motor:
    axis: Axis
    lowest_mm: float
    highest_mm: float
    speed_mm_s: float
    acceleration_mm_s2: float
    enabled: bool = False
    homed: bool = False
    homing: bool = False
    flags: set[Any] = field(default_factory=set)
    job: int = 0
    """Rises with each command, so that an interrupted move never reports its end."""

    def reaches(self, target_mm: float) -> bool:
        return self.lowest_mm - 1e-6 <= target_mm <= self.highest_mm + 1e-6


class MotorController(Controller):
    def __init__(self, settings: Mapping[str, Any], bench: Bench, carries: Sequence[int] = (0, 1)) -> None:
        super().__init__(settings, bench, carries)
        self.motors: dict[Any, Motor] = {}
        """By what the protocol calls them."""
        self.settings_of: dict[Axis, Mapping[str, Any]] = {}
        self.further: dict[Any, Axis] = {}
        """Axes besides X and Y, by the same names."""

    def carry(self, axis: Axis, settings: Mapping[str, Any]) -> None:
        """Add an axis before serving. `settings` describe it as they would X."""
        own, self.settings = self.settings, settings
        self.further[self.channel("x", 1)], self.settings = axis, own
        self.settings_of[axis] = settings

    def channel(self, letter: str, default_index: int) -> Any:
        """What the rig's settings call axis "x" or "y"."""
        return self.settings.get(f"{letter}_axis", default_index)

    def power_on(self) -> None:
        self.motors = {}
        for index, axis, limits in zip(self.carries, self.axes, self.limits_mm, strict=True):
            axis.recount(0.0)
            motor = Motor(axis, *limits, self.mechanics.speed_mm_s, self.mechanics.acceleration_mm_s2)
            self.motors[self.channel("xy"[index], index + 1)] = motor
        for channel, axis in self.further.items():
            axis.recount(0.0)
            low, high = axis.needed_mm
            limits = min(low, 0.0), self.settings_of[axis].get("travel_mm") or max(high, 25.0)
            self.motors[channel] = Motor(axis, *limits, self.mechanics.speed_mm_s, self.mechanics.acceleration_mm_s2)

    def motor_of(self, axis: Axis) -> tuple[Any, Motor]:
        return next((channel, motor) for channel, motor in self.motors.items() if motor.axis is axis)

    def drive(self, motor: Motor, target_mm: float, then: Callable[[], None] | None = None) -> None:
        """A move takes the place of the one under way."""
        self.brake(motor)
        motor.axis.move(target_mm, motor.speed_mm_s, motor.acceleration_mm_s2)
        self._on_rest(motor, then)
        self.started()

    def home(self, motor: Motor, then: Callable[[], None] | None = None, at_mm: float = 0.0) -> None:
        def arrive() -> None:
            motor.axis.find_reference()
            motor.homed, motor.homing = True, False
            if then:
                then()

        self.brake(motor)
        motor.homed, motor.homing = False, True
        motor.axis.move(at_mm - motor.axis.slip_mm, motor.speed_mm_s, motor.acceleration_mm_s2)
        self._on_rest(motor, arrive)

    def brake(self, motor: Motor, then: Callable[[], None] | None = None, abrupt: bool = False) -> None:
        motor.job, motor.homing = motor.job + 1, False
        motor.axis.stop(math.inf if abrupt else motor.acceleration_mm_s2)
        self._on_rest(motor, then)

    def _on_rest(self, motor: Motor, then: Callable[[], None] | None) -> None:
        job = motor.job
        if then:
            self.when(max(motor.axis.rests_at_s, self.clock.time), lambda: then() if motor.job == job else None)


def number(text: str) -> float:
    """A parameter of a command. Raises `ValueError` unless it is of a size that a controller could hold."""
    value = float(text)
    if not abs(value) < 1e12:
        raise ValueError(text)
    return value
