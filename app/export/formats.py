"""The one table of what can be written of a picture, for the console, the command line and scripts."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.common.access import checked_suffix

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

COLOUR_MAP = "inferno"


@dataclass(frozen=True)
class Export:
    title: str
    suffixes: tuple[str, ...]
    ending: str = ""
    """Added to the scan's name, to suggest one for the file."""

    def suits(self, picture: Picture) -> bool:
        return {READINGS: picture.dataset.scan is not None, CUBE: picture.dataset.has_traces}.get(self, True)

    def suggestion(self, source: Path) -> Path:
        return source.with_name(f"{source.stem}{self.ending}{self.suffixes[0]}")


FIGURE = Export("Figure", (".png", ".pdf", ".svg"))
VALUES = Export("Image values", (".tiff", ".tif", ".nxs", ".npy", ".csv"), "_image")
READINGS = Export("Readings", (".csv",), "_readings")
REPORT = Export("Report", (".pdf", ".png"), "_report")
CUBE = Export("Time-domain cube", (".thz",), "_cube")
IN_PLACE = Export("Figure, with zooms in place", FIGURE.suffixes, "_in-place")
EXPORTS = (FIGURE, VALUES, READINGS, REPORT, CUBE)
CURVE_SUFFIXES = (".csv", *FIGURE.suffixes)
MAP_SUFFIXES = (*FIGURE.suffixes, *VALUES.suffixes)
PICTURE_SUFFIXES = (*MAP_SUFFIXES, *CUBE.suffixes)


def save_picture(
    picture: "Picture",  # noqa: UP037 (a notebook reads the signature, and the class is slow to import)
    path: Path | str,
    colour_map: str = COLOUR_MAP,
    levels: tuple[float, float] | None = None,
) -> None:
    """Write a picture in the format that the file's name asks for.

    Parameters
    ----------
    picture
        From `reconstruct`, or from a cube.
    path
        .png, .pdf or .svg for a figure; .tiff, .nxs, .npy or .csv for the values; .thz for a time-domain scan's cube.
    colour_map, levels
        For a figure: a Matplotlib name, and the two ends of the scale in the picture's unit. Values are never clipped.

    Raises
    ------
    UserError
        If the format is unknown, or the file cannot be written. An earlier file then stays whole.
    """
    suffix = checked_suffix(path := Path(path), PICTURE_SUFFIXES, "Images are written as")
    if suffix in FIGURE.suffixes:
        from maskraster.app.export.figures import write_figure

        write_figure(picture, path, colour_map, levels)
    elif suffix in CUBE.suffixes:
        from maskraster.app.export.dotthz import save_cube_of

        save_cube_of(picture, path)
    else:
        from maskraster.app.export.images import write_values

        write_values(picture, path)


def export(
    kind: Export, picture: Picture, source: Path, path: Path, colour_map: str, levels: tuple[float, float] | None
) -> None:
    """Write one of `EXPORTS` or `IN_PLACE`, of a picture that came from the file `source`."""
    if kind == READINGS:
        # From the file, since a picture that is being replayed holds only some of them.
        from maskraster.app.export.tables import save_readings

        save_readings(source, path)
    elif kind == IN_PLACE:
        from maskraster.app.zooms import placed

        save_picture(placed(source, picture), path, colour_map)
    elif kind == REPORT:
        from maskraster.app.export.report import save_report

        save_report(picture, path)
    else:
        save_picture(picture, path, colour_map, levels)
