"""Stages whose X and Y are commanded one by one, on one controller or on two."""

from abc import abstractmethod
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from maskraster.config.clock import Clock
from maskraster.config.geometry import Point
from maskraster.drivers.base_stage import BaseStage, Report, StageAddress, StageSettings
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.link import Link
from maskraster.drivers.stage import StageInfo


class AxisStageSettings(StageSettings):
    y_address: StageAddress | None = None
    """The port of a second controller that drives Y. Left out, both axes are reached through `address`."""

    @property
    @abstractmethod
    def channels(self) -> tuple[Any, Any]:
        """What X and Y are called on the wire."""

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.y_address == self.address:
            raise ValueError("y_address is the same as address; leave it out if one port reaches both axes")
        if not self.y_address and self.channels[0] == self.channels[1]:
            raise ValueError("X and Y name the same axis; give Y its own, or a y_address for a second controller")
        return self


class Axis(NamedTuple):
    name: str
    link: Link
    channel: Any


class AxisFacts(NamedTuple):
    lowest_mm: float
    highest_mm: float
    speed_mm_s: float
    acceleration_mm_s2: float


class AxisState(NamedTuple):
    position_mm: float
    moving: bool
    homed: bool | None = None
    """None if the controller does not say."""
    powered: bool = True
    fault: str | None = None
    asked_s: float | None = None
    """The clock's time just before the position was asked for. None stands for the middle of the poll."""


