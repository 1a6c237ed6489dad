"""The set-up tools in a thread of their own, and between their commands a meter that follows the detector."""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from maskraster.app.acquisition.connection import AbandonedError, Connection
from maskraster.app.acquisition.devices import Devices
from maskraster.app.common.numerals import parse_numeral
from maskraster.app.common.pixel_grid import XY
from maskraster.app.desk.notices import explain
from maskraster.app.files.scan import Scan
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.config.typed import number_or_text
from maskraster.drivers.errors import HaltedError, PositionLostError
from maskraster.drivers.stage import StageStatus

if TYPE_CHECKING:
    from maskraster.app.acquisition.setup_tools import SetupTools
    from maskraster.app.acquisition.spot_readings import LineScan, PointReading

_METER_EVERY_S = 0.1
METER_MEMORY = 300
type Command = Callable[[SetupTools], object]


def millimetres(typed: str) -> float:
    """Raises `UserError` unless it is a length."""
    numeral = parse_numeral(typed.lower().strip().removesuffix("mm").strip())
    if not numeral or not math.isfinite(numeral.value):
        raise UserError(f"{typed!r} is not a length in millimetres." if typed.strip() else "Fill in each length first.")
    return numeral.value


class ManualControl:
    """Commands return at once; one given while another is carried out is dropped."""

    def __init__(
        self, connection: Connection, rig: Rig, on_connect: Callable[[Devices], None], after: ManualControl | None
    ) -> None:
        """`after` may still be closing."""
        self.rig, self._connection, self._on_connect = rig, connection, on_connect
        self._before = after
        self.sample_of: Scan | None = None
        """The scan whose sample a simulated bench shows."""
        self.devices: Devices | None = None
        """Set while connected."""
        self.status: StageStatus | None = None
        self.reading: PointReading | None = None
        self.values: deque[float] = deque(maxlen=METER_MEMORY)
        self.line: LineScan | None = after.line if after and after.rig == rig else None
        """The line that is being scanned, or else the last one."""
        self.message = ""
        """What went wrong with the last command, or with the connection."""
        self.result = ""
        """What the last command found."""
        self.failed = False
        self._tools: SetupTools | None = None
        self._command: Command | None = None
        self._closing = False
        self._halted, self._wake = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="hand control")

    def start(self) -> None:
        self._thread.start()

    @property
    def active(self) -> bool:
        return self._thread.is_alive()

    @property
    def closing(self) -> bool:
        return self._closing

    @property
    def moving(self) -> bool:
        return self._command is not None

    def change(self, rig: Rig) -> None:
        """Go on with these settings, as soon as any move has ended. The stage stays homed."""
        if rig != self.rig:
            self.rig, self.message = rig, ""
            if not self.moving:
                self._wake.set()

    def home(self) -> None:
        self.order(lambda tools: tools.home())

    def jog(self, x_mm: float, y_mm: float) -> None:
        self.order(lambda tools: tools.jog(x_mm, y_mm))

    def go_to(self, place: XY, stage_axes: bool = False) -> None:
        self.order(lambda tools: tools.move_stage(Point(*place)) if stage_axes else tools.go_to(*place))

    def set_origin(self) -> None:
        self.order(lambda tools: tools.set_origin())

    def read(self) -> None:
        self.order(lambda tools: setattr(self, "result", f"{tools.read()}."))

    def set(self, name: str, typed: str) -> None:
        """A further setting."""
        if isinstance(value := number_or_text(typed), float):
            self.order(lambda tools: setattr(self, "result", tools.set_in_words(name, value)))
        else:
            self.message = f"Give {name} as a number, without its unit."

    def scan_line(self, start: XY, end: XY, step_mm: float) -> None:
        def scan(tools: SetupTools) -> None:
            self.line = line = tools.plan_line(start, end, step_mm)
            tools.scan_line(line, self._note)

        self.order(scan)

    def order(self, command: Command) -> None:
        if not self.moving and not self._closing:
            self._halted.clear()
            self._command, self.message, self.result = command, "", ""
            self._wake.set()

    def halt(self) -> None:
        self._halted.set()
        if tools := self._tools:
            tools.halt()
        self._wake.set()

    def close(self) -> None:
        """The stage stays connected."""
        self._closing = True
        if self.moving:
            self.halt()
        self._wake.set()

    def wait(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        try:
            from maskraster.app.acquisition.setup_tools import SetupTools

            if self._before:
                self._before.wait()
                self._before = None
            self._tools = tools = SetupTools(self._connection, self.rig, halted=self._halted, wake=self._wake)
            try:
                self._serve(tools)
            finally:
                tools.release()
        except Exception as error:
            self.message, self.failed = explain(error), True
        finally:
            self.devices = self._command = None

    def _serve(self, tools: SetupTools) -> None:
        shown = None
        while True:
            self._wake.clear()
            if self._closing:
                return
            if (scan := self.sample_of) is not shown and scan:
                tools.release()
                tools.show_sample_of(shown := scan)
            try:
                self._keep_up(tools)
                self._obey(tools)
                self._note(tools.read(settled=False))
            except AbandonedError:
                continue
            except PositionLostError as error:
                self.message = str(error)
            self._wake.wait(_METER_EVERY_S)

    def _keep_up(self, tools: SetupTools) -> None:
        if (rig := self.rig) is not tools.rig:
            try:
                tools.change(rig)
                self.reading = None
                self.values.clear()
            except AbandonedError:
                raise
            except UserError as error:
                self.message, self.rig = str(error), tools.rig

    def _obey(self, tools: SetupTools) -> None:
        if command := self._command:
            try:
                if not self._halted.is_set():
                    command(tools)
                self.status = tools.status()
            except UserError as error:
                self.message = "Halted." if isinstance(error, HaltedError) else str(error)
            finally:
                self._command = None
        self.status = tools.status()
        if (devices := tools.devices()) is not self.devices:
            self._on_connect(devices)
            self.devices = devices

    def _note(self, reading: PointReading) -> None:
        self.reading = reading
        self.values.append(reading.value)
