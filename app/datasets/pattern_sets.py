"""Readings taken with explicit patterns: from the same file, from another, or from a named basis."""

from collections.abc import Callable
from math import isqrt, prod
from pathlib import Path

import numpy as np

from maskraster.app.common.access import checked_suffix, opened
from maskraster.app.common.formatting import listed
from maskraster.app.datasets.array_files import ARRAY_FILES, MAX_NUMBERS, StoredArray
from maskraster.app.datasets.bases import BASES, basis_patterns
from maskraster.app.datasets.columns import NamedColumns, channels_of, reading_columns
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.options import AmbiguityError, FileOptions, OpenChoice
from maskraster.app.datasets.readings_arrays import lengths_of, pattern_arrays, stored_shape
from maskraster.recon import Measurements, PatternSensing
from maskraster.recon.arrays import Floats, InputError, Shape
from maskraster.recon.limits import MAX_PIXELS, check_size

CODINGS = {
    "signed": "one reading for each pattern of +1 and -1",
    "on-off": "one reading for each pattern of 1 and 0",
    "pairs": "each pattern, then its complement",
    "halves": "all patterns, then all complements",
}
_PAIRED = ("pairs", "halves")
_STEADY_SUMS = 0.6
"""The scatter of the pairs' sums against that of their differences. For unrelated readings it is 1."""
Columns = Callable[[set[int]], NamedColumns]
"""Given the counts of readings that would fit the patterns, if any are known."""


def which_patterns(doubt: str) -> OpenChoice:
    return OpenChoice("patterns", doubt, BASES, "source: the file that holds them")


def own_patterns(arrays: list[StoredArray], options: FileOptions) -> StoredArray | None:
    """The array of the readings' own file that holds their patterns."""
    if options.patterns:
        wanted = options.patterns.casefold()
        return next((array for array in arrays if wanted in (array.name.casefold(), array.own_name.casefold())), None)
    found = pattern_arrays(arrays)
    fitting = [array for array in found if _counts(array) & lengths_of(arrays)]
    if len(fitting) > 1:
        names = [array.name for array in fitting]
        raise AmbiguityError(OpenChoice.among("patterns", "Several arrays could be the patterns.", names))
    return next(iter(fitting or found), None)


def read_pattern_set(
    name: str, columns: Columns, arrays: list[StoredArray], matlab: bool, options: FileOptions
) -> Dataset:
    """`arrays` are those of the readings' own file, and `matlab` says whether MATLAB wrote it."""
    if own := own_patterns(arrays, options):
        if not _counts(own) & lengths_of(arrays):
            raise _misfit(own, max(lengths_of(arrays), default=0), matlab)
        return _with_array(name, columns(_counts(own)), own, options.shape or stored_shape(arrays), matlab, options)
    assert options.patterns
    shape = options.shape or stored_shape(arrays)
    if options.patterns.lower() in BASES:
        return _with_basis(name, columns(set()), options.patterns.lower(), shape, matlab, options)
    path = Path(options.patterns)
    if not path.suffix:
        raise AmbiguityError(which_patterns(f"{options.patterns!r} is no basis, array or file of patterns."))
    suffix = checked_suffix(path, ARRAY_FILES, "Patterns are read from")
    with opened(path) as file:
        others = ARRAY_FILES[suffix](file)
        found = others if len(others) == 1 else pattern_arrays(others)
        if len(found) != 1:
            raise InputError(f"{'Several' if found else 'None'} of its arrays could be patterns. Name one patterns.")
        stack, shape = found[0].read(), shape or stored_shape(others)
    array = StoredArray(path.name, stack.shape, True, lambda: stack)
    fitting = _counts(array) & lengths_of(arrays)
    return _with_array(name, columns(fitting), array, shape, suffix == ".mat", options)