class AxisStage(BaseStage):
    """A subclass gives the commands for one axis; the order of things and what counts as a loss are settled here."""

    def __init__(self, settings: Any, clock: Clock) -> None:
        super().__init__(settings, clock)
        x_channel, y_channel = settings.channels
        self._axes = [Axis("X", self._links[0], x_channel), Axis("Y", self._links[-1], y_channel)]
        self._enabled = False
        """Motors are switched on only once a move is asked for."""
        self._own_speeds: list[float] = []
        self._speed_set: float | None = None
        self._speed_touched = False

    @abstractmethod
    def _get_in_step(self, axis: Axis) -> str:
        """Skip every stale reply, and return the controller's identity."""

    @abstractmethod
    def _describe(self, axis: Axis) -> AxisFacts: ...

    @abstractmethod
    def _enable(self, axis: Axis) -> None:
        """Clear its faults and power its motor. Without home switches, also make it accept absolute moves."""

    @abstractmethod
    def _set_speed(self, axis: Axis, speed_mm_s: float) -> None: ...

    @abstractmethod
    def _begin_homing(self, axis: Axis) -> None: ...

    @abstractmethod
    def _begin_move(self, axis: Axis, target_mm: float) -> None: ...

    @abstractmethod
    def _poll(self, axis: Axis) -> AxisState: ...

    def keep_one_axis(self, name: str, beside: AxisStage | None = None) -> None:
        """Before connecting: drive X alone, which then stands for both coordinates of every point.

        With `beside`, it is one more axis on that stage's first link, which it neither opens nor closes.
        """
        self._links, self._borrows_its_link = (beside or self)._links[:1], beside is not None
        self._axes = [self._axes[0]._replace(name=name, link=self._links[0])]

    def put_speed_back(self) -> None:
        """Controllers keep the last speed set, so a slow sweep would otherwise become their own speed."""
        if self._speed_touched:
            self._speed_set = None
            for axis, speed in zip(self._axes, self._own_speeds, strict=True):
                self._set_speed(axis, speed)
            self._speed_touched = False

    def close(self) -> None:
        with suppress(DeviceError):
            self.put_speed_back()
        super().close()

    def _identify(self) -> StageInfo:
        identities = self._come_to_rest()
        facts = [self._describe(axis) for axis in self._axes]
        for axis, found in zip(self._axes, facts, strict=True):
            if not (found.lowest_mm < found.highest_mm and found.speed_mm_s > 0 and found.acceleration_mm_s2 > 0):
                raise DeviceError(f"The {self.NAME} has no travel, speed or acceleration for {axis.name}. Set them.")
        self._own_speeds = self._own_speeds or [found.speed_mm_s for found in facts]
        x, y = facts[0], facts[-1]
        began = self._clock.now()  # a trial report shows what this link really takes
        for axis in self._axes:
            self._poll(axis)
        return StageInfo(
            " + ".join(dict.fromkeys(identities)),
            Point(x.lowest_mm, y.lowest_mm),
            Point(x.highest_mm, y.highest_mm),
            self._settings.speed_mm_s or min(self._own_speeds),
            min(x.acceleration_mm_s2, y.acceleration_mm_s2),
            tolerance_mm=0.0,
            settings={"x": x._asdict(), "y": y._asdict()},
            status_s=self._clock.now() - began,
        )

    def _is_homed(self) -> bool:
        return all(state.homed and not state.fault for state in map(self._poll, self._axes))

    def _accept_position(self) -> None:
        self._enabled = False
        self._prepare()

    def _home(self) -> None:
        self._accept_position()
        for axis in self._axes:
            self._begin_homing(axis)
            self._await_homing(partial(self._homing_is_over, axis))

    def _homing_is_over(self, axis: Axis) -> bool:
        state = self._poll(axis)
        if state.fault or (not state.moving and (state.homed is False or not state.powered)):
            raise self._lost(f"could not home {axis.name}: {state.fault or 'it stopped without a reference'}")
        return not state.moving

    def _prepare(self) -> None:
        if not self._enabled:
            self._speed_set = None
            for axis in self._axes:
                self._enable(axis)
            self._enabled = True

    def _start_move(self, target: Point, speed_mm_s: float) -> None:
        self._prepare()
        if speed_mm_s != self._speed_set:
            self._speed_set, self._speed_touched = None, True
            for axis in self._axes:
                self._set_speed(axis, speed_mm_s)
            self._speed_set = speed_mm_s
        try:
            for axis, target_mm in zip(self._axes, target, strict=False):
                self._begin_move(axis, target_mm)
        except DeviceError as error:
            if type(error) is DeviceError:  # a refusal, which a restart or a fault may explain
                self._send_stop()
                self._status()
            raise

    def _status(self) -> Report:
        states, asked_s = [], []
        for axis in self._axes:
            began = self._clock.now()
            states.append(state := self._poll(axis))
            asked_s.append((began + self._clock.now()) / 2 if state.asked_s is None else state.asked_s)
            if self._referenced and (trouble := self._trouble(state)):
                self._send_stop()  # the other axis
                raise self._lost(f"reports for {axis.name}: {trouble}")
        x, y = states[0], states[-1]
        return Report(Point(x.position_mm, y.position_mm), x.moving or y.moving, (asked_s[0], asked_s[-1]))

    def _trouble(self, state: AxisState) -> str | None:
        if state.fault:
            return state.fault
        if state.homed is False and (self._settings.home_switches or self._enabled):
            return "no reference, as after a restart"
        return "its motor is off, as after a restart or a fault" if self._enabled and not state.powered else None

    def _recover(self) -> None:
        self._come_to_rest()

    def _come_to_rest(self) -> list[str]:
        self._speed_set = None
        self._send_stop()
        identities = [self._get_in_step(axis) for axis in self._axes]
        for axis in self._axes:
            self._await_rest(partial(self._is_braking, axis))
        return identities

    def _is_braking(self, axis: Axis) -> bool:
        state = self._poll(axis)
        if self._trouble(state):
            self._distrust()
        return state.moving

    def _axes_on(self, link: Link) -> list[Axis]:
        return [axis for axis in self._axes if axis.link is link]

    def _refused(self, axis: Axis, command: str, reason: str) -> DeviceError:
        return DeviceError(
            f"The {axis.link.name} refused {command!r} for {axis.name}: {reason}. Check the rig's [stage]."
        )
