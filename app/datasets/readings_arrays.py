"""The arrays of a file: which of them holds patterns, and the others as columns."""

from collections.abc import Collection
from functools import cache

import numpy as np

from maskraster.app.datasets.array_files import StoredArray
from maskraster.app.datasets.columns import NamedColumns, column_of
from maskraster.app.datasets.readings_table import MAX_ROWS
from maskraster.recon.arrays import Floats, InputError, Shape

_MOST_CHANNELS = 16
"""An array of unknown name is taken for readings up to this width, and for flat patterns beyond it."""
_PATTERN_NAMES = ("patterns", "pattern", "masks")
_SHAPE_NAMES = ("shape", "image_shape", "img_shape", "image_size", "img_size")


def pattern_arrays(arrays: list[StoredArray]) -> list[StoredArray]:
    """Those named as patterns, or else those that have the shape of patterns."""
    named = [array for array in arrays if array.own_name.lower() in _PATTERN_NAMES]
    unknown = (array for array in arrays if array.numeric and not column_of(array.own_name).role)
    return named or [array for array in unknown if len(sides := _sides(array)) == 3 or _is_wide(sides)]


def stored_shape(arrays: list[StoredArray]) -> Shape | None:
    """The image's rows and columns, where the file holds them."""
    for array in arrays:
        if array.own_name.lower() in _SHAPE_NAMES and array.numeric and _sides(array) == [2]:
            rows, cols = np.nan_to_num(array.read().ravel()).clip(0, 1e9)
            return int(rows), int(cols)
    return None


def lengths_of(arrays: list[StoredArray]) -> set[int]:
    """Every count of readings that these arrays could hold."""
    return {side for array in arrays if _could_be_columns(array) for side in _sides(array)}


def columns_of(arrays: list[StoredArray], counts: Collection[int] = ()) -> NamedColumns:
    """Each vector is a column, and a matrix gives one for each channel. With `counts`, only those of such a length."""
    found: list[tuple[str, StoredArray, int, int]] = []
    for array in filter(_could_be_columns, arrays):
        sides = _sides(array) or [1]
        count = next((side for side in sides if side in counts), 0) if counts else max(sides)
        if not count:
            continue
        width = int(np.prod(sides)) // count
        is_unique = sum(other.own_name == array.own_name for other in arrays) == 1
        name = array.own_name if is_unique else array.name.replace("/", ".")
        found += [(name if width == 1 else f"{name}.{place + 1}", array, count, place) for place in range(width)]
    matrix = cache(_matrix)
    # The channels of an array that is named as readings outrank every other vector.
    named = [entry for entry in found if column_of(entry[1].own_name).role == "value" and entry[0] != entry[1].own_name]
    found = named + [entry for entry in found if column_of(entry[0]).role] if named else found
    return NamedColumns(
        [heading for heading, *_ in found],
        lambda place: matrix(*found[place][1:3])[:, found[place][3]],
        lambda column: bool(column.role) or found[column.place][2] > 2,
    )


def _matrix(array: StoredArray, count: int) -> Floats:
    if count > MAX_ROWS:
        raise InputError(f"{array.name} has {count:,} readings, past the limit of {MAX_ROWS:,}.")
    values = np.squeeze(array.read(may_be_complex=column_of(array.own_name).role in ("", "value")))
    values = values.astype(np.result_type(values, float))
    return (values.T if values.ndim == 2 and len(values) != count else values).reshape(count, -1)


def _could_be_columns(array: StoredArray) -> bool:
    sides = _sides(array)
    if array.own_name.lower() in _PATTERN_NAMES + _SHAPE_NAMES or len(sides) > 2 or 0 in array.shape:
        return False
    return bool(column_of(array.own_name).role) or (array.numeric and not _is_wide(sides))


def _is_wide(sides: list[int]) -> bool:
    return len(sides) == 2 and min(sides) > _MOST_CHANNELS


def _sides(array: StoredArray) -> list[int]:
    return [side for side in array.shape if side > 1]
