"""A cube as dotTHz, the HDF5 format that THz time-domain programs share."""

import errno
import os
import shutil
import zlib
from importlib.metadata import version
from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix
from maskraster.app.common.atomic import replacing
from maskraster.app.common.formatting import printable
from maskraster.app.datasets.dotthz_readings import SLAB_VALUES, store_readings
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
        The readings are stored too, so that the file gives the same views when it is opened.
    path
        A .thz file.

    Raises
    ------
    UserError
        If the file cannot be written.
    """
    import h5py

    checked_suffix(path := Path(path), (".thz",), "Cubes are saved as")
    dataset, setup, scan, grid = cube.dataset, cube.setup, cube.scan, cube.grid
    is_raster = dataset.measurements.sensing.is_spot
    datasets: dict[str, np.ndarray | None] = {"time": cube.delays_ps, "dataset": None}
    has_height = is_raster and setup.arrangement and cube.field.has_pulse
    picture = cube.picture(CubeView(quantity="height") if has_height else None)
    datasets |= {"delay": cube.removed_delays_ps().T} if is_raster else {}
    datasets |= {"height": picture.image.T} if has_height else {}
    if reference := cube.own_reference:
        mean = reference.field.mean_of(reference.flat_pixels.ravel())
        datasets["reference"] = np.column_stack([mean.delays_ps + mean.late_ps, mean.values[0]])
    (rows, cols), first, last = cube.shape, grid.centre(0, 0), grid.centre(cube.shape[0] - 1, cube.shape[1] - 1)
    extent = {
        "dx": grid.step[0],
        "dy": grid.step[1],
        "x_min": first[0],
        "x_max": last[0],
        "y_min": first[1],
        "y_max": last[1],
    }
    sample = {"thickness [mm]": setup.thickness_mm, "incidence [deg]": setup.incidence_deg}
    metadata = {
        "width": float(cols),
        "height": float(rows),
        **({f"{name} [mm]": value for name, value in extent.items()} if grid.plane else {}),
        "plane": picture.plane,
        "unit": dataset.unit,
        "type": "raster scan" if is_raster else "reconstructed from a mask scan",
        "method": picture.reconstruction.method,
        "readings": len(dataset.measurements),
        "data": "simulated" if dataset.simulated else "measured",
        "software": scan.software if scan else version("maskraster"),
        "notes": scan.recipe.notes if scan else ". ".join(dataset.remarks),
        **({"pixels too weak to time": int(np.isnan(picture.image).sum())} if has_height else {}),
        **{name: value for name, value in sample.items() if value},
    }
    day, _, time = setup.started.replace("T", " ").partition(" ")
    attributes: dict[str, object] = {
        "description": ("Simulated: " if dataset.simulated else "") + dataset.name,
        "date": day,
        "time": time[:8],
        "instrument": setup.instrument,
        "mode": f"THz-TDS/{(setup.arrangement or 'unknown').capitalize()}",
        "user": "///",
        # Readers differ on the version's name, and some split lists only at a comma with a space.
        "thzVer": _FORMAT_VERSION,
        "version": _FORMAT_VERSION,
        "dsDescription": ", ".join(datasets),
        "mdDescription": ", ".join(metadata),
    }
    attributes |= {f"md{number}": value for number, value in enumerate(metadata.values(), 1)}
    samples, checksum = len(cube.delays_ps), 0
    with replacing(path) as partial:
        # On a full disk, HDF5 fails obscurely.
        if shutil.disk_usage(path.parent).free < 8 * samples * (rows * cols + len(dataset.measurements)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with h5py.File(partial, "w", locking=False) as file:
            group = file.create_group("Image")
            for name, value in attributes.items():
                group.attrs[name] = printable(value) if isinstance(value, str) else value
            group.update({f"ds{number}": each for number, each in enumerate(datasets.values(), 1) if each is not None})
            stored = group.create_dataset("ds2", (cols, rows, samples), np.float32)
            for start in range(0, cols, thickness := SLAB_VALUES // (rows * samples) + 1):
                part = slice(start, start + thickness)
                stored[part] = slab = np.ascontiguousarray(cube.field.traces(cube.flat_pixels.T[part]), np.float32)
                checksum = zlib.crc32(slab.data, checksum)
            store_readings(group, dataset, cube.field.method, checksum)
