"""A series in the library: its images under a slider, and the curve of a region against its parameter."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QMenu, QSlider

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.series_study import VIEWS, SeriesStudy
from maskraster.app.export.formats import CURVE_SUFFIXES
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.plots import Plot
from maskraster.app.gui.scan.marks import Marks
from maskraster.app.gui.theme import theme
from maskraster.app.gui.widgets import MARGIN, Card, Choice, OneLine, button, column, row, with_tip
from maskraster.app.imaging.graph import Graph


class SeriesView(Card):
    closed = Signal()
    open_requested = Signal(list)
    """The path of one of its scans."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._opening, self._solving = desk, Background(self), Background(self)
        self.study: SeriesStudy | None = None
        self.graph: Graph | None = None
        self._path, self._stamp, self._failed = Path(), object(), False
        self.title, self.subtitle = OneLine(role="title"), OneLine(role="caption")
        self.average = with_tip(QCheckBox("Average the repeats"), "Make one image of all readings at each value")
        self.own_levels = with_tip(QCheckBox("Own colour scale"), "Otherwise all images share one")
        self.view = Choice(VIEWS)
        self.view.setFixedWidth(150)
        self.export = button("Export  ▾")
        self.export.setMenu(menu := QMenu(self.export))
        menu.addAction("The whole series…\tNXS", partial(self._ask, "series", (".nxs",), self._series_writer))
        menu.addAction(
            "The curve…\tCSV, PNG, PDF, SVG", partial(self._ask, "curve", CURVE_SUFFIXES, self._curve_writer)
        )
        self.image, self.plot = ImageView(), Plot()
        self.marks = Marks(self.image)
        self.marks.want(self.marks.region, self, True)
        self._bars = pg.ErrorBarItem(x=np.zeros(0), y=np.zeros(0), pen=theme.colour("muted"))
        self.plot.addItem(self._bars)
        self._line, self._dots, self._shown = self.plot.line(), self.plot.dots(size=6), self.plot.dots("warning", 11)
        self.region, self.remark = OneLine(role="caption"), OneLine(role="warning")
        self.slider, self.caption = QSlider(Qt.Orientation.Horizontal), OneLine()
        self.slider.setPageStep(1)
        self.caption.setFixedWidth(400)
        self.open = button("Open this scan", self._open_scan, tip="On the Scan page, with its details and its log")
        back = button("‹  Library", self.closed.emit)
        controls = row(self.view, self.average, self.own_levels, self.export, gap=MARGIN)
        top = row(back, (column(self.title, self.subtitle, gap=0), 1), controls, gap=MARGIN)
        middle = row((self.image, 1), (column(self.region, (self.plot, 1), gap=0), 1), gap=2 * MARGIN)
        bottom = row((self.slider, 1), self.caption, self.open, gap=MARGIN)
        self.body.addLayout(column(top, self.remark, (middle, 1), bottom))
        self.slider.valueChanged.connect(self._draw)
        self.own_levels.clicked.connect(self._draw)
        self.marks.region_moved.connect(self._draw_curve)
        self.average.clicked.connect(self._reopen)
        self.view.activated.connect(self._reopen)

    def show_series(self, path: Path) -> None:
        self._path = path
        self.average.setChecked(False)
        self.view.select("gate")
        self.title.setText(path.stem)
        for control in (self.average, self.view):
            control.hide()
        self._reopen()

    def refresh(self) -> None:
        study = self.study
        self.export.setEnabled(bool(study and not study.missing))
        self.open.setEnabled(study is not None)
        if study and not self._solving.busy and not self._failed and study.has_work:
            self._solving.run(partial(study.work, self.slider.value()), lambda _: self.refresh(), self._fail)
        if study and (stamp := study.stamp) != self._stamp:
            self._stamp = stamp
            self.slider.setMaximum(len(study.series) - 1)
            self.subtitle.setText(study.subtitle)
            self._draw()

    def _reopen(self) -> None:
        self._solving.cancel()
        self.study, self.graph, self._stamp, self._failed = None, None, None, False
        self.subtitle.setText("Reading the series…")
        self.refresh()
        self._draw()
        work = partial(SeriesStudy, self._path, self.average.isChecked(), self.view.value)
        self._opening.cancel()
        self._opening.run(work, self._take, self._fail)

    def _take(self, study: SeriesStudy) -> None:
        self.study, series = study, study.series
        self.title.setText(series.name)
        self.average.setVisible(series.folder.series.repeats > 1)
        self.view.setVisible(series.sample.dataset.has_traces)
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, len(series) - 1)
            self.slider.setValue(len(series) // 2)
        self.marks.fit(series.sample.grid)
        self.refresh()

    def _fail(self, reason: str) -> None:
        self._failed = True
        self.subtitle.setText(self._path.name)
        self._desk.board.complain(reason)

    def _draw(self) -> None:
        study, index = self.study, self.slider.value()
        layer = study.layer(index, self.own_levels.isChecked()) if study else None
        self.image.show_layer(layer, self._desk.settings.colour_map)
        self.caption.setText(study.series.caption(index) if study else "")
        self.remark.setText(study.remark(index) if study else "")
        self._draw_curve()

    @property
    def _place(self) -> tuple[float, ...]:
        one, other = self.marks.corners
        return *one, *other

    def _draw_curve(self) -> None:
        self.graph = graph = self.study.curve(self._place) if self.study else None
        self.plot.show_scales(graph is not None)
        self.region.setText(f"{graph.title}. Drag the box to change it." if graph else "")
        x = y = errors = np.zeros(0)
        shown = np.zeros(0, bool)
        if graph:
            panel, known = graph.panels[0], np.isfinite(graph["value"])
            scale = ColourScale.of(value_range(graph["value"]), panel.label, panel.unit)
            x, y = graph.axis.values[known], np.asarray(scale.drawn(graph["value"][known]))
            errors = np.asarray(scale.drawn((graph["value"] + graph["value_error"])[known])) - y
            shown = np.flatnonzero(known) == self.slider.value()
            self.plot.set_labels(graph.axis_caption, scale.caption)
        self._bars.setData(x=x, y=y, height=2 * errors)
        for item in (self._line, self._dots):
            item.setData(x, y)
        self._shown.setData(x[shown], y[shown])

    def _open_scan(self) -> None:
        assert self.study
        series = self.study.series
        self.open_requested.emit([series.folder.scan_path(series.points[self.slider.value()].numbers[0])])

    def _series_writer(self) -> Callable[[Path], None]:
        assert self.study
        series, place = self.study.series, self._place if self.graph else None

        def write(path: Path) -> None:
            from maskraster.app.export.series import save_series

            save_series(series, path, place)

        return write

    def _curve_writer(self) -> Callable[[Path], None]:
        assert self.study
        series, place = self.study.series, self._place

        def write(path: Path) -> None:
            from maskraster.app.export.graphs import save_curves

            save_curves(series.curve(place), path)

        return write

    def _ask(self, what: str, suffixes: tuple[str, ...], writer: Callable[[], Callable[[Path], None]]) -> None:
        write, board = writer(), self._desk.board

        def save(path: Path) -> None:
            # One worker each, since a later export must not displace an earlier one.
            Background(self).run(partial(write, path), lambda _: board.mention(f"Saved {path}."), board.complain)

        start = self._path.with_name(f"{self._path.stem}_{what}{suffixes[0]}")
        choose_file(self, f"Export the {what}", start, {end[1:].upper(): (end,) for end in suffixes}, save, save=True)
