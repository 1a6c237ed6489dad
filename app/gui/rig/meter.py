"""The detector's reading in figures, with its share of the range and its recent course."""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np
from PySide6.QtWidgets import QProgressBar, QWidget

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.desk.rig.manual_control import METER_MEMORY, ManualControl
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.widgets import NO_VALUE, STRETCH, OneLine, button, column, label, row, with_role

_MOST_FIGURES = 4


class Meter(QWidget):
    def __init__(self, read: Callable[[], None]) -> None:
        super().__init__()
        self.read = button("Read one point", read, tip="Wait for the detector to settle, and keep its reading on show")
        self.names = [OneLine(role="caption") for _ in range(_MOST_FIGURES)]
        self.figures = [OneLine(role="figure") for _ in range(_MOST_FIGURES)]
        self.range, self.state = QProgressBar(textVisible=False), OneLine(role="caption")
        self.graph, self._caption = Plot(), OneLine(role="caption")
        self.graph.hideAxis("bottom")
        self.graph.setMinimumHeight(48)
        self.graph.setXRange(0, METER_MEMORY, padding=0)
        self._course = self.graph.line()
        self._cells = row(*((column(*cell, gap=0), 1) for cell in zip(self.names, self.figures, strict=True)), gap=2)
        top = row(label("Detector", "heading"), STRETCH, self.read)
        graph = column(self._caption, (self.graph, 1), gap=0)
        self.setLayout(column(top, self._cells, self.range, self.state, (graph, 1), gap=4))

    def refresh(self, manual: ManualControl | None) -> None:
        reading = manual.reading if manual else None
        self.read.setEnabled(bool(manual and not manual.moving))
        self.graph.plotItem.showAxis("left", reading is not None)
        figures = reading.figures if reading else {"Reading": NO_VALUE}
        for index, (name, figure, shown) in enumerate(zip_longest(self.names, self.figures, figures.items())):
            caption, text = shown or ("", "")
            number, _, unit = text.partition(" ") if text[:1] in "-0123456789" else (text, "", "")
            name.setText(f"{caption} ({unit})" if unit else caption)
            figure.setText(number.replace("-", "−"))
            self._cells.setStretch(index, bool(shown))
        if not (manual and reading):
            self.range.setValue(0)
            self._course.setData([], [])
            for line in (self.state, self._caption):
                line.setText("")
            return
        info = reading.detector
        share = float(np.nan_to_num(reading.amplitude / info.full_scale)) if info.full_scale else 0.0
        self.range.setValue(round(100 * min(share, 1)))
        words = [reading.trouble or (f"{100 * share:.0f} % of full scale" if info.full_scale else ""), info.identity]
        with_role(self.state, "fault_key" if reading.trouble else "caption").setText(" · ".join(filter(None, words)))
        values = np.array(manual.values.copy())
        scale = ColourScale.of(value_range(values), "Recent readings", info.unit)
        self._caption.setText(scale.caption)
        self._course.setData(np.arange(METER_MEMORY - len(values), METER_MEMORY), scale.drawn(values))
