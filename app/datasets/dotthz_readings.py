"""The readings behind a cube, kept in its dotTHz file so that every view and its error come back as they were.

They lie in a group within the measurement, where other programs do not look.
"""

import json
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from maskraster.app.datasets.array_files import own_members, stored_hdf5
from maskraster.app.datasets.dataset import Dataset
from maskraster.recon import METHODS, Measurements, Plate, PlateSensing, SpotSensing
from maskraster.recon.stored_traces import BATCH, HELD_BYTES, Spool, batches

if TYPE_CHECKING:
    import h5py

_GROUP = "maskraster"
SLAB_VALUES = 2_000_000
"""Of a cube, read or written at once."""


def store_readings(measurement: h5py.Group, dataset: Dataset, method: str, checksum: int) -> None:
    """`checksum` is the CRC-32 of the cube as it is stored."""
    readings, sensing = dataset.measurements, dataset.measurements.sensing
    if not (sensing.is_spot or sensing.plate):
        return
    arrays = {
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
    # Many traces come from a raster, whose cube takes them in single precision anyway.
    kind = readings.values.dtype if isinstance(readings.values, np.ndarray) else np.float32
    traces = group.create_dataset("traces", readings.values.shape, kind)
    for number, batch in enumerate(batches(readings.values)):
        traces[number * BATCH : (number + 1) * BATCH] = batch
    settings = {
        "checksum": checksum,
        "method": method,
        "negative": dataset.setup.negative,
        "turned": dataset.turned,
        "placement_cells": readings.placement_cells,
        "corrected": readings.corrected,
        "corrections": dataset.corrections,
    }
    group.attrs["settings"] = json.dumps(settings)


def with_stored_readings(measurement: h5py.Group, dataset: Dataset, checksum: int) -> Dataset | None:
    """The dataset that the cube was made from. None if the file has none, or another program has changed the cube."""
    group = measurement[_GROUP] if _GROUP in own_members(measurement) else None
    settings = json.loads(group.attrs["settings"]) if group else {}
    if not group or settings.get("checksum") != checksum:
        return None
    stored = {name: stored_hdf5(name, group[name]) for name in own_members(group)}
    traces = stored.pop("traces")
    arrays: dict[str, Any] = {name: array.read() for name, array in stored.items()}
    if "plate" in arrays or not traces.numeric or 4 * prod(traces.shape) <= HELD_BYTES:
        arrays["traces"] = traces.read()
    else:
        spool = Spool(traces.shape[1])
        for batch in batches(group["traces"]) if len(group["traces"]) == len(arrays["starts"]) - 1 else ():
            spool.append(batch)
        arrays["traces"] = spool.traces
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
