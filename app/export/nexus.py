"""A picture as a NeXus file: the image as the default plot, with its uncertainty, readings and provenance."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Any, BinaryIO

import h5py
import numpy as np

from maskraster.app.common.formatting import printable
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.export.provenance import SIMULATED, as_fields, as_text, picture_facts, software
from maskraster.app.export.tables import scan_columns
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.field_picture import FieldPicture
from maskraster.app.imaging.picture import Picture


def write_nexus(picture: Picture, file: BinaryIO) -> None:
    with h5py.File(file, "w") as root:
        _write_entry(*begin_entry(root, picture.dataset), picture)


def begin_entry(root: h5py.File, dataset: Dataset) -> tuple[h5py.Group, str]:
    """The file's one entry, whose default plot is to be named data, and its title."""
    root.attrs.update(default="entry", creator=software(), file_time=datetime.now().astimezone().isoformat())
    entry = add_group(root, "entry", "NXentry", default="data")
    title = f"{dataset.name} ({SIMULATED})" if dataset.simulated else dataset.name
    entry.attrs["simulated"] = dataset.simulated
    add_field(entry, "title", title)
    add_field(entry, "program_name", software())
    add_field(add_group(entry, "sample", "NXsample"), "name", dataset.name)
    return entry, title


def _write_entry(entry: h5py.Group, title: str, picture: Picture) -> None:
    dataset = picture.dataset
    for name, part in {"data": picture, **picture.other_parts}.items():
        data = _image(entry, name, part, part.image, title, f"{part.label} ({part.unit})" if part.unit else part.label)
        data["image"].attrs["units"] = printable(part.unit)
        if part.std is not None:
            add_field(data, "image_errors", part.std, units=part.unit)
    if picture.probability is not None:
        _image(entry, "probability", picture, picture.probability, title, long_name="Probability of the higher level")
    _write_readings(entry, picture)
    facts = picture_facts(picture)
    process = add_group(entry, "reconstruction", "NXprocess")
    add_field(process, "program", software())
    add_note(process, "summary", "text/plain", as_text(facts))
    add_note(process, "provenance", "application/json", json.dumps(as_fields(facts)))
    if dataset.scan:
        write_scan(entry, dataset.scan)


def _image(
    entry: h5py.Group, name: str, picture: Picture, values: np.ndarray, title: str, long_name: str
) -> h5py.Group:
    data = add_group(entry, name, "NXdata", signal="image", axes=["y", "x"], y_indices=0, x_indices=1)
    add_field(data, "title", title)
    add_field(data, "image", values, interpretation="image", long_name=long_name)
    add_axes(data, picture)
    return data


def add_axes(data: h5py.Group, picture: Picture) -> None:
    grid = picture.grid
    for axis, corner_mm, step_mm, count in zip("yx", grid.corner[::-1], grid.step[::-1], grid.shape, strict=True):
        if picture.pixel_mm:
            centres = corner_mm + (np.arange(count) + 0.5) * step_mm
            add_field(data, axis, centres, units="mm", long_name=f"{axis} at the {picture.plane} (mm)")
        else:
            add_field(data, axis, np.arange(count), long_name=f"{axis} (pixels)")


def _write_readings(entry: h5py.Group, picture: Picture) -> None:
    """The readings that the solver was given, with the plate or patterns that make them usable again."""
    measurements, result, unit = picture.dataset.measurements, picture.reconstruction, picture.dataset.unit
    readings = add_group(entry, "readings", "NXdata", signal="value")
    add_field(readings, "value", measurements.values, units=unit)
    if isinstance(picture, FieldPicture):
        add_field(readings, "complex_value", picture.source.measurements.values, units=unit)
    add_field(readings, "drift", result.drift, units=unit)
    add_field(readings, "rejected", result.rejected.astype(np.uint8))
    if measurements.times_s is not None:
        add_field(readings, "time", measurements.times_s, units="s")
        readings.attrs.update(axes=["time"], time_indices=0)
    if measurements.segments is not None:
        add_field(readings, "segment", measurements.segments)
    sensing, optics = measurements.sensing, add_group(entry, "optics", "NXcollection")
    if sensing.is_scanned:
        add_field(readings, "row", sensing.positions[:, 0])
        add_field(readings, "col", sensing.positions[:, 1])
    else:
        patterns = sensing.patterns()
        optics.create_dataset("patterns", data=patterns, compression="gzip", compression_opts=1)
    if sensing.plate:
        add_field(optics, "plate", sensing.plate.cells, interpretation="image")


def write_scan(entry: h5py.Group, scan: Scan) -> None:
    add_field(entry, "start_time", scan.started)
    add_note(entry, "notes", "text/plain", scan.recipe.notes)
    record = add_group(entry, "scan", "NXcollection")
    for name, column in scan_columns(scan).items():
        add_field(record, name, np.array(column))
    add_note(record, "rig", "application/json", json.dumps(scan.rig.model_dump(mode="json")))
    add_note(record, "recipe", "application/json", scan.recipe.model_dump_json())
    add_note(record, "instruments", "application/json", json.dumps(scan.instruments, default=str))
    add_note(record, "log", "application/json", json.dumps([asdict(event) for event in scan.events]))


def add_group(parent: h5py.Group, name: str, nexus_class: str, **attributes: Any) -> h5py.Group:
    group = parent.create_group(name)
    group.attrs.update(NX_class=nexus_class, **attributes)
    return group


def add_field(group: h5py.Group, name: str, value: Any, **attributes: str) -> None:
    group[name] = printable(value) if isinstance(value, str) else value
    group[name].attrs.update({key: printable(text) for key, text in attributes.items() if text})


def add_note(parent: h5py.Group, name: str, media_type: str, text: str) -> None:
    note = add_group(parent, name, "NXnote")
    add_field(note, "type", media_type)
    add_field(note, "data", text)
