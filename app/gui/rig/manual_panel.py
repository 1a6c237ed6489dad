"""Home, jog, set the origin and watch the detector."""

from collections.abc import Callable

import numpy as np
from PySide6.QtWidgets import QProgressBar, QWidget

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.common.formatting import readable_unit
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.rig.manual_control import METER_MEMORY, ManualControl
from maskraster.app.gui.jog_pad import JogPad
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.widgets import (
    MARGIN,
    NO_VALUE,
    STRETCH,
    OneLine,
    Remarks,
    button,
    column,
    holder,
    label,
    row,
    with_role,
)
from maskraster.config.geometry import Point


class ManualPanel(QWidget):
    def __init__(self, desk: Desk, set_origin: Callable[[Point], None], go_to_origin: Callable[[], None]) -> None:
        super().__init__()
        self._desk, self._set_origin = desk, set_origin
        self.position, self.stage_state = OneLine(NO_VALUE, "figure"), OneLine(role="caption")
        self.home = button("Home", lambda: self._manual.home(), tip="The stage moves to its switches, so clear its way")
        self.origin = button(
            "Set the origin here", self._take_origin, tip="Row 0, column 0 of the plate is in the beam"
        )
        self.back = button("Go to the origin", go_to_origin)
        self.pad = JogPad(lambda x_mm, y_mm: self._manual.jog(x_mm, y_mm))
        self._moves = holder(row(self.pad, STRETCH, column(self.home, self.origin, self.back, gap=4)))
        self.value, self.detector_state = OneLine(NO_VALUE, "meter"), OneLine(role="caption")
        self.range = QProgressBar(textVisible=False)
        self.graph, self._graph_caption = Plot(), OneLine(role="caption")
        self.graph.hideAxis("bottom")
        self.graph.setXRange(0, METER_MEMORY, padding=0)
        self._trace = self.graph.line()
        self.message = Remarks(3)
        stage = column(label("Stage", "heading"), self.position, self.stage_state, gap=2)
        detector = column(label("Detector", "heading"), self.value, self.range, self.detector_state, gap=4)
        graph = column(self._graph_caption, self.graph, gap=0)
        self.setLayout(column(stage, self._moves, self.message, detector, graph, gap=MARGIN))

    @property
    def _manual(self) -> ManualControl:
        assert self._desk.runner.manual
        return self._desk.runner.manual

    def refresh(self) -> None:
        manual = self._desk.runner.manual
        devices, status, sample = (manual.devices, manual.status, manual.sample) if manual else (None, None, None)
        self.message.say(manual.message if manual else "", "danger")
        self._moves.setEnabled(bool(manual and devices and status and not manual.moving))
        self.graph.plotItem.showAxis("left", bool(devices and sample))
        if not (manual and devices and status and sample):
            for figure, state in ((self.position, self.stage_state), (self.value, self.detector_state)):
                figure.setText(NO_VALUE)
                with_role(state, "caption").setText("Not connected")
            self.range.setValue(0)
            self._trace.setData([], [])
            self._graph_caption.setText("")
            return
        self.position.setText("X {:.3f} mm,  Y {:.3f} mm".format(*status.position).replace("-", "−"))
        homed = "Moving" if manual.moving else "At rest" if status.referenced else "Not homed"
        with_role(self.stage_state, "caption" if status.referenced else "drift_key").setText(
            f"{homed} · {devices.stage_info.identity}"
        )
        self.home.setText("Home" if devices.stage_info.can_home else "Accept this position")
        self.home.setEnabled(devices.stage_info.can_home or not status.referenced)
        self.origin.setEnabled(status.referenced and devices.stage_info.can_home)
        info = devices.detector_info
        size, unit = readable_unit(sample.level, info.unit)
        self.value.setText(f"{sample.level / size:#.5g} {unit}".replace("-", "−"))
        share = float(np.nan_to_num(abs(sample.level) / info.full_scale)) if info.full_scale else 0.0
        self.range.setValue(round(100 * min(share, 1)))
        trouble = "Overloaded" if sample.overloaded else "No reference" if sample.unlocked else ""
        words = [trouble or (f"{100 * share:.0f} % of full scale" if info.full_scale else ""), info.identity]
        with_role(self.detector_state, "fault_key" if trouble else "caption").setText(" · ".join(filter(None, words)))
        values = np.array(manual.values.copy())
        scale = ColourScale.of(value_range(values), "Recent readings", info.unit)
        self._graph_caption.setText(scale.caption)
        self._trace.setData(np.arange(METER_MEMORY - len(values), METER_MEMORY), scale.drawn(values))

    def _take_origin(self) -> None:
        if status := self._manual.status:
            self._set_origin(status.position)
