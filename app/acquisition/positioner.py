"""Puts the plate at a position: origin, axis sense, backlash and limits."""

import threading
from typing import Any

import numpy as np

from maskraster.app.acquisition.devices import Devices
from maskraster.app.files.scan_geometry import travel_needed_mm
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.model import changed
from maskraster.drivers.motion import move


class Positioner:
    def __init__(self, devices: Devices, halted: threading.Event) -> None:
        self._devices, self._halted = devices, halted
        self.geometry = devices.rig.geometry
        self._pitch_mm, self._first_cell = devices.geometry.pitch_mm, devices.geometry.first_cell
        self._carriage: Point | None = None
        self._slack_mm = [0.0, 0.0]
        self.arrived: Point | None = None
        """What the stage read back at the end of the move that was last aimed."""

    def set_origin(self, origin_mm: Point | None) -> None:
        if origin_mm != self.geometry.origin_mm:
            self.geometry = changed(self.geometry, origin_mm=origin_mm)

    def forget_direction(self) -> None:
        """After homing or a fault, which side of its play each axis rests on is unknown."""
        self._carriage, self._slack_mm = None, [0.0, 0.0]

    def forget_position(self) -> None:
        """After a move that was broken off."""
        self._carriage = None

    def point(self, row: Any, col: Any) -> Point:
        """Arrays give arrays."""
        return self.geometry.to_stage(row + self._first_cell[0], col + self._first_cell[1], self._pitch_mm)

    def cells(self, read_back: Point) -> tuple[float, float]:
        """Where the plate is when the controller reports this, allowing for the play taken up."""
        carriage = Point(read_back.x_mm - self._slack_mm[0], read_back.y_mm - self._slack_mm[1])
        row, col = self.geometry.to_cells(carriage, self._pitch_mm)
        return row - self._first_cell[0], col - self._first_cell[1]

    def check_limits(self, positions: np.ndarray) -> None:
        """Refuse a path that leaves the travel anywhere. Nothing is ever clipped."""
        info = self._devices.stage_info
        needed = travel_needed_mm(self.geometry, positions + self._first_cell, self._pitch_mm)
        for axis, (low, high) in enumerate(needed):
            if low < info.lowest[axis] - 1e-9 or high > info.highest[axis] + 1e-9:
                fits = high - low <= info.highest[axis] - info.lowest[axis]
                raise UserError(
                    f"The scan needs {'XY'[axis]} from {low:.2f} to {high:.2f} mm, but the stage travels from "
                    f"{info.lowest[axis]:.2f} to {info.highest[axis]:.2f} mm. "
                    + ("Move the origin, or check the axis sense." if fits else "Use a smaller plate or region.")
                )

    def aim(self, row: float, col: float) -> Point:
        """The target to command next, half the backlash further in each axis's direction of travel."""
        wanted = self.point(row, col)
        carriage = self._carriage or self._devices.stage.status().position
        for axis, play in enumerate(self.geometry.backlash_mm):
            if abs(step := wanted[axis] - carriage[axis]) > 1e-6:
                self._slack_mm[axis] = play / 2 if step > 0 else -play / 2
        self._carriage, self.arrived = wanted, None
        return Point(wanted.x_mm + self._slack_mm[0], wanted.y_mm + self._slack_mm[1])

    def resting_at(self, row: float, col: float) -> Point | None:
        """The position read back, if the last move ended here."""
        return self.arrived if self._carriage == self.point(row, col) else None

    def go(self, row: float, col: float) -> tuple[Point, Point]:
        """Move there. Returns the commanded position and the one read back."""
        target = self.aim(row, col)
        return target, self._move(target)

    def go_to_origin(self) -> None:
        assert self.geometry.origin_mm
        self.move_to(self.geometry.origin_mm)

    def jog(self, by: Point) -> bool:
        """Whether it moved. It stays if the travel does not reach so far."""
        at, info = self._devices.stage.status().position, self._devices.stage_info
        target = Point(at.x_mm + by.x_mm, at.y_mm + by.y_mm)
        if within := all(info.lowest[axis] <= target[axis] <= info.highest[axis] for axis in (0, 1)):
            self.move_to(target)
        return within

    def move_to(self, target: Point) -> None:
        """In the stage's own axes, with no allowance for backlash."""
        self.forget_direction()
        self._move(target)

    def _move(self, target: Point) -> Point:
        devices, self.arrived = self._devices, None
        return move(devices.stage, devices.stage_info, target, devices.clock, self._halted)
