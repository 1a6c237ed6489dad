"""A picture as a figure fit for a paper: axes, scale bar and colour bar."""

import logging
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from math import floor, log10
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, MaxNLocator

from maskraster.app.common.access import write_file
from maskraster.app.common.colour_scale import MARK, ColourScale
from maskraster.app.common.formatting import one_line
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.export.formats import COLOUR_MAP
from maskraster.app.export.provenance import SIMULATED, as_text, picture_facts, software
from maskraster.app.export.typesetting import wrapped
from maskraster.app.imaging.picture import Picture
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats

WARNING_COLOUR = "#b3261e"
COLUMN_INCHES = 3.5
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS")
_STYLE = {
    "axes.titlesize": "medium",
    "axes.linewidth": 0.6,
    "hatch.linewidth": 0.4,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # a $ in a sample's name is a dollar sign
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
}
_style_lock = threading.RLock()
_log = logging.getLogger(__name__)


def write_figure(picture: Picture, path: Path, colour_map: str, levels: tuple[float, float] | None) -> None:
    draw_figure(picture, content := BytesIO(), path.suffix.lower(), colour_map, levels)
    write_file(path, content.getvalue())


def draw_figure(
    picture: Picture,
    file: BinaryIO,
    suffix: str,
    colour_map: str = COLOUR_MAP,
    levels: tuple[float, float] | None = None,
    dpi: int = 400,
) -> None:
    if colour_map not in matplotlib.colormaps:
        raise UserError(
            f"There is no colour map {colour_map!r}. Choose inferno, viridis, gray or another of Matplotlib's."
        )
    scale = ColourScale.of(levels or picture.levels, picture.label, picture.unit)
    with paper_style():
        height = 0.7 + (COLUMN_INCHES - 1.1) * float(np.clip(_upright(picture), 0.5, 1.8))
        figure = Figure((COLUMN_INCHES, height), layout="constrained")
        axes = figure.add_subplot()
        add_colour_bar(draw_image(axes, picture, picture.image, scale, colour_map), scale)
        _add_insets(axes, picture.insets, scale, colour_map)
        if picture.grid.plane and _upright(picture) <= 2:  # under a narrower image the caption leaves it no room
            _add_scale_bar(axes, picture.grid.size[0])
        if remarks := "\n".join(_remarks(picture)):
            axes.annotate(remarks, (0.5, 0), (0, -4), axes.xaxis.label, "offset points", ha="center", va="top", size=7)
        add_title(axes, picture.dataset)
        facts = as_text(picture_facts(picture))
        save_figure(figure, picture.dataset.name, facts, file, suffix, dpi=dpi, bbox_inches="tight", pad_inches=0.04)


def add_title(axes: Axes, dataset: Dataset, subject: str = "") -> None:
    """The sample's name, and the mark of simulated data."""
    lines = [*wrapped(dataset.name, 200, 8, max_lines=2), *(wrapped(subject, 200, 8, max_lines=2) if subject else ())]
    axes.set_title("\n".join(lines), loc="left", pad=15 if dataset.simulated else 5)
    if dataset.simulated:
        axes.annotate(SIMULATED, (0, 1), (0, 5), "axes fraction", "offset points", color=WARNING_COLOUR)


def _upright(picture: Picture) -> float:
    """The drawn image's height against its width."""
    width, height = picture.grid.drawn_size
    return height / width


def _remarks(picture: Picture) -> Iterator[str]:
    """A figure travels without its report, so it carries the first sentence of each finding."""
    for finding in picture.reconstruction.findings:
        if finding.kind != "too-weak":
            yield from wrapped(finding.message.split(". ")[0] + ".", 200, 7, max_lines=3)
    if picture.insets:
        steps = ", ".join(dict.fromkeys(f"{inset.grid.step[0]:g}" for inset in picture.insets))
        yield f"Framed: steps of {steps} mm instead of {picture.grid.step[0]:g} mm"
    if weak := np.count_nonzero(np.isnan(picture.image)):
        yield f"Hatched: {picture.blank} ({weak} of {picture.image.size} pixels)"


@contextmanager
def paper_style(font_size: float = 8) -> Iterator[None]:
    """Matplotlib's settings are global: a user's own are set aside, and threads take turns."""
    installed = font_manager.fontManager.get_font_names()
    families = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    fonts = {"font.family": families, "font.size": font_size}
    with _style_lock, style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        # Matplotlib warns of each character; `save_figure` names them all in one message.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def draw_image(axes: Axes, picture: Picture, values: Floats, scale: ColourScale, colour_map: str) -> AxesImage:
    """`values` on the picture's grid."""
    grid, upright = picture.grid, _upright(picture)
    (left, top), (width, height) = grid.corner, grid.size
    drawn = axes.imshow(
        scale.drawn(values),
        colour_map,
        vmin=float(scale.drawn(scale.low)),
        vmax=float(scale.drawn(scale.high)),
        extent=(left, left + width, top + height, top),
        aspect=upright * width / height,
        interpolation="none",
    )
    if np.isnan(values).any():  # such pixels are transparent, and no colour would stand out from every colour map
        axes.patch.set(facecolor="0.85", edgecolor="0.45", hatch="//////")
    sides = zip((axes.xaxis, axes.yaxis), grid.captions, (1 / upright, upright), grid.shape[::-1], strict=True)
    for (axis, caption, share, count), centre in zip(sides, grid.centre(0, 0), strict=True):
        ticks = max(2, round(6 * min(share, 1)))
        axis.set_label_text(caption if count > 1 else "")
        spaced = MaxNLocator(ticks, steps=(1, 2, 5, 10), integer=not grid.plane, min_n_ticks=1)
        axis.set_major_locator(spaced if count > 1 else FixedLocator([centre]))
    return drawn


