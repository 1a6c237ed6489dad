"""Home, jog, go to a place, set the origin, scan a line and watch the detector."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.rig.manual_control import ManualControl, millimetres
from maskraster.app.gui.jog_pad import JogPad
from maskraster.app.gui.rig.meter import Meter
from maskraster.app.gui.widgets import (
    GAP,
    NO_VALUE,
    STRETCH,
    Choice,
    Entry,
    Fold,
    OneLine,
    Remarks,
    Scrolling,
    button,
    column,
    form,
    holder,
    label,
    row,
    with_role,
    with_tip,
)
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point


class ManualPanel(QWidget):
    def __init__(self, desk: Desk, set_origin: Callable[[Point], None]) -> None:
        super().__init__()
        self._desk, self._set_origin = desk, set_origin
        self.position, self.stage_state = OneLine(NO_VALUE, "figure"), OneLine(role="caption")
        self.home = button("Home", lambda: self._manual.home(), tip="The stage moves to its switches, so clear its way")
        self.origin = button(
            "Set the origin here", self._take_origin, tip="Row 0, column 0 of the plate is in the beam"
        )
        self.back = button("Go to the origin", lambda: self._manual.go_to((0, 0)))
        self.pad = JogPad(lambda x_mm, y_mm: self._manual.jog(x_mm, y_mm))
        self.axes = with_tip(
            Choice({False: "from the origin", True: "on the stage"}),
            "From the origin, x and y are those of a raster's image. On the stage, they are the controller's own",
        )
        self.target = Entry("x in mm"), Entry("y in mm")
        go = button("Go", self._go)
        self.ends = tuple(Entry(name) for name in "xyxy")
        self.step = Entry("mm")
        scan = button("Scan the line", self._scan_line, tip="The stage stops at each point. Halt ends it")
        ends = {"From x, y": row(*self.ends[:2]), "To x, y": row(*self.ends[2:]), "Step": row(self.step, scan)}
        self.line = Fold("One line, in mm from the origin", form(ends))
        self.setting, self.value = Choice(), Entry("value")
        apply = button("Set", lambda: self._manual.set(self.setting.value, self.value.text()))
        self.further = Fold("Further settings", row((self.setting, 1), (self.value, 1), apply, gap=4))
        jogs = row(self.pad, STRETCH, column(self.home, self.origin, self.back, gap=4))
        going = row(*((field, 2) for field in self.target), (self.axes, 3), go, gap=4)
        self._moves = holder(column(jogs, going, self.line, self.further, gap=GAP - 2))
        self.message = Remarks(2)
        self.meter = Meter(lambda: self._manual.read())
        stage = column(label("Stage", "heading"), self.position, self.stage_state, gap=2)
        self.setLayout(column(Scrolling(column(stage, self._moves, self.message, (self.meter, 1), gap=GAP - 2))))
        for field in self.target:
            field.returnPressed.connect(go.click)

    @property
    def _manual(self) -> ManualControl:
        assert self._desk.runner.manual
        return self._desk.runner.manual

    def refresh(self) -> None:
        manual = self._desk.runner.manual
        devices, status = (manual.devices, manual.status) if manual else (None, None)
        self.message.say(
            *((manual.message, "danger") if manual and manual.message else (manual.result if manual else "",))
        )
        self._moves.setEnabled(bool(manual and devices and status and not manual.moving))
        settings = (manual.rig if manual and devices else self._desk.rig).settings
        self.setting.offer({name: f"{name} ({spec.unit})".removesuffix(" ()") for name, spec in settings.items()})
        self.further.setVisible(bool(settings))
        self.meter.refresh(manual if devices else None)
        if not (manual and devices and status):
            self.position.setText(NO_VALUE)
            with_role(self.stage_state, "caption").setText(
                "Not in manual control" if self._desk.connected else "Not connected"
            )
            return
        reading = manual.reading
        position = reading.stage_mm if reading and manual.moving else status.position
        self.position.setText("X {:.3f} mm,  Y {:.3f} mm".format(*position).replace("-", "−"))
        words = ["Moving" if manual.moving else "At rest" if status.referenced else "Not homed"]
        if status.referenced and reading and reading.at_mm and reading.stage_mm == position:
            words.append(f"{reading.place} from the origin".replace("-", "−"))
        with_role(self.stage_state, "caption" if status.referenced else "drift_key").setText(" · ".join(words))
        with_tip(self.position, devices.stage_info.identity)
        self.home.setText("Home" if devices.stage_info.can_home else "Accept this position")
        self.home.setEnabled(devices.stage_info.can_home or not status.referenced)
        self.origin.setEnabled(status.referenced)

    def _take_origin(self) -> None:
        manual = self._manual
        manual.set_origin()
        if manual.status and manual.devices and manual.devices.stage_info.can_home:
            self._set_origin(manual.status.position)

    def _go(self) -> None:
        if numbers := self._numbers(*self.target):
            self._manual.go_to((numbers[0], numbers[1]), self.axes.value)

    def _scan_line(self) -> None:
        if numbers := self._numbers(*self.ends, self.step):
            x0, y0, x1, y1, step_mm = numbers
            self._manual.scan_line((x0, y0), (x1, y1), step_mm)

    def _numbers(self, *fields: Entry) -> list[float]:
        try:
            return [millimetres(field.text()) for field in fields]
        except UserError as error:
            self._manual.message = str(error)
            return []
