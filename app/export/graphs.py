"""Curves and depth slices, as a table or as a figure fit for a paper."""

import textwrap
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.common.formatting import one_line, printable
from maskraster.app.common.table import write_table
from maskraster.app.export.formats import CURVE_SUFFIXES
from maskraster.app.export.provenance import SIMULATED
from maskraster.app.imaging.graph import Graph, Panel
from maskraster.app.tds.curves import DepthSlice
from maskraster.recon.tds.traces import step_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = Graph | DepthSlice
_COLOURS = ("#1f5fa8", "0.55", "#e08a00")
_DIGITS = 9


def save_curves(curves: Curves, path: Path | str) -> None:
    """Write a trace, a spectrum, a profile, a material's constants or a depth slice.

    Parameters
    ----------
    curves
        From `trace_graph`, `spectrum_graph`, `material`, `depth_slice` or a picture's `profile`.
    path
        .csv for a table with a header, or .png, .pdf or .svg for a figure.

    Raises
    ------
    UserError
        If the format is another, or the file cannot be written.
    """
    suffix = checked_suffix(path := Path(path), CURVE_SUFFIXES, "Curves are written as")
    if suffix != ".csv":
        draw_curves(curves, content := BytesIO(), suffix)
        write_file(path, content.getvalue())
        return
    if isinstance(curves, DepthSlice):
        header = ["delay_ps", *(f"at_{distance:.6g}_{curves.length_unit}" for distance in curves.distances)]
        table = np.column_stack([curves.delays_ps, curves.field])
    else:
        header, table = list(curves.columns), np.column_stack(list(curves.columns.values()))
        table = table[np.isfinite(table[:, 1])]
    rows = ([f"{number:.{_DIGITS}g}" for number in row] for row in table.tolist())
    write_table(path, [header, *rows, *[[f"# {SIMULATED}"]] * curves.dataset.simulated])


def draw_curves(curves: Curves, file: BinaryIO, suffix: str, dpi: int = 400) -> None:
    from matplotlib.figure import Figure

    from maskraster.app.export.figures import COLUMN_INCHES, add_title, paper_style, save_figure

    count, notes = (1, ()) if isinstance(curves, DepthSlice) else (len(curves.panels), curves.notes)
    with paper_style():
        figure = Figure((COLUMN_INCHES, 1.3 + 1.45 * count), layout="constrained")
        top = _draw_slice(figure, curves) if isinstance(curves, DepthSlice) else _draw_graph(figure, curves)
        add_title(top, curves.dataset, curves.title)
        description = printable(" ".join([f"{curves.title}.", *notes, *[f"{SIMULATED}."] * curves.dataset.simulated]))
        save_figure(
            figure, curves.dataset.name, description, file, suffix, dpi=dpi, bbox_inches="tight", pad_inches=0.04
        )


def draw_panel(axes: Axes, graph: Graph, panel: Panel) -> None:
    """The band around a curve is one standard deviation."""
    x = graph.axis.values
    low, high = graph.interest or (x[0], x[-1])
    shown = (low <= x) & (x <= high)
    scale = ColourScale.of(value_range(*(curve.values[shown] for curve in panel.curves)), panel.label, panel.unit)
    for number, (curve, colour) in enumerate(zip(panel.curves, _COLOURS, strict=False)):
        colour, values = _COLOURS[-1] if curve.label == "Noise" else colour, curve.values[shown]
        axes.plot(
            x[shown], scale.drawn(values), color=colour, lw=0.6 if number else 0.9, zorder=5 - number, label=curve.label
        )
        if curve.errors is not None:
            under, over = (scale.drawn(values + side * curve.errors[shown]) for side in (-1, 1))
            axes.fill_between(x[shown], under, over, color=colour, alpha=0.22, linewidth=0)
    if panel.span:
        axes.set_ylim(*(float(scale.drawn(end)) for end in panel.span))
    if graph.shaded:
        axes.axvspan(*graph.shaded, color=_COLOURS[-1], alpha=0.12, linewidth=0)
    if high > low:
        axes.set_xlim(low, high)
    axes.set_ylabel(textwrap.fill(one_line(scale.caption, 100), 30))
    if len(panel.curves) > 1:
        axes.legend(loc="upper right", frameon=False, fontsize="small", handlelength=1.2, labelspacing=0.2)


def _draw_graph(figure: Figure, graph: Graph) -> Axes:
    column = figure.subplots(len(graph.panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(column, graph.panels, strict=True):
        draw_panel(axes, graph, panel)
    column[-1].set_xlabel(graph.axis_caption)
    return column[0]


def _draw_slice(figure: Figure, cut: DepthSlice) -> Axes:
    from maskraster.app.export.figures import add_colour_bar

    axes, scale = figure.add_subplot(), ColourScale.of(cut.levels, "Field", cut.dataset.unit)
    shown = (cut.interest[0] <= cut.delays_ps) & (cut.delays_ps <= cut.interest[1])
    first, last = cut.delays_ps[shown][[0, -1]] + np.array([-0.5, 0.5]) * step_of(cut.delays_ps)
    ends = {"vmin": float(scale.drawn(scale.low)), "vmax": float(scale.drawn(scale.high))}
    place = {"extent": (*cut.span, last, first), "aspect": "auto", "interpolation": "none"}
    add_colour_bar(axes.imshow(scale.drawn(cut.field[shown]), "RdBu_r", **ends, **place), scale)  # type: ignore[arg-type]
    axes.set_xlabel(f"Along the line ({cut.length_unit})")
    axes.set_ylabel("Delay, with the surface level (ps)" if cut.levelled else "Delay (ps)")
    return axes
