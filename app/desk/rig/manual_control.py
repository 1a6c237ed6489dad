"""Manual control of the rig: home, jog, and a meter that follows the detector."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from maskraster.app.desk.notices import explain
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Sample
from maskraster.drivers.errors import HaltedError, PositionLostError, ReplyError
from maskraster.drivers.stage import StageStatus

if TYPE_CHECKING:
    from maskraster.app.acquisition.devices import Devices

_METER_EVERY_S = 0.1
METER_MEMORY = 300
_BAD_REPLIES_IN_A_ROW = 4


class ManualControl:
    """Connects at once, in a thread of its own. Commands return at once; one given during a move is dropped."""

    def __init__(self, rig: Rig, on_connect: Callable[[Devices], None]) -> None:
        self.rig, self._on_connect = rig, on_connect
        self.devices: Devices | None = None
        """Set while connected."""
        self.status: StageStatus | None = None
        self.sample: Sample | None = None
        self.values: deque[float] = deque(maxlen=METER_MEMORY)
        self.message = ""
        """What went wrong with the last command, or with the connection."""
        self._command: Callable[[Devices], None] | None = None
        self._closing = self._countermanded = False
        self._halted, self._wake = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="hand control")
        self._thread.start()

    @property
    def active(self) -> bool:
        return self._thread.is_alive()

    @property
    def moving(self) -> bool:
        return self._command is not None

    def home(self) -> None:
        self._order(lambda devices: devices.stage.home())

    def jog(self, x_mm: float, y_mm: float) -> None:
        def by(devices: Devices) -> None:
            at = devices.stage.status().position
            self._move(devices, Point(at.x_mm + x_mm, at.y_mm + y_mm))

        self._order(by)

    def go_to(self, target: Point) -> None:
        self._order(lambda devices: self._move(devices, target))

    def halt(self) -> None:
        self._countermanded = True
        self._halted.set()
        if devices := self.devices:
            devices.stage.halt()

    def close(self) -> None:
        self._closing = True
        if self.moving:
            self.halt()
        self._wake.set()

    def wait(self) -> None:
        self._thread.join()

    def _order(self, command: Callable[[Devices], None]) -> None:
        if self.devices and not self.moving and not self._closing:
            self._countermanded = False
            self._command, self.message = command, ""
            self._wake.set()

    def _move(self, devices: Devices, target: Point) -> None:
        from maskraster.drivers.motion import move

        if not devices.stage.status().referenced:
            raise UserError("The stage does not know where it is, so it cannot keep within its travel. Home it first.")
        move(devices.stage, devices.stage_info, target, devices.clock, self._halted)

    def _run(self) -> None:
        try:
            from maskraster.app.acquisition.devices import open_devices

            with open_devices(self.rig) as devices:
                self._on_connect(devices)
                self.devices = devices
                self._serve(devices)
        except Exception as error:
            self.message = explain(error)
        finally:
            self.devices = self._command = None

    def _serve(self, devices: Devices) -> None:
        bad_replies = 0
        while not self._closing:
            try:
                if bad_replies:
                    devices.stage.resynchronise()
                    devices.detector.resynchronise()
                self._obey(devices)
                self.status, self.sample = devices.stage.status(), devices.detector.read()
                self.values.append(self.sample.level)
                bad_replies = 0
            except HaltedError:
                self._halted.set()
            except (ReplyError, PositionLostError) as error:
                self.message = str(error)
                if (bad_replies := bad_replies + 1) == _BAD_REPLIES_IN_A_ROW:
                    raise
            if self._wake.wait(_METER_EVERY_S):
                self._wake.clear()
        if self._halted.is_set():
            with suppress(UserError):
                devices.stage.resynchronise()

    def _obey(self, devices: Devices) -> None:
        if self._halted.is_set():
            self._halted.clear()
            devices.stage.resynchronise()
        if command := self._command:
            try:
                if not self._countermanded:
                    command(devices)
                self.status = devices.stage.status()
            except UserError as error:
                self.message = "Halted." if isinstance(error, HaltedError) else str(error)
                self.halt()
            finally:
                self._command = None
