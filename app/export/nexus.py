"""A picture as a NeXus file: the image as the default plot, with its uncertainty, readings and provenance."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Any, BinaryIO

import h5py
import numpy as np

from maskraster.app.common.formatting import printable
from maskraster.app.export.provenance import SIMULATED, as_fields, as_text, picture_facts, software
from maskraster.app.export.tables import scan_columns
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.field_picture import FieldPicture
from maskraster.app.imaging.picture import Picture


def write_nexus(picture: Picture, file: BinaryIO) -> None:
    with h5py.File(file, "w") as root:
        root.attrs.update(default="entry", creator=software(), file_time=datetime.now().astimezone().isoformat())
        _write_entry(_group(root, "entry", "NXentry", default="data"), picture)


def _write_entry(entry: h5py.Group, picture: Picture) -> None:
    dataset = picture.dataset
    title = f"{dataset.name} ({SIMULATED})" if dataset.simulated else dataset.name
    entry.attrs["simulated"] = dataset.simulated
    _field(entry, "title", title)
    _field(entry, "program_name", software())
    _field(_group(entry, "sample", "NXsample"), "name", dataset.name)
    for name, part in {"data": picture, **picture.other_parts}.items():
        data = _image(entry, name, part, part.image, title, f"{part.label} ({part.unit})" if part.unit else part.label)
        data["image"].attrs["units"] = printable(part.unit)
        if part.std is not None:
            _field(data, "image_errors", part.std, units=part.unit)
    if picture.probability is not None:
        _image(entry, "probability", picture, picture.probability, title, long_name="Probability of the higher level")
    _write_readings(entry, picture)
    facts = picture_facts(picture)
    process = _group(entry, "reconstruction", "NXprocess")
    _field(process, "program", software())
    _note(process, "summary", "text/plain", as_text(facts))
    _note(process, "provenance", "application/json", json.dumps(as_fields(facts)))
    if dataset.scan:
        _write_scan(entry, dataset.scan)


def _image(
    entry: h5py.Group, name: str, picture: Picture, values: np.ndarray, title: str, long_name: str
) -> h5py.Group:
    data = _group(entry, name, "NXdata", signal="image", axes=["y", "x"], y_indices=0, x_indices=1)
    _field(data, "title", title)
    _field(data, "image", values, interpretation="image", long_name=long_name)
    grid = picture.grid
    for axis, corner_mm, step_mm, count in zip("yx", grid.corner[::-1], grid.step[::-1], values.shape, strict=True):
        if picture.pixel_mm:
            centres = corner_mm + (np.arange(count) + 0.5) * step_mm
            _field(data, axis, centres, units="mm", long_name=f"{axis} at the {picture.plane} (mm)")
        else:
            _field(data, axis, np.arange(count), long_name=f"{axis} (pixels)")
    return data


def _write_readings(entry: h5py.Group, picture: Picture) -> None:
    """The readings that the solver was given, with the plate or patterns that make them usable again."""
    measurements, result, unit = picture.dataset.measurements, picture.reconstruction, picture.dataset.unit
    readings = _group(entry, "readings", "NXdata", signal="value")
    _field(readings, "value", measurements.values, units=unit)
    if isinstance(picture, FieldPicture):
        _field(readings, "complex_value", picture.source.measurements.values, units=unit)
    _field(readings, "drift", result.drift, units=unit)
    _field(readings, "rejected", result.rejected.astype(np.uint8))
    if measurements.times_s is not None:
        _field(readings, "time", measurements.times_s, units="s")
        readings.attrs.update(axes=["time"], time_indices=0)
    if measurements.segments is not None:
        _field(readings, "segment", measurements.segments)
    sensing, optics = measurements.sensing, _group(entry, "optics", "NXcollection")
    if sensing.is_scanned:
        _field(readings, "row", sensing.positions[:, 0])
        _field(readings, "col", sensing.positions[:, 1])
    else:
        patterns = sensing.patterns()
        optics.create_dataset("patterns", data=patterns, compression="gzip", compression_opts=1)
    if sensing.plate:
        _field(optics, "plate", sensing.plate.cells, interpretation="image")


def _write_scan(entry: h5py.Group, scan: Scan) -> None:
    _field(entry, "start_time", scan.started)
    _note(entry, "notes", "text/plain", scan.recipe.notes)
    record = _group(entry, "scan", "NXcollection")
    for name, column in scan_columns(scan).items():
        _field(record, name, np.array(column))
    _note(record, "rig", "application/json", json.dumps(scan.rig.model_dump(mode="json")))
    _note(record, "recipe", "application/json", scan.recipe.model_dump_json())
    _note(record, "instruments", "application/json", json.dumps(scan.instruments, default=str))
    _note(record, "log", "application/json", json.dumps([asdict(event) for event in scan.events]))


def _group(parent: h5py.Group, name: str, nexus_class: str, **attributes: Any) -> h5py.Group:
    group = parent.create_group(name)
    group.attrs.update(NX_class=nexus_class, **attributes)
    return group


def _field(group: h5py.Group, name: str, value: Any, **attributes: str) -> None:
    group[name] = printable(value) if isinstance(value, str) else value
    group[name].attrs.update({key: printable(text) for key, text in attributes.items() if text})


def _note(parent: h5py.Group, name: str, media_type: str, text: str) -> None:
    note = _group(parent, name, "NXnote")
    _field(note, "type", media_type)
    _field(note, "data", text)