def _with_array(
    name: str, named: NamedColumns, array: StoredArray, shape: Shape | None, matlab: bool, options: FileOptions
) -> Dataset:
    values, unit, coding = _readings(named, options)
    # Where both ends of the shape fit the count, the file kind's habit decides. A matrix has its patterns in rows.
    last = len(array.shape) - 1
    ends = () if last not in (1, 2) else (last, 0) if matlab and last == 2 else (0, last)
    shares = (2,) if coding in _PAIRED else (1, 2)
    fits = [(end, share) for share in (*shares, 1) for end in ends if share * array.shape[end] == len(values)]
    if not fits:
        raise _misfit(array, len(values), matlab)
    (axis, share), sides = fits[0], np.delete(array.shape, fits[0][0]).tolist()
    shape = (sides[0], sides[1]) if len(sides) == 2 else _shape_of(sides[0], shape, f"{array.name} is {array.size}")
    _check_limits(len(values), shape)
    patterns = np.moveaxis(array.read(), axis, 0)
    patterns = patterns if len(sides) == 2 else _unflattened(patterns, shape, matlab)
    if share == 1:
        return _dataset(name, patterns, values, unit, ())
    coding = coding if coding in _PAIRED else _pairing(values, len(patterns))
    return _dataset(name, _with_complements(patterns, coding), values, unit, (f"Read as {CODINGS[coding]}",))


