"""A cube as dotTHz, the HDF5 format that THz time-domain programs share."""

from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.common.formatting import printable
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.cube import Cube, CubePicture, cube_of
from maskraster.app.tds.view import CubeView

_FORMAT_VERSION = "1.00"


def save_cube_of(picture: Picture, path: Path) -> None:
    save_cube(picture.cube if isinstance(picture, CubePicture) else cube_of(picture.dataset), path)


def save_cube(cube: Cube, path: str | Path) -> None:
    """Write the trace of every pixel as dotTHz, indexed [x, y, time].

    Parameters
    ----------
    cube
        From `cube`. A raster scan's traces are aligned, and the dataset `delay` holds what was taken off, in ps.
    path
        A .thz file.

    Raises
    ------
    UserError
        If the file cannot be written.
    """
    import h5py

    checked_suffix(path := Path(path), (".thz",), "Cubes are saved as")
    scan, started = cube.scan, datetime.fromisoformat(cube.scan.started)
    is_raster = scan.geometry.plate is None
    datasets = {"time": cube.delays_ps, "dataset": cube.traces().transpose(1, 0, 2).astype(np.float32, copy=False)}
    picture = cube.picture(CubeView(quantity="height") if is_raster else None)
    if is_raster:
        datasets |= {"delay": cube.removed_delays_ps().T, "height": picture.image.T}
    assert picture.pixel_mm
    (rows, cols), step_mm = cube.shape, picture.pixel_mm
    x_mm, y_mm = (corner + step_mm / 2 for corner in picture.corner_mm)
    metadata = {
        "width": float(cols),
        "height": float(rows),
        "dx [mm]": step_mm,
        "dy [mm]": step_mm,
        "x_min [mm]": x_mm,
        "x_max [mm]": x_mm + (cols - 1) * step_mm,
        "y_min [mm]": y_mm,
        "y_max [mm]": y_mm + (rows - 1) * step_mm,
        "plane": picture.plane,
        "unit": scan.unit,
        "type": "raster scan" if is_raster else "reconstructed from a mask scan",
        "method": picture.reconstruction.method,
        "readings": len(cube.dataset.measurements),
        "data": "simulated" if cube.dataset.simulated else "measured",
        "software": scan.software,
        "notes": scan.recipe.notes,
        **({"pixels too weak to time": int(np.isnan(picture.image).sum())} if is_raster else {}),
    }
    attributes = {
        "description": ("Simulated: " if cube.dataset.simulated else "") + cube.dataset.name,
        "date": started.date().isoformat(),
        "time": started.time().isoformat("seconds"),
        "instrument": scan.instruments.get("detector", {}).get("identity", ""),
        "mode": f"THz-TDS/{cube.setup.arrangement.capitalize()}",
        "user": "///",
        # Readers differ on the version's name, and some split lists only at a comma with a space.
        "thzVer": _FORMAT_VERSION,
        "version": _FORMAT_VERSION,
        "dsDescription": ", ".join(datasets),
        "mdDescription": ", ".join(metadata),
    }
    attributes |= {f"md{number}": value for number, value in enumerate(metadata.values(), 1)}
    with h5py.File(content := BytesIO(), "w") as file:
        group = file.create_group("Image")
        for name, value in attributes.items():
            group.attrs[name] = printable(value) if isinstance(value, str) else value
        for number, values in enumerate(datasets.values(), 1):
            group[f"ds{number}"] = values
    write_file(path, content.getvalue())
