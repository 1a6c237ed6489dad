"""Readings from the arrays of a .npz or .mat file: with explicit patterns, or at positions."""

import numpy as np

from maskraster.app.datasets.array_files import StoredArray
from maskraster.app.datasets.columns import columns_of, has_readings
from maskraster.app.datasets.positioned import PositionedReadings
from maskraster.app.datasets.readings_table import MAX_ROWS
from maskraster.recon import Measurements, PatternSensing
from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.limits import check_size


def read_readings_arrays(arrays: list[StoredArray], matlab: bool) -> Measurements | PositionedReadings:
    named = {array.name.lower(): array for array in arrays}
    if {"patterns", "readings"} <= named.keys():
        values = _vector(named["readings"])
        return Measurements(PatternSensing(_patterns(named["patterns"], len(values), matlab)), values)
    names = [array.name for array in arrays]
    if not has_readings(names):
        found = ", ".join(names[:12]) or "no arrays"
        hint = " Save a struct's fields with save(file, '-struct', name)." if matlab and len(names) == 1 else ""
        raise InputError(
            f"It holds {found}. It needs arrays named patterns and readings, or row, col and value, "
            f"or x_mm, y_mm and value.{hint}"
        )
    columns = columns_of(names)
    numbers = {role: _vector(arrays[column.place]) for role, column in columns.items()}
    count = len(numbers["value"])
    for role, column in columns.items():
        if role == "simulated":
            numbers[role] = np.full(count, numbers[role].any(), float)
        elif len(numbers[role]) != count:
            raise InputError(
                f"{column.heading} has {len(numbers[role])} numbers but {columns['value'].heading} has {count}. "
                "Save one of each for every reading."
            )
    return PositionedReadings(columns, numbers, lambda index: f"Reading {index + 1}")


def _vector(array: StoredArray) -> Floats:
    if sum(side > 1 for side in array.shape) > 1:
        raise InputError(f"{array.name} is {_size(array)}. Save it as a vector, with one number for each reading.")
    return array.read(MAX_ROWS).astype(float).ravel()


def _patterns(array: StoredArray, count: int, matlab: bool) -> np.ndarray:
    """As readings x rows x columns. Where both ends of the shape fit the count, the file kind's habit decides."""
    ends = (2, 0) if matlab else (0, 2)
    axis = next((end for end in ends if len(array.shape) == 3 and array.shape[end] == count), None)
    if axis is None and array.numeric:
        layout = f"rows x cols x {count}" if matlab else f"{count} x rows x cols"
        raise InputError(f"{array.name} is {_size(array)}, but there are {count} readings. Save it as {layout}.")
    if axis is not None:
        rows, cols = np.delete(array.shape, axis).tolist()
        check_size((rows, cols))
    return np.moveaxis(array.read(), axis or 0, 0)


def _size(array: StoredArray) -> str:
    return " x ".join(map(str, array.shape)) or "a single number"
