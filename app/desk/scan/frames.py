"""Everything that the console draws of a scan at one moment, made ready away from the event loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.files.scan import Scan
from maskraster.recon.arrays import Floats, Shape

if TYPE_CHECKING:
    from maskraster.app.acquisition.live import Progress
    from maskraster.app.imaging.graph import Graph
    from maskraster.app.imaging.picture import Picture

MOST_POINTS = 1200
"""More than a graph has room for."""
_LOG_LINES = 100
Points = tuple[Floats, Floats]


@dataclass(frozen=True)
class Chart:
    """The readings as they came, in the units of the two captions."""

    x_caption: str
    y_caption: str
    readings: Points
    drift: Points
    rejected: Points
    flagged: Points
    """Drawn along the top, since an overload has no value worth a scale."""


@dataclass(frozen=True)
class Route:
    shape: Shape
    path: Floats
    """(row, col) of the moves that come next."""
    visited: np.ndarray
    current: tuple[float, float] | None

    @classmethod
    def ahead(cls, shape: Shape, positions: np.ndarray) -> Route:
        return cls(shape, np.asarray(positions[:MOST_POINTS], float), np.zeros(shape, bool), None)


@dataclass(frozen=True)
class Frame:
    scan: Scan | None = None
    picture: Picture | None = None
    failure: str | None = None
    """Why the newest readings gave no picture."""
    history: Sequence[Progress] = ()
    chart: Chart | None = None
    route: Route | None = None
    window: np.ndarray | None = None
    """The cells of the plate that are in the beam."""

    @classmethod
    def of(cls, scan: Scan | None, picture: Picture | None, failure: str | None, history: Sequence[Progress]) -> Frame:
        route = _route(scan) if scan else None
        window = None
        if scan and scan.plate and route and route.current:
            window = scan.plate.window(*np.clip(np.round(route.current), 0, np.subtract(scan.shape, 1)).astype(int))
        return cls(scan, picture, failure, history, _chart(scan, picture), route, window)

    def facts(self) -> list[tuple[str, str]]:
        from maskraster.app.export.provenance import picture_facts, scan_facts

        facts = picture_facts(self.picture) if self.picture else scan_facts(self.scan) if self.scan else []
        return [(fact.label, fact.text) for fact in facts]

    def graphs(self, picture: Picture) -> dict[str, Graph]:
        """The Monitor's two curves, for export."""
        from maskraster.app.imaging.graph import Curve, Graph, Panel

        dataset = (self.picture or picture).dataset
        values, times_s = dataset.measurements.values, dataset.measurements.times_s
        counted = Curve("reading", "Reading", np.arange(1.0, len(values) + 1)), ""
        axis, unit = counted if times_s is None else (Curve("time_s", "Bench time", times_s), "s")
        readings = Panel("Reading", dataset.unit, (Curve("value", "Reading", values),))
        graphs = {"Course of the readings": Graph("Readings", dataset, axis, unit, (readings,))}
        if self.history:
            counts, levels = np.array([(point.readings, point.psnr_db) for point in self.history]).T
            quality = Panel("Estimated PSNR", "dB", (Curve("psnr_db", "PSNR", levels),))
            graphs["Convergence"] = Graph("Convergence", dataset, Curve("readings", "Readings", counts), "", (quality,))
        return graphs if len(values) > 1 else {}

    def log(self) -> list[tuple[str, str]]:
        """The newest first."""
        if not self.scan:
            return []
        lines = [(self.scan.started, f"The scan started on {self.scan.rig.name}.")]
        lines += [(event.at, event.message) for event in self.scan.events]
        return [(at[:19].replace("T", "  "), message) for at, message in lines[::-1][:_LOG_LINES]]


def _route(scan: Scan) -> Route:
    table, usable, plan = scan.readings.table, scan.is_usable, scan.arrays["plan"]
    visited = np.zeros(scan.shape, bool)
    # During a sweep, the stage has moved on by the time that a position is read.
    visited[tuple(plan.take(table["step"][usable], axis=0, mode="clip").astype(int).T)] = True
    current = (float(table["row"][-1]), float(table["col"][-1])) if len(table) else None
    return Route(scan.shape, Route.ahead(scan.shape, plan[max(usable.sum() - 1, 0) :]).path, visited, current)


def _chart(scan: Scan | None, picture: Picture | None) -> Chart | None:
    if picture:
        measurements, unit = picture.dataset.measurements, picture.dataset.unit
        values, times = measurements.values, measurements.times_s
    elif scan and (readings := scan.usable_readings()):
        values, times, unit = readings.table["value"], readings.table["time_s"], scan.unit
    else:
        return None
    drift = picture.reconstruction.drift if picture else np.zeros(len(values))
    rejected = picture.reconstruction.rejected if picture else np.zeros(len(values), bool)
    x_caption, per = "Reading", 1
    if times is None:
        times = np.arange(1.0, len(values) + 1)
    else:
        x_caption, per = ("Bench time (s)", 1) if times.max() < 600 else ("Bench time (min)", 60)
    low, high = value_range(values[~rejected])
    scale = ColourScale.of((low, high), "Readings", unit)
    flagged = scan.readings.table["time_s"][~scan.is_usable & (scan.readings.table["step"] >= 0)] if scan else times[:0]
    margin = (high - low) / 8

    def points(x: Floats, y: Floats) -> Points:
        every = len(x) // MOST_POINTS + 1
        return x[::every] / per, np.asarray(scale.drawn(y[::every]))

    shown_drift = drift + np.median(values - drift)
    return Chart(
        x_caption,
        scale.caption,
        points(times[~rejected], values[~rejected]),
        points(times, shown_drift) if np.ptp(drift) else points(times[:0], values[:0]),
        # One large spike would flatten all the rest.
        points(times[rejected], np.clip(values[rejected], low - margin, high + margin)),
        points(flagged, np.full(len(flagged), high + margin)),
    )
