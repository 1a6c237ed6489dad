"""A plate at true scale for whoever makes it: merged outlines in millimetres, a rim, and an orientation mark."""

from dataclasses import dataclass
from io import BytesIO, StringIO
from xml.etree import ElementTree

import numpy as np

from maskraster.app.export.outlines import outlines
from maskraster.recon.arrays import Floats
from maskraster.recon.plates import Plate

RIM_CELLS = 8
_MARK_CELLS = ((1, 1), (4, 1), (4, 2), (2, 2), (2, 3), (3, 3), (3, 4), (2, 4), (2, 6), (1, 6))
"""An F in the rim's corner by row 0, column 0. It reads correctly from one side and one way up only."""
_PNG_SIDE = 2000


@dataclass(frozen=True)
class Drawing:
    """Closed loops of (x, y) in millimetres from the top-left corner, y down, by layer in the order of cutting."""

    title: str
    width_mm: float
    height_mm: float
    layers: dict[str, list[Floats]]

    @classmethod
    def of(cls, plate: Plate, pitch_mm: float) -> Drawing:
        height, width = np.add(plate.cells.shape, 2 * RIM_CELLS)
        layers = {
            "MARK": [np.array(_MARK_CELLS)],
            "OPENINGS": [np.add(loop, RIM_CELLS) for loop in outlines(plate.cells)],
            "OUTLINE": [np.array([(0, 0), (width, 0), (width, height), (0, height)])],
        }
        scaled = {name: [loop * pitch_mm for loop in loops] for name, loops in layers.items()}
        return cls(_description(plate, pitch_mm), width * pitch_mm, height * pitch_mm, scaled)


def as_svg(drawing: Drawing) -> bytes:
    """Black is metal and white is open, as on the finished plate."""
    width, height = _number(drawing.width_mm), _number(drawing.height_mm)
    size = {"width": f"{width}mm", "height": f"{height}mm", "viewBox": f"0 0 {width} {height}"}
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg"} | size)
    ElementTree.SubElement(svg, "title").text = drawing.title
    for name, fill in (("OUTLINE", "#000000"), ("OPENINGS", "#ffffff"), ("MARK", "#ff0000")):
        loops = ("M" + "L".join(f"{_number(x)} {_number(y)}" for x, y in loop) + "Z" for loop in drawing.layers[name])
        layer = ElementTree.SubElement(svg, "g", id=name)
        ElementTree.SubElement(layer, "path", {"d": "\n".join(loops), "fill": fill, "fill-rule": "evenodd"})
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="utf-8", xml_declaration=True)


def as_dxf(drawing: Drawing) -> bytes:
    """Closed polylines alone, in AutoCAD 2000's format: the oldest that records its unit."""
    from ezdxf import colors, filemanagement, units, zoom

    document = filemanagement.new("R2000", units=units.MM)
    space = document.modelspace()
    for (name, loops), colour in zip(drawing.layers.items(), (colors.RED, colors.WHITE, colors.BLUE), strict=True):
        document.layers.add(name, color=colour)
        for loop in loops:
            y_up = np.round(loop * (1, -1) + (0, drawing.height_mm), 7)
            space.add_lwpolyline(y_up.tolist(), close=True, dxfattribs={"layer": name})
    zoom.window(space, (0, 0), (drawing.width_mm, drawing.height_mm))
    text = StringIO()
    document.write(text)
    return document.encode(text.getvalue())


def as_png(plate: Plate, pitch_mm: float) -> bytes:
    """The cells alone, white where open, with the resolution that prints them at true scale."""
    from PIL import Image, PngImagePlugin

    zoom = max(1, _PNG_SIDE // max(plate.cells.shape))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Title", _description(plate, pitch_mm))
    picture = Image.fromarray(plate.cells.astype(bool).repeat(zoom, 0).repeat(zoom, 1))
    content = BytesIO()
    picture.save(content, "PNG", dpi=(25.4 * zoom / pitch_mm,) * 2, pnginfo=notes)
    return content.getvalue()


def _description(plate: Plate, pitch_mm: float) -> str:
    rows, cols = plate.cells.shape
    return f"Plate of {rows} x {cols} cells of {pitch_mm:g} mm. White is open. Row 0, column 0 is at the top left."


def _number(mm: float) -> str:
    return np.format_float_positional(mm, precision=7, trim="-")
