"""The alignment target at true scale, for the workshop."""

from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.export.outlines import outlines
from maskraster.app.export.plate_drawings import Drawing, as_dxf, as_svg
from maskraster.app.files.rigs import plate_of
from maskraster.config.rig import Rig
from maskraster.recon.calibration.target import OPENINGS

TARGET_SUFFIXES = (".svg", ".dxf")
# In hundredths of the window, on which every edge of the target lies.
_WINDOW, _MARGIN = 100, 28
_CORNER_MARK = np.array([(0, 0), (-8, 0), (-8, -1), (-1, -1), (-1, -8), (0, -8)])


def target_drawing(rig: Rig) -> Drawing:
    """As large as the window is where the sample goes. The marks, to be engraved, touch the window's corners."""
    rows, cols = plate_of(rig).shape
    window_mm = np.array([cols, rows]) * rig.plate.pitch_mm * (rig.geometry.magnification or 1)
    side = _WINDOW + 2 * _MARGIN
    sheet = np.zeros((side, side), bool)
    for left, right, top, bottom in np.round(OPENINGS * _WINDOW).astype(int) + _MARGIN:
        sheet[top:bottom, left:right] = True
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    layers = {
        "MARK": [_MARGIN + _WINDOW * corner + _CORNER_MARK * (1 - 2 * corner) for corner in corners],
        "OPENINGS": [np.array(loop) for loop in outlines(sheet)],
        "OUTLINE": [side * corners],
    }
    scaled = {name: [loop * window_mm / _WINDOW for loop in loops] for name, loops in layers.items()}
    title = "Alignment target for a window of {:.2f} x {:.2f} mm. Cut out what is white.".format(*window_mm)
    width_mm, height_mm = (side * window_mm / _WINDOW).tolist()
    return Drawing(title, width_mm, height_mm, scaled)


def save_target(rig: Rig, path: str | Path) -> None:
    """Draw the alignment target at true scale.

    Parameters
    ----------
    rig
        Its plate gives the size.
    path
        A .svg or .dxf file.

    Raises
    ------
    UserError
        If the format is another, or the file cannot be written.
    """
    suffix = checked_suffix(Path(path), TARGET_SUFFIXES, "The target is drawn in")
    write_file(Path(path), (as_svg if suffix == ".svg" else as_dxf)(target_drawing(rig)))
