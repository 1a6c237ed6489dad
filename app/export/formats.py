"""The files that the console can write of what it shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.files.scanfile import read_scan

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture


@dataclass(frozen=True)
class Export:
    title: str
    suffixes: tuple[str, ...]
    ending: str = ""
    """Added to the scan's name, to suggest one for the file."""

    def suits(self, picture: "Picture") -> bool:
        return {READINGS: picture.dataset.scan is not None, CUBE: picture.dataset.has_traces}.get(self, True)

    def suggestion(self, source: Path) -> Path:
        return source.with_name(f"{source.stem}{self.ending}{self.suffixes[0]}")


FIGURE = Export("Figure", (".png", ".pdf", ".svg"))
VALUES = Export("Image values", (".tiff", ".nxs", ".npy", ".csv"), "_image")
READINGS = Export("Readings", (".csv",), "_readings")
REPORT = Export("Report", (".pdf",), "_report")
CUBE = Export("Time-domain cube", (".thz",))
EXPORTS = (FIGURE, VALUES, READINGS, REPORT, CUBE)


def export(
    kind: Export, picture: "Picture", source: Path, path: Path, colour_map: str, levels: tuple[float, float] | None
) -> None:
    from maskraster.app.cli.outputs import refuse_to_overwrite
    from maskraster.app.datasets import loading
    from maskraster.app.export import dotthz, images, report

    refuse_to_overwrite(path, source)
    if kind == READINGS:
        # From the file, since a picture that is being replayed holds only some of them.
        loading.save_readings(read_scan(source), path)
    elif kind == REPORT:
        report.save_report(picture, path)
    elif kind == CUBE:
        dotthz.save_cube(picture.cube, path)  # type: ignore[attr-defined]
    else:
        images.save_picture(picture, path, colour_map, levels)