def _with_basis(
    name: str, named: NamedColumns, basis: str, shape: Shape | None, matlab: bool, options: FileOptions
) -> Dataset:
    values, unit, coding = _readings(named, options)
    count = len(values)
    if shape is None:
        sides = [side for side in (2**power for power in range(1, 8)) if 2 * side**2 >= count][:3]
        doubt = f"The image's size cannot be told from {count} readings, since they may be part of a larger set."
        raise AmbiguityError(OpenChoice("shape", doubt, {f"{side}x{side}": "" for side in sides}, "ROWSxCOLS"))
    _check_limits(count, shape)
    pixels = prod(shape)
    coding = coding or (_pairing(values, pixels) if count > pixels else _single_coding(values))
    share = 2 if coding in _PAIRED else 1
    if count > share * pixels or count % share:
        raise InputError(
            f"{count} readings do not fit the {pixels} patterns of {shape[0]} x {shape[1]} pixels, with "
            f"{CODINGS[coding]}. Check --shape and --coding."
        )
    signs = _unflattened(basis_patterns(basis, shape, count // share), shape, matlab and basis != "walsh-2d")
    patterns = _with_complements(signs, coding) if share == 2 else signs if coding == "signed" else signs > 0
    return _dataset(name, patterns, values, unit, (f"Read with the basis {basis}, as {CODINGS[coding]}",))


def _readings(named: NamedColumns, options: FileOptions) -> tuple[np.ndarray, str, str | None]:
    """The values, their unit, and their coding as far as it is known. Two channels may be the pairs' two sides."""
    channels = channels_of(named, (), options)
    if len(channels) == 2:
        both = [named.numbers(channel.place) for channel in channels]
        if len(both[0]) == len(both[1]) and (options.coding in _PAIRED or _look_paired(*both)):
            return np.column_stack(both).ravel(), channels[0].unit, "pairs"
    columns = reading_columns(named, channels, ())
    values = named.numbers(columns["value"].place)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"{named.place(int(bad[0]))}: {columns['value'].heading} is empty or NaN. Correct that reading."
        )
    if "quadrature" in columns and np.isfinite(quadrature := named.numbers(columns["quadrature"].place)).all():
        values = values + 1j * quadrature
    return values, columns["value"].unit, options.coding


def _sides_of_pairs(values: np.ndarray, coding: str) -> np.ndarray:
    even = values[: len(values) // 2 * 2].real
    return even.reshape(-1, 2).T if coding == "pairs" else even.reshape(2, -1)


def _look_paired(first: Floats, second: Floats) -> bool:
    """A pattern and its complement always add up to the whole image."""
    sums, differences = (np.mean(np.abs(each - np.median(each))) for each in (first + second, first - second))
    return bool(sums < _STEADY_SUMS * differences)


def _pairing(values: np.ndarray, patterns: int) -> str:
    if len(likely := [each for each in _PAIRED if _look_paired(*_sides_of_pairs(values, each))]) == 1:
        return likely[0]
    doubt = f"There are {len(values)} readings for {patterns} patterns, and they do not show how they are paired."
    raise AmbiguityError(OpenChoice("coding", doubt, {each: CODINGS[each] for each in _PAIRED}))


def _single_coding(values: np.ndarray) -> str:
    """For no more readings than the basis has patterns."""
    if len(values) < 4:
        raise InputError(f"It holds only {len(values)} readings, too few for an image.")
    middle = np.median(values.real)
    for first, second in (_sides_of_pairs(values, each) for each in _PAIRED):
        # The first pattern is all open, so its complement stands out even from noisy readings.
        if _look_paired(first, second) or _look_paired(*(np.array([side[0], middle]) for side in (first, second))):
            doubt = "The readings may be complementary pairs of a part of the basis, or single readings."
            raise AmbiguityError(OpenChoice("coding", doubt, CODINGS))
    # Half-open patterns read half the image's sum, which is more than their scatter. Signed ones read about zero.
    return "on-off" if abs(values[1:].mean()) > values[1:].std() / 2 else "signed"


def _with_complements(patterns: np.ndarray, coding: str) -> np.ndarray:
    """A signed pattern is shown as its positive part and its negative part."""
    patterns = patterns.astype(np.float32)
    sides = (patterns.clip(0), (-patterns).clip(0)) if patterns.min() < 0 else (patterns, patterns.max() - patterns)
    return np.stack(sides, axis=int(coding == "pairs")).reshape(-1, *patterns.shape[1:])


def _shape_of(pixels: int, given: Shape | None, flat: str) -> Shape:
    if given and prod(given) == pixels:
        return given
    if pixels > MAX_PIXELS:
        raise InputError(f"{flat}. Patterns of {pixels:,} pixels are past the limit of {MAX_PIXELS:,}.")
    squarest = [rows for rows in range(isqrt(pixels), 0, -1) if pixels % rows == 0][:2]
    shapes = {f"{a}x{b}": "" for rows in squarest for a, b in ((rows, pixels // rows), (pixels // rows, rows))}
    lack = f"which is not {given[0]} x {given[1]}" if given else "but the file does not say in which rows and columns"
    doubt = f"{flat}, so each pattern has {pixels} pixels, {lack}."
    raise AmbiguityError(OpenChoice("shape", doubt, shapes, "ROWSxCOLS"))


def _unflattened(flat: np.ndarray, shape: Shape, by_columns: bool) -> np.ndarray:
    """MATLAB flattens an image down its columns, and NumPy along its rows."""
    return flat.reshape(-1, *shape[::-1]).swapaxes(1, 2) if by_columns else flat.reshape(-1, *shape)


def _counts(patterns: StoredArray) -> set[int]:
    return {share * side for side in patterns.shape[:1] + patterns.shape[-1:] for share in (1, 2)}


def _check_limits(count: int, shape: Shape) -> None:
    check_size(shape)
    if (numbers := count * prod(shape)) > MAX_NUMBERS:
        raise InputError(f"Its {count:,} patterns have {numbers:,} numbers, past the limit of {MAX_NUMBERS:,}.")


def _misfit(array: StoredArray, count: int, matlab: bool) -> InputError:
    layouts = [f"rows x cols x {count}" if matlab else f"{count} x rows x cols", f"{count} x pixels"]
    remedy = f"Save it as {listed(layouts, 'or')}" if count else "Give the file of readings, and this one as --patterns"
    return InputError(f"{array.name} is {array.size}, but there are {count or 'no'} readings. {remedy}.")


def _dataset(name: str, patterns: np.ndarray, values: np.ndarray, unit: str, remarks: tuple[str, ...]) -> Dataset:
    return Dataset(name, Measurements(PatternSensing(patterns), values), unit=unit, remarks=remarks)
