"""A picture's values, as a table, an array, a TIFF or a NeXus file."""

import json
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from maskraster.app.common.access import write_file
from maskraster.app.common.table import write_table
from maskraster.app.export.provenance import SIMULATED, as_fields, picture_facts, software
from maskraster.app.imaging.picture import Picture


def write_values(picture: Picture, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        mark = [[f"# {SIMULATED}"]] if picture.dataset.simulated else []
        write_table(path, [*picture.image.tolist(), *mark])
        return
    content = BytesIO()
    if suffix == ".nxs":
        from maskraster.app.export.nexus import write_nexus

        write_nexus(picture, content)
    elif suffix == ".npy":
        np.save(content, np.ascontiguousarray(picture.array, np.result_type(picture.array, float)), allow_pickle=False)
    else:
        _write_tiff(picture, content)
    write_file(path, content.getvalue())


def _write_tiff(picture: Picture, file: BinaryIO) -> None:
    import tifffile

    per_cm = 10 / picture.pixel_mm if picture.pixel_mm else None
    parts = [picture, *picture.other_parts.values()]
    values = np.stack([each.image for each in parts]) if picture.is_complex else picture.image
    pages = {"pages": [each.label for each in parts], "shape": values.shape} if picture.is_complex else {}
    tifffile.imwrite(
        file,
        _narrowest_floats(values),
        photometric="minisblack",
        resolution=(per_cm, per_cm / picture.aspect) if per_cm else None,
        resolutionunit="CENTIMETER" if per_cm else None,
        description=json.dumps(as_fields(picture_facts(picture)) | pages),
        metadata=None,
        software=software(),
    )


def _narrowest_floats(image: np.ndarray) -> np.ndarray:
    """32 bits, which every program reads, unless rounding to them would cost the contrast its fifth digit."""
    with np.errstate(over="ignore"):
        single = image.astype(np.float32)
    finite = np.isfinite(image)
    lost = abs(single[finite] - image[finite]).max(initial=0)
    return single if not lost or lost <= 1e-5 * np.ptp(image[finite]) else image.astype(float)
