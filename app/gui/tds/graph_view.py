"""One panel of a graph under a line that names it, or that reads out the values under the pointer."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Signal
from PySide6.QtWidgets import QWidget

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.common.formatting import quantity
from maskraster.app.gui.tds.span_plot import SpanPlot
from maskraster.app.gui.widgets import OneLine, column, label, row, say
from maskraster.app.imaging.graph import Graph

_NOTHING: tuple[list[float], list[float]] = ([], [])


class GraphView(QWidget):
    pointed = Signal(object)
    """Where on the axis the pointer is, or None."""

    def __init__(self, panel: int = 0) -> None:
        super().__init__()
        self.graph: Graph | None = None
        self._at: float | None = None
        self._panel, self._title = panel, ""
        self.plot, self.read_out = SpanPlot("", ""), OneLine(role="caption")
        self._bars = self.plot.line("faint"), self.plot.line("faint")
        self._noise, self._other, self.curve = self.plot.line("warning"), self.plot.line("faint"), self.plot.line()
        self._pointer = self.plot.cursor_line("muted")
        self._keys = label(role="caption"), label(role="drift_key")
        self.setLayout(column(row((self.read_out, 1), *self._keys), self.plot, gap=0))
        self.plot.scene().sigMouseMoved.connect(self._hover)

    def show_graph(self, graph: Graph, title: str = "") -> None:
        self.graph, self._title, x = graph, title or graph.title, graph.axis.values
        panel = graph.panels[self._panel]
        own, *others = panel.curves
        scale = ColourScale.of(value_range(*(curve.values for curve in panel.curves)), panel.label, panel.unit)
        noise = next((curve for curve in others if curve.label == "Noise"), None)
        other = next((curve for curve in others if curve is not noise), None)
        for line, curve in ((self.curve, own), (self._other, other), (self._noise, noise)):
            line.setData(*((x, scale.drawn(curve.values)) if curve else _NOTHING))
        for line, side in zip(self._bars, (-1, 1), strict=True):
            line.setData(*(_NOTHING if own.errors is None else (x, scale.drawn(own.values + side * own.errors))))
        say(self._keys[0], f"— {other.label}" if other else "— ± 1 σ" * (own.errors is not None))
        say(self._keys[1], "— Noise" * bool(noise))
        self.plot.set_labels(graph.axis_caption, scale.caption)
        self.plot.show_span(graph.shaded, (min(x[0], (graph.interest or x)[0]), x[-1]))
        self.plot.suggest_range(*(graph.interest or (x[0], x[-1])))
        if panel.span:
            self.plot.setYRange(*map(scale.drawn, panel.span), padding=0)
        self.point_at(self._at)

    def point_at(self, at: float | None) -> None:
        self._at, graph = at, self.graph
        self._pointer.setVisible(at is not None)
        if at is None or graph is None:
            self.read_out.setText(self._title)
            return
        self._pointer.setValue(at)
        nearest, panel = np.abs(graph.axis.values - at).argmin(), graph.panels[self._panel]
        parts = [f"{graph.axis.values[nearest]:.2f} {graph.axis_unit}"]
        for number, curve in enumerate(panel.curves[:2]):
            if np.isfinite(value := curve.values[nearest]) and abs(graph.axis.values[nearest] - at) < 0.1:
                error = curve.errors[nearest] if curve.errors is not None else None
                text = quantity(value, panel.unit) if error is None else f"{value:.4g} ± {error:.2g} {panel.unit}"
                parts.append(f"{curve.label.lower() * bool(number)} {text}")
        self.read_out.setText("  ·  ".join(parts))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)

    def _hover(self, position: QPointF) -> None:
        box = self.plot.plotItem.vb
        self.pointed.emit(box.mapSceneToView(position).x() if box.sceneBoundingRect().contains(position) else None)
