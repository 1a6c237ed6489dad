"""Working a rig by hand: home, jog, go to a place, read one point and scan one line. Each call waits for its end."""

import math
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from maskraster.app.acquisition.connection import AbandonedError, Connection
from maskraster.app.acquisition.control import HOMING_PROMPT, Question
from maskraster.app.acquisition.devices import Devices, require_same_detector
from maskraster.app.acquisition.further_settings import HeldSetting
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.acquisition.spot_readings import LineScan, PointReading
from maskraster.app.acquisition.stepper import ATTEMPTS
from maskraster.app.common.pixel_grid import XY
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import geometry_of
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.recipe import Region
from maskraster.config.rig import BY_HAND, Rig
from maskraster.drivers.errors import DeviceError, HaltedError, PositionLostError, ReplyError
from maskraster.drivers.motion import describe
from maskraster.drivers.stage import StageStatus

MAX_LINE_POINTS = 100_000


class SetupTools:
    """One thread uses it, and any may call `halt`. Places are (x, y) in millimetres from the origin, as in a raster."""

    def __init__(
        self,
        connection: Connection,
        rig: Rig,
        ask: Callable[[Question], bool] | None = None,
        halted: threading.Event | None = None,
        **parts: Any,
    ) -> None:
        """`ask` may agree to homing before a move. `parts` are the keywords of `Connection.use`."""
        self.rig, self.parts = rig, parts
        self.region: Region | None = None
        """A simulated bench has no mask if this is set, and its sample covers the region."""
        self.halted = halted or threading.Event()
        """Nothing moves until it is cleared."""
        self._connection, self._ask = connection, ask
        self._use = ExitStack()
        self._positioner: Positioner | None = None
        self._devices: Devices | None = None

    def devices(self) -> Devices:
        """It has the instruments from now until `release`."""
        if not self._devices:
            use = self._connection.use(self.rig, geometry_of(self.rig, self.region), **self.parts)
            self._devices = devices = self._use.enter_context(use)
            self._positioner = Positioner(devices, self.halted)
        return self._devices

    def release(self) -> None:
        """Let a scan have the instruments. The next call takes them again, as `rig` says by then."""
        self._devices = None
        self._use.close()

    def change(self, rig: Rig) -> None:
        """Apply other settings at once. If the instruments refuse them, the earlier ones hold again."""
        before, self.rig = self.rig, rig
        self.release()
        try:
            self.devices()
        except BaseException:
            self.rig = before
            raise

    def show_sample_of(self, scan: Scan) -> None:
        """On a simulated bench, from the next `devices` on."""
        if scan.rig.simulated:
            self.region, self.parts["scene"] = scan.recipe.region, scan.arrays.get("scene")

    def halt(self) -> None:
        self.halted.set()
        if devices := self._devices:
            devices.halt()

    def status(self) -> StageStatus:
        return self._persist(self._status)

    def home(self) -> None:
        """Without home switches nothing moves, and the present position is accepted."""
        self._persist(self._home, moves=True)

    def set_origin(self) -> Point:
        """Take the present position, which it returns, as the mark of a rig whose origin is set by hand."""
        self._require_reference()
        reference, position = self.devices().reference, self.status().position
        reference.origin_mm, reference.sample, reference.established = position, None, True
        return position

    def jog(self, x_mm: float, y_mm: float) -> None:
        """By so much along the stage's own axes."""
        self._require_reference()
        at = self.status().position
        self.move_stage(Point(at.x_mm + x_mm, at.y_mm + y_mm))

    def move_stage(self, target: Point) -> None:
        """To a position in the stage's own axes."""
        self._move(lambda: self._require_travel(target), lambda positioner: positioner.move_to(target))

    def go_to(self, x_mm: float, y_mm: float) -> None:
        """It takes up the backlash as a scan does."""
        self._move(lambda: self._require_reach(x_mm, y_mm), lambda positioner: positioner.go(*self._cells(x_mm, y_mm)))

    def set(self, name: str, value: float) -> float | None:
        """Bring a further setting to a value and let it settle. Returns its read-back, if it has one."""
        self.rig.require_allowed(name, value)
        if self.rig.settings[name].driver == BY_HAND and not self.rig.simulated:
            raise UserError(f"The rig says that {name} is set by hand.")
        self.release()
        self.parts["settings"] = [name]
        try:
            return self._set(self.devices().settings[name], value)
        finally:  # so that a fault of its instrument does not stand in the way of the others
            del self.parts["settings"]

    def set_in_words(self, name: str, value: float) -> str:
        found, shown = self.set(name, value), self.rig.settings[name].shown
        return f"Set {name} to {shown(value)}" + ("." if found is None else f", and read back {shown(found)}.")

    def _set(self, setting: HeldSetting, value: float) -> float | None:
        name, agreed = setting.name, setting.agreed or self.rig.simulated
        if setting.axis and setting.axis.needs_homing:
            question = Question("home", f"The axis for {name} is not homed.", HOMING_PROMPT)
            if not (agreed or (self._ask and self._ask(question))):
                raise UserError(f"{question.cause} Homing needs consent: give --home (in Python, home=True).")
            self._persist(lambda devices: devices.settings[name].home(), moves=True)
        setting.agreed = False

        def reach(devices: Devices) -> float | None:
            def wait(seconds: float) -> None:
                devices.clock.sleep(seconds, self.halted)
                self._raise_if_halted()

            devices.settings[name].reach(value, devices.clock, wait)
            return devices.settings[name].found

        return self._persist(reach, moves=True)

    def read(self, settled: bool = True) -> PointReading:
        """Unless it is to be `settled`, the detector is read at once, as a meter shows it."""

        def take(devices: Devices) -> PointReading:
            position = self._status(devices).position
            if settled:
                devices.clock.sleep(devices.rig.stage_settling_s, self.halted)
                devices.detector.arm()
                devices.clock.sleep(devices.detector_info.settling_s, self.halted)
                self._raise_if_halted()
            sample = devices.detector.read()
            return PointReading(sample, devices.detector_info, devices.rig, position, self.from_origin(position))

        return self._persist(take, moves=settled)

    def from_origin(self, position: Point) -> XY | None:
        """The place that a stage position stands for, if the origin is known."""
        devices = self.devices()
        if devices.origin_is_manual and devices.reference.origin_mm is None:
            return None
        (row, col), geometry = self._placed().cells(position), devices.geometry
        return (col + geometry.first_cell[1]) * geometry.pitch_mm, (row + geometry.first_cell[0]) * geometry.pitch_mm

    def plan_line(self, start: XY, end: XY, step_mm: float) -> LineScan:
        """Both ends are read, so the step may come out a little smaller. Nothing moves."""
        if not (0 < (length_mm := math.dist(start, end)) < math.inf and 0 < step_mm < math.inf):
            raise UserError("A line needs two different ends and a step above 0 mm.")
        if length_mm / step_mm >= MAX_LINE_POINTS:
            raise UserError(f"A line has at most {MAX_LINE_POINTS:,} points. Choose a larger step.")
        return LineScan(start, end, max(math.ceil(length_mm / step_mm - 1e-6), 1) + 1)

    def scan_line(self, line: LineScan, on_point: Callable[[PointReading], object] = lambda _: None) -> None:
        """Read its points at rest, adding each to it. It is refused before the first move if it leaves the travel."""
        self._require_reference()
        for x_mm, y_mm in line.places[[0, -1]].tolist():
            self._require_reach(x_mm, y_mm)
        settings = self.devices().detector_info.settings
        for x_mm, y_mm in line.places.tolist():
            self.go_to(x_mm, y_mm)
            reading = self.read()
            require_same_detector(settings, reading.detector)
            line.add(reading)
            on_point(reading)

    def _move(self, require_target: Callable[[], None], move: Callable[[Positioner], object]) -> None:
        """Each attempt is checked, since a broken link may cost the stage its position or its origin."""

        def check() -> None:
            self._require_reference()
            require_target()

        self._persist(lambda _: move(self._placed()), moves=True, check=check)

    def _cells(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        geometry = self.devices().geometry
        return y_mm / geometry.pitch_mm - geometry.first_cell[0], x_mm / geometry.pitch_mm - geometry.first_cell[1]

    def _placed(self) -> Positioner:
        devices, positioner = self.devices(), self._positioner
        assert positioner
        if devices.origin_is_manual:
            positioner.set_origin(devices.reference.origin_mm)
        return positioner

    def _require_reach(self, x_mm: float, y_mm: float) -> None:
        if (positioner := self._placed()).geometry.origin_mm is None:
            raise UserError("The rig has no origin yet. Jog to row 0, column 0, and set the origin there.")
        self._require_travel(positioner.point(*self._cells(x_mm, y_mm)))

    def _require_travel(self, target: Point) -> None:
        info = self.devices().stage_info
        for axis, at, lowest, highest in zip("XY", target, info.lowest, info.highest, strict=True):
            if not lowest <= at <= highest:
                raise UserError(
                    f"The stage cannot reach {describe(target)}: {axis} goes from {lowest:g} to {highest:g} mm."
                )

    def _require_reference(self) -> None:
        referenced, devices = self.status().referenced, self.devices()
        reference = devices.reference
        on_its_mark = devices.rig.simulated and not reference.established and not devices.stage_info.can_home
        if not referenced:
            cause = reference.lost or "The stage does not know where it is, so it cannot keep within its travel."
            agreed = devices.stage_info.can_home and (
                reference.agreed or (self._ask and self._ask(Question("home", cause, HOMING_PROMPT)))
            )
            if not (agreed or on_its_mark):
                raise UserError(f"{cause} {'Home it' if devices.stage_info.can_home else 'Accept its position'} first.")
            self.home()
        reference.agreed = False  # also if it was found homed: whatever makes it lose its position is new
        if on_its_mark:
            reference.origin_mm, reference.established = self.status().position, True

    def _status(self, devices: Devices) -> StageStatus:
        status = devices.stage.status()
        return replace(status, referenced=False) if devices.reference.lost else status

    def _home(self, devices: Devices) -> None:
        devices.reference.agreed = False
        devices.stage.home()
        devices.reference.homed(devices.stage_info)
        self._placed().forget_direction()

    def _persist[T](
        self, action: Callable[[Devices], T], moves: bool = False, check: Callable[[], None] = lambda: None
    ) -> T:
        """Taking the instruments anew gets both in step, ends an earlier halt, and reads the detector's panel again."""
        attempt = 0
        while True:
            check()
            devices = self.devices()
            try:
                if moves:
                    self._raise_if_halted()
                return action(devices)
            except BaseException as error:
                devices.halt()
                self.release()
                if isinstance(error, PositionLostError) and "settings" not in self.parts:
                    devices.reference.lost = str(error)
                if moves and isinstance(error, DeviceError):
                    self._raise_if_halted()
                if isinstance(error, AbandonedError):
                    raise
                if not isinstance(error, ReplyError | HaltedError) or (attempt := attempt + 1) == ATTEMPTS:
                    raise

    def _raise_if_halted(self) -> None:
        if self.halted.is_set():
            raise HaltedError("The stage was halted.")
