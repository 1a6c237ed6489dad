"""A one-page report: the image beside those of other priors, the readings, and the method."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.common.formatting import one_line
from maskraster.app.export.figures import WARNING_COLOUR, add_colour_bar, draw_image, paper_style, save_figure
from maskraster.app.export.formats import COLOUR_MAP, REPORT
from maskraster.app.export.graphs import draw_panel
from maskraster.app.export.provenance import SIMULATED, Fact, as_text, picture_facts
from maskraster.app.export.typesetting import Box, draw_facts, wrapped
from maskraster.app.imaging.graph import Graph
from maskraster.app.imaging.picture import Picture
from maskraster.app.mistakes import MISTAKES
from maskraster.app.pipeline import picture_of
from maskraster.app.tds.cube import CubePicture, cube_of
from maskraster.app.tds.curves import spectrum_graph, trace_graph
from maskraster.app.tds.material import material_of
from maskraster.config.model import changed
from maskraster.recon.arrays import Floats
from maskraster.recon.solvers import BAYES, LEARNED, Solver

_PAGE = Box(0, 0, 595, 842)
"""A4. Boxes are in points from the top left."""
_MARGIN = 40
_WIDTH = _PAGE.width - 2 * _MARGIN
_TOP_ROW = [Box(_MARGIN + 28 + 174.5 * column, 102, 138, 130) for column in range(3)]


class _Layout(NamedTuple):
    uncertainty: Box | None
    readings: Box | None
    graphs: list[Box]
    facts: Box


def _graph_row(top: float, height: float) -> list[Box]:
    return [Box(_MARGIN + 32 + 266 * column, top, 217, height) for column in range(2)]


_PLAIN = _Layout(
    Box(_MARGIN + 28, 330, 105, 100), Box(_MARGIN + 225, 330, _WIDTH - 225, 100), [], Box(_MARGIN, 470, _WIDTH, 340)
)
_WITH_TRACES = _Layout(
    Box(_MARGIN + 28, 316, 105, 72),
    Box(_MARGIN + 225, 316, _WIDTH - 225, 72),
    _graph_row(432, 76),
    Box(_MARGIN, 540, _WIDTH, 282),
)
_OF_ONE_TRACE = ("Sample", "Data", "Scan", "Detector", "File", "Findings", "Notes")
_ONE_TRACE = _Layout(None, None, _graph_row(102, 130) + _graph_row(290, 130), _PLAIN.facts)


@dataclass(frozen=True)
class _Panel:
    title: str
    values: Floats
    scale: ColourScale
    colour_map: str = COLOUR_MAP


def save_report(picture: Picture, path: Path | str) -> None:
    """Write a one-page report that states the method. It solves again by `bayes` and by `learned`, for comparison.

    The report of a time-domain scan also shows the mean trace and its spectrum. That of a complex image shows its
    parts instead of the comparison.

    Parameters
    ----------
    picture
        From `reconstruct`, or from a cube.
    path
        A .pdf or .png file.

    Raises
    ------
    UserError
        If the format is another, or the file cannot be written.
    """
    path = Path(path)
    suffix = checked_suffix(path, REPORT.suffixes, "Reports are written as")
    content, facts = BytesIO(), picture_facts(picture)
    graphs = _graphs(picture) if isinstance(picture, CubePicture) else []
    is_image = picture.image.size > 1 or not graphs
    facts = [fact for fact in facts if is_image or fact.label in _OF_ONE_TRACE]
    compares = is_image and not picture.other_parts
    compared = {solver.name: _solved_by(solver, picture) for solver in (LEARNED, BAYES) if compares}
    with paper_style(font_size=6.5):
        page = Figure((_PAGE.width / 72, _PAGE.height / 72), dpi=200)
        _draw_heading(page, picture)
        layout = _ONE_TRACE if not is_image else _WITH_TRACES if graphs else _PLAIN
        if layout.uncertainty and layout.readings:
            for box, panel in zip(_TOP_ROW, _images(picture, compared), strict=True):
                _draw_panel(page, box, picture, panel, Box(box.left, box.top + box.height + 32, box.width, 6))
            _draw_panel(page, layout.uncertainty, picture, _uncertainty(picture))
            _draw_readings(_axes(page, layout.readings), picture)
        panels = [(graph, panel) for graph in graphs for panel in graph.panels]
        for box, (graph, curves) in zip(layout.graphs, panels, strict=False):
            draw_panel(axes := _axes(page, box), graph, curves)
            axes.set_xlabel(graph.axis_caption)
            axes.set_title(graph.title if len(graph.panels) == 1 else curves.label, loc="left", size=7.5)
        facts += [Fact("Material", " ".join(graph.notes)) for graph in graphs if graph.notes]
        draw_facts(page, layout.facts, facts)
        save_figure(page, picture.dataset.name, as_text(facts), content, suffix)
    write_file(path, content.getvalue())


def _graphs(picture: CubePicture) -> list[Graph]:
    """The mean trace and its spectrum. A single trace has room for its index and absorption, where it has any."""
    graphs = [trace_graph(picture), spectrum_graph(picture)]
    if picture.image.size == 1:
        view = changed(picture.view, gate_ps=None, band_thz=None)
        with suppress(*MISTAKES):
            graphs.append(material_of(picture.cube, view, picture.reference))
    return graphs


def _solved_by(solver: Solver, picture: Picture) -> Picture | str:
    """That method's picture of the same readings, or why there is none."""
    result, method = picture.reconstruction, solver.name
    if result.method == method or (solver.version and result.weights_version):
        return picture
    try:
        if isinstance(picture, CubePicture):
            return cube_of(picture.cube.dataset, method).picture(picture.view, picture.reference)
        return picture_of(picture.dataset, method)
    except MISTAKES as error:
        return f"No image by {method}. {error}"


