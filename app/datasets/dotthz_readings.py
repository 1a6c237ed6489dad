"""The readings behind a cube, kept in its dotTHz file so that every view and its error come back as they were.

They lie in a group within the measurement, where other programs do not look.
"""

import json
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from maskraster.app.datasets.array_files import own_members, stored_hdf5
from maskraster.app.datasets.dataset import Dataset
from maskraster.recon import METHODS, Measurements, Plate, PlateSensing, SpotSensing

if TYPE_CHECKING:
    import h5py

_GROUP = "maskraster"


def store_readings(measurement: h5py.Group, dataset: Dataset, method: str, cube: np.ndarray) -> None:
    """`cube` is the array as it is stored."""
    readings, sensing = dataset.measurements, dataset.measurements.sensing
    if not (sensing.is_spot or sensing.plate):
        return
    arrays = {
        "traces": readings.values,
        "shares": sensing.footprints.data,
        "cells": sensing.footprints.indices,
        "starts": sensing.footprints.indptr,
        "plate": sensing.plate.cells if sensing.plate else None,
        "times_s": readings.times_s,
        "segments": readings.segments,
        "numbers": readings.original_numbers,
    }
    group = measurement.create_group(_GROUP)
    group.update({name: array for name, array in arrays.items() if array is not None})
    settings = {
        "checksum": _checksum(cube),
        "method": method,
        "negative": dataset.setup.negative,
        "turned": dataset.turned,
        "placement_cells": readings.placement_cells,
        "corrected": readings.corrected,
        "corrections": dataset.corrections,
    }
    group.attrs["settings"] = json.dumps(settings)


def with_stored_readings(measurement: h5py.Group, dataset: Dataset, cube: np.ndarray) -> Dataset | None:
    """The dataset that the cube was made from. None if the file has none, or another program has changed the cube."""
    group = measurement[_GROUP] if _GROUP in own_members(measurement) else None
    settings = json.loads(group.attrs["settings"]) if group else {}
    if not group or settings.get("checksum") != _checksum(cube):
        return None
    arrays: dict[str, Any] = {name: stored_hdf5(name, group[name]).read() for name in own_members(group)}
    shape = dataset.measurements.sensing.shape
    parts = arrays["shares"], arrays["cells"], arrays["starts"]
    footprints = sparse.csr_array(parts, (len(arrays["traces"]), shape[0] * shape[1]))
    footprints.check_format()
    readings = Measurements(
        PlateSensing(Plate(arrays["plate"]), footprints) if "plate" in arrays else SpotSensing(shape, footprints),
        arrays["traces"],
        arrays.get("times_s"),
        arrays.get("segments"),
        settings["placement_cells"],
        tuple(settings["corrected"]),
        arrays.get("numbers"),
    )
    method = settings["method"] if settings["method"] in METHODS else "auto"
    return replace(
        dataset,
        measurements=readings,
        corrections=tuple(settings["corrections"]),
        file_setup=replace(dataset.setup, negative=settings["negative"], method=method),
        file_turned=settings["turned"],
    )


def _checksum(cube: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(cube).data)
