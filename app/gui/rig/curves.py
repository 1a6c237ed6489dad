"""The graphs of manual control, once there are any: a spectrometer's live trace and spectrum, and the last line."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.rig.manual_control import ManualControl
from maskraster.app.export.formats import CURVE_SUFFIXES
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.widgets import MARGIN, STRETCH, Entry, OneLine, button, column, holder, label, row

if TYPE_CHECKING:
    from maskraster.app.imaging.graph import Graph

_WINDOW = {"begin_ps": "Window from (ps)", "range_ps": "Length (ps)", "averages": "Averages"}
_HEIGHT = 250


class _Graph(QWidget):
    def __init__(self, desk: Desk, name: str) -> None:
        super().__init__()
        self._desk, self._name, self._saving = desk, name, Background(self)
        self.graph: Graph | None = None
        self.plot, self.caption = Plot(), OneLine(role="caption")
        self.curve = self.plot.line()
        save = button("Save…", self._ask, "tile", f"Write the {name} as a table or a figure")
        self.setLayout(column(row((self.caption, 1), save), (self.plot, 1), gap=0))
        self.hide()

    def show_graph(self, graph: Graph | None, caption: str = "") -> None:
        self.graph = graph
        self.setVisible(graph is not None)
        if graph:
            panel, x = graph.panels[0], graph.axis.values
            shown = x <= (graph.interest or x)[-1]
            values = panel.curves[0].values[shown]
            scale = ColourScale.of(value_range(values), panel.label, panel.unit)
            self.curve.setData(x[shown], scale.drawn(values))
            self.plot.set_labels(graph.axis_caption, scale.caption)
            self.caption.setText(caption)

    def _ask(self) -> None:
        graph, board = self.graph, self._desk.board

        def write(path: Path) -> None:
            from maskraster.app.export.graphs import save_curves

            assert graph
            save_curves(graph, path)

        def save(path: Path) -> None:
            self._saving.run(partial(write, path), lambda _: board.mention(f"Saved {path}."), board.complain)

        kinds = {end[1:].upper(): (end,) for end in CURVE_SUFFIXES}
        choose_file(
            self, f"Save the {self._name}", self._desk.settings.scan_folder / f"{self._name}.csv", kinds, save, True
        )


class ManualCurves(QWidget):
    def __init__(self, desk: Desk, change_detector: Callable[[str, Any], None]) -> None:
        super().__init__()
        self.trace, self.spectrum, self.line = (_Graph(desk, name) for name in ("trace", "spectrum", "line"))
        self.fields = {name: Entry(tip="Press Enter to apply it. Save keeps it for scans") for name in _WINDOW}
        parts = []
        for name, field in self.fields.items():
            field.setFixedWidth(72)
            field.setAccessibleName(_WINDOW[name])
            field.editingFinished.connect(partial(self._typed, name))
            parts.append(row(label(_WINDOW[name], "muted"), field))
        self._window = holder(row(*parts, STRETCH, gap=2 * MARGIN))
        self._change = change_detector
        self._drawn: object = None
        self._drawn_line: tuple[object, ...] = ()
        self._settings: dict[str, Any] = {}
        self.setLayout(column(self._window, (row((self.trace, 1), (self.spectrum, 1), (self.line, 1), gap=MARGIN), 1)))
        self.setFixedHeight(_HEIGHT)
        self.hide()

    def refresh(self, manual: ManualControl | None, with_line: bool) -> None:
        devices, line = (manual.devices, manual.line if with_line else None) if manual else (None, None)
        traces = bool(devices and devices.detector_info.gives_traces)
        reading = manual.reading if manual and traces else None
        self._window.setVisible(traces)
        if devices and traces and devices.detector_info.settings is not self._settings:
            self._settings = devices.detector_info.settings
            for name, field in self.fields.items():
                if not field.isModified():
                    field.show_value(self._settings.get(name))
        if reading is not self._drawn:
            self._drawn = reading
            has_trace = reading is not None and reading.sample.axis is not None
            self.trace.show_graph(reading.trace() if reading and has_trace else None, "Live trace")
            self.spectrum.show_graph(reading.spectrum() if reading and has_trace else None, "Live spectrum")
        if (drawn := (line, len(line.rows) if line else 0)) != self._drawn_line:
            self._drawn_line, profile = drawn, line.profile() if line and line.rows else None
            self.line.show_graph(profile, " ".join([f"{profile.title}.", *profile.notes]) if profile else "")
        self.setVisible(traces or self.line.graph is not None)

    def _typed(self, name: str) -> None:
        field = self.fields[name]
        if field.isModified():
            field.setModified(False)
            self._change(name, field.text())