def _images(picture: Picture, compared: dict[str, Picture | str]) -> Iterator[_Panel | str]:
    """Always three. Images of the same quantity share their colour scale."""

    def scale_of(shown: Picture) -> ColourScale:
        alike = [p.levels for p in (picture, *compared.values()) if isinstance(p, Picture) and p.label == shown.label]
        return ColourScale.of(value_range(np.array(alike)), shown.label, shown.unit)

    yield _Panel(f"Result: {picture.reconstruction.method}", picture.image, scale_of(picture))
    parts = picture.other_parts
    for part in [parts[name] for name in ("amplitude", "phase", "real") if name in parts][:2]:
        yield _Panel(part.label, part.image, ColourScale.of(part.levels, part.label, part.unit))
    others = {method: other for method, other in compared.items() if other is not picture}
    for method, other in others.items():
        if isinstance(other, str):
            yield other
        else:
            weights = f"\nweights {version}" if (version := other.reconstruction.weights_version) else ""
            yield _Panel(f"For comparison: {method}{weights}", other.image, scale_of(other))
    if len(others) == 1:
        yield _difference(picture, *others.popitem())


def _uncertainty(picture: Picture) -> _Panel | str:
    if picture.std is None:
        return "This method gives no uncertainty."
    levels = (0.0, value_range(picture.std)[1] or 1.0)
    return _Panel("Uncertainty of the result", picture.std, ColourScale.of(levels, "1 σ", picture.unit), "viridis")


def _difference(picture: Picture, method: str, other: Picture | str) -> _Panel | str:
    if isinstance(other, str) or other.label != picture.label:
        return ""
    difference = picture.image - other.image
    reach = value_range(np.abs(difference))[1]
    scale = ColourScale.of((-reach, reach), "Difference", picture.unit)
    return _Panel(f"Result minus {method}", difference, scale, "RdBu_r")


def _axes(page: Figure, box: Box) -> Axes:
    left, bottom = box.left / _PAGE.width, 1 - (box.top + box.height) / _PAGE.height
    return page.add_axes((left, bottom, box.width / _PAGE.width, box.height / _PAGE.height))


def _draw_heading(page: Figure, picture: Picture) -> None:
    left, right = _MARGIN / _PAGE.width, 1 - _MARGIN / _PAGE.width
    title = wrapped(one_line(picture.dataset.name, 200) or "Unnamed sample", _WIDTH, 15, max_lines=1)[0]
    page.text(left, 1 - 42 / _PAGE.height, "Imaging report", color="0.35")
    page.text(left, 1 - 61 / _PAGE.height, title, size=15)
    if findings := picture.reconstruction.findings:
        warning = wrapped(findings[0].message, _WIDTH, 8, max_lines=1)[0]
        page.text(left, 1 - 74 / _PAGE.height, warning, size=8, color=WARNING_COLOUR)
    if picture.dataset.simulated:
        page.text(right, 1 - 42 / _PAGE.height, SIMULATED, ha="right", size=10, weight="bold", color=WARNING_COLOUR)


def _draw_panel(page: Figure, box: Box, picture: Picture, panel: _Panel | str, bar: Box | None = None) -> None:
    axes = _axes(page, box)
    if isinstance(panel, str):
        axes.set_axis_off()
        axes.text(0.5, 0.5, "\n".join(wrapped(panel, 140, 7, max_lines=10)), ha="center", va="center", size=7)
        return
    drawn = draw_image(axes, picture, panel.values, panel.scale, panel.colour_map)
    add_colour_bar(drawn, panel.scale, _axes(page, bar) if bar else None)
    axes.set_title("\n".join(wrapped(panel.title, 150, 7.5, max_lines=2)), loc="left", size=7.5)


def _draw_readings(axes: Axes, picture: Picture) -> None:
    measurements, result = picture.dataset.measurements, picture.reconstruction
    scale = ColourScale.of(value_range(measurements.values), "Reading", picture.dataset.unit)
    values, kept = np.asarray(scale.drawn(measurements.values)), ~result.rejected
    times = np.arange(1, len(values) + 1) if measurements.times_s is None else measurements.times_s
    axes.plot(
        times[kept], values[kept], ".", markersize=1.5, color="#1f5fa8", label="Used", rasterized=len(values) > 5000
    )
    if np.ptp(result.drift) and kept.any():
        level = np.mean((measurements.values - result.drift)[kept])
        axes.plot(times, scale.drawn(level + result.drift), color="#e08a00", linewidth=1, label="Drift")
    if not kept.all():
        axes.plot(times[~kept], values[~kept], "x", markersize=4, color=WARNING_COLOUR, label="Rejected")
    axes.set_xlabel("Reading" if measurements.times_s is None else "Time (s)")
    axes.set_ylabel(textwrap.fill(one_line(scale.caption, 100), 30))
    axes.set_title("Readings", loc="left", size=7.5)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0, handletextpad=0.4)