def add_colour_bar(drawn: AxesImage, scale: ColourScale, level_bar: Axes | None = None) -> None:
    """Upright beside the image, or lying in `level_bar`. A pointed end says that the levels cut values off."""
    axes, values = drawn.axes, np.asarray(drawn.get_array())
    low, high = drawn.get_clim()
    ends = ("neither", "min", "max", "both")[int((values < low).any()) + 2 * int((values > high).any())]
    left, right, bottom, top = drawn.get_extent()
    upright = 1 if (aspect := axes.get_aspect()) == "auto" else abs((bottom - top) / (right - left)) * float(aspect)
    wider, taller = max(upright / 1.8, 1), max(1 / upright / 2, 1)
    bar = level_bar or axes.inset_axes((1 + 0.04 * wider, (1 - taller) / 2, 0.05 * wider, taller))
    orientation = "horizontal" if level_bar else "vertical"
    label = textwrap.fill(one_line(scale.caption, 100), 38)
    colours = axes.figure.colorbar(drawn, bar, orientation=orientation, extend=ends, label=label).solids
    assert colours
    # Rasterising takes a canvas as large as the page, and holds up every other thread. The edges hide the seams.
    colours.set(rasterized=False, edgecolor="face", linewidth=0.2)


def save_figure(figure: Figure, title: str, description: str, file: BinaryIO, suffix: str, **options: Any) -> None:
    """With the provenance in the file's own metadata."""
    metadata = {"Title": one_line(title, 200)}
    if suffix == ".png":
        metadata |= {"Description": description, "Software": software()}
    else:
        metadata |= {"Subject" if suffix == ".pdf" else "Description": description, "Creator": software()}
    figure.savefig(file, format=suffix[1:], metadata=metadata, **options)
    if suffix != ".svg" and (missing := _missing_glyphs(figure)):  # an SVG is drawn in the fonts of its viewer
        _log.warning(
            f"The characters {one_line(missing, 30)} print as boxes in the {suffix[1:].upper()} file, since its fonts "
            "lack them. Its metadata holds the right text. For Chinese, Japanese or Korean, install the font Noto Sans "
            f"CJK and delete Matplotlib's list of fonts in {matplotlib.get_cachedir()}. A figure can also be saved as "
            "SVG, which keeps any text."
        )


def _missing_glyphs(figure: Figure) -> str:
    paths = (
        font_manager.findfont(font_manager.FontProperties(family=[name])) for name in matplotlib.rcParams["font.family"]
    )
    known = {code for path in paths for code in font_manager.get_font(path).get_charmap()}
    written = dict.fromkeys("".join(text.get_text() for text in figure.findobj(Text)))
    return "".join(character for character in written if ord(character) not in known and not character.isspace())


def _add_insets(axes: Axes, insets: Iterable[Picture], scale: ColourScale, colour_map: str) -> None:
    look: dict[str, Any] = {
        "vmin": scale.drawn(scale.low),
        "vmax": scale.drawn(scale.high),
        "aspect": axes.get_aspect(),
    }
    axes.set_autoscale_on(False)
    for layer, inset in enumerate(insets, 1):
        (left, top), (width, height) = inset.grid.corner, inset.grid.size
        place: dict[str, Any] = {"extent": (left, left + width, top + height, top), "zorder": layer / 100}
        axes.imshow(scale.drawn(inset.image), colour_map, interpolation="none", **look | place)
        axes.add_patch(
            Rectangle((left, top), width, height, fill=False, color=MARK, lw=0.6, zorder=layer / 100 + 0.005)
        )


def _add_scale_bar(axes: Axes, width_mm: float) -> None:
    """Under the right end of the image, level with the caption of the axis, so that it covers nothing."""
    decade = 10.0 ** floor(log10(width_mm / 5))
    length_mm = max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= width_mm / 5)
    right, level = axes.get_xlim()[1], ("data", axes.xaxis.label)
    line = {"arrowstyle": "-", "linewidth": 2, "capstyle": "butt", "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (right, 1), (right - length_mm, 1), level, level, line, annotation_clip=False)
    size = 0.85 * matplotlib.rcParams["font.size"]
    text = {"ha": "right", "va": "top", "size": size, "annotation_clip": False}
    axes.annotate(f"{length_mm:g} mm", (right, 1), (0, -2.5), level, "offset points", **text)
