"""A series as one NeXus file: its images as a stack along the parameter, a region's curve, and each scan's readings."""

import json
from pathlib import Path

import h5py
import numpy as np

from maskraster.app.common.access import checked_suffix
from maskraster.app.common.atomic import replacing
from maskraster.app.common.formatting import printable
from maskraster.app.common.pixel_grid import Place
from maskraster.app.export.nexus import add_axes, add_field, add_group, add_note, begin_entry, write_scan
from maskraster.app.files.scanfile import read_scan
from maskraster.app.imaging.graph import Graph
from maskraster.app.series import SeriesImages

SERIES_EXPORTS = (".nxs",)


def save_series(series: SeriesImages, path: Path | str, at: Place = None) -> None:
    """Write a series as one NeXus file.

    Parameters
    ----------
    series
        From `read_series`.
    path
        Its name ends in .nxs.
    at
        The place whose curve is stored, as for `series.curve`.

    Raises
    ------
    UserError
        If the series has no finished scan, or the file cannot be written. An earlier file then stays whole.
    """
    checked_suffix(path := Path(path), SERIES_EXPORTS, "A series is written as")
    with replacing(path) as partial, partial.open("w+b") as file, h5py.File(file, "w") as root:
        curve, sample, folder = series.curve(at), series.sample, series.folder
        entry, title = begin_entry(root, sample.dataset)
        add_field(entry, "start_time", folder.created)
        add_note(entry, "notes", "text/plain", folder.recipe.notes)
        _write_stack(entry, series, curve, title)
        _write_curve(add_group(entry, "curve", "NXdata", signal="value"), curve)
        named = add_group(entry, "named_values", "NXparameters")
        for name, value in folder.recipe.named_values.items():
            add_field(named, name, value)
        slides = [series.slide(index) for index in range(len(series))]
        made = [
            {"scans": point.numbers, "method": slide.method, "findings": series.findings(index)}
            for index, (point, slide) in enumerate(zip(series.points, slides, strict=True))
        ]
        process = add_group(entry, "reconstruction", "NXprocess")
        add_note(process, "images", "application/json", json.dumps(made))
        add_note(process, "recipe", "application/json", folder.recipe.model_dump_json())
        if view := getattr(sample, "view", None):
            add_note(process, "view", "application/json", view.model_dump_json())
        if (scan := sample.dataset.scan) and scan.plate:
            add_field(add_group(entry, "optics", "NXcollection"), "plate", scan.plate.cells, interpretation="image")
        scans = add_group(entry, "scans", "NXcollection")
        for number in (number for point in series.points for number in point.numbers):
            write_scan(
                add_group(scans, f"scan_{number:04}", "NXcollection"), read_scan(folder.scan_path(number), False)
            )


def _write_stack(entry: h5py.Group, series: SeriesImages, curve: Graph, title: str) -> None:
    sample, name = series.sample, "parameter"
    data = add_group(entry, "data", "NXdata", signal="image", axes=[name, "y", "x"], y_indices=1, x_indices=2)
    add_field(data, "title", title)
    for field, part in (("image", "image"), ("image_errors", "errors")):
        stack = data.create_dataset(field, (len(series), *sample.image.shape), float)
        for index in range(len(series)):
            stack[index] = getattr(series.slide(index), part)
        stack.attrs["units"] = printable(sample.unit)
    data["image"].attrs.update(interpretation="image", long_name=printable(curve.panels[0].caption))
    add_axes(data, sample)
    _write_axis(data, curve)
    add_field(data, "psnr", np.array([series.slide(index).psnr_db for index in range(len(series))]), units="dB")


def _write_curve(data: h5py.Group, curve: Graph) -> None:
    panel = curve.panels[0]
    data.attrs["axes"] = ["parameter"]
    add_field(data, "title", curve.title)
    add_field(data, "value", panel.curves[0].values, units=panel.unit, long_name=panel.caption)
    add_field(data, "value_errors", panel.curves[0].errors, units=panel.unit)
    _write_axis(data, curve)


def _write_axis(data: h5py.Group, curve: Graph) -> None:
    data.attrs["parameter_indices"] = 0
    add_field(data, "parameter", curve.axis.values, units=curve.axis_unit, long_name=curve.axis_caption)
    for column, name, unit in (("read_back", "read_back", curve.axis_unit), ("time_s", "time", "s")):
        if column in curve.columns:
            add_field(data, name, curve[column], units=unit)
            data.attrs[f"{name}_indices"] = 0
