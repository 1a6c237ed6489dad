"""A plate as a table, or as a drawing for the workshop."""

from pathlib import Path

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.common.table import write_table
from maskraster.app.export.plate_drawings import Drawing, as_dxf, as_png, as_svg
from maskraster.app.files.plates import PLATE_SUFFIXES
from maskraster.config.errors import UserError
from maskraster.recon.plates import Plate


def save_plate(plate: Plate, path: Path | str, pitch_mm: float) -> None:
    """Write a plate.

    Parameters
    ----------
    plate, path
        .csv for the table that `load_plate` reads; .png, .svg or .dxf for a drawing at true scale.
    pitch_mm
        The size of one cell.

    Raises
    ------
    UserError
        If the format or the pitch is not possible, or the file cannot be written.
    """
    path = Path(path)
    suffix = checked_suffix(path, PLATE_SUFFIXES, "Plates are written as")
    if not 0.001 <= pitch_mm <= 1000:
        raise UserError(f"The pitch is {pitch_mm:g} mm. Give the size of one cell, from 0.001 to 1000 mm.")
    if suffix == ".csv":
        write_table(path, plate.cells.tolist())
    elif suffix == ".png":
        write_file(path, as_png(plate, pitch_mm))
    else:
        write_file(path, (as_svg if suffix == ".svg" else as_dxf)(Drawing.of(plate, pitch_mm)))
