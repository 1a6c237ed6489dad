"""From a scan or another program's file to a `Dataset`."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from maskraster.app.common.access import checked_suffix, opened
from maskraster.app.common.formatting import one_line, printable
from maskraster.app.datasets.array_files import ARRAY_FILES
from maskraster.app.datasets.columns import NEEDED, NamedColumns, channels_of, has_readings, position_columns
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.dotthz import read_dotthz
from maskraster.app.datasets.options import AmbiguityError, FileOptions
from maskraster.app.datasets.pattern_sets import own_patterns, read_pattern_set, which_patterns
from maskraster.app.datasets.positioned import PositionedReadings
from maskraster.app.datasets.readings_arrays import columns_of
from maskraster.app.datasets.readings_table import TABLE_FILES
from maskraster.app.files.plates import load_plate
from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.series import is_series
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig
from maskraster.recon import InputError, Plate

TRACE_SUFFIXES = (".scan", ".thz")
DATASET_SUFFIXES = (*TRACE_SUFFIXES, *TABLE_FILES, *ARRAY_FILES)


def load_dataset(
    path: Path | str,
    plate: Plate | Path | str | None = None,
    rig: Rig | None = None,
    options: FileOptions | None = None,
) -> Dataset:
    """Readings through a plate need `plate`, or else take the rig's. For a scan, either replaces what it recorded.

    Raises
    ------
    AmbiguityError
        If the file leaves a choice open that `options` do not make.
    UserError
        If it cannot be read.
    """
    path, options = Path(path), options or FileOptions()
    name = printable(path.stem)
    if is_series(path):
        raise UserError(
            f"{path} is a series. Use `maskraster series` (in Python, read_series), or name one of its scans."
        )
    suffix = checked_suffix(path, DATASET_SUFFIXES, "Readings are read from")
    if isinstance(plate, Path | str):
        plate = load_plate(plate)
    if suffix == ".scan":
        return _scan_dataset(path, name, plate, rig)
    try:
        with opened(path) as file:
            if suffix == ".thz":
                return read_dotthz(file, name, options)
            dataset = _of_numbers(file, suffix, name, plate, rig, options)
    except AmbiguityError as error:
        raise type(error)(error.choice, path) from None
    # The replacement character stands for a µ that was not saved as UTF-8.
    return replace(dataset, unit="") if "\ufffd" in dataset.unit else dataset


def _of_numbers(
    file: BinaryIO, suffix: str, name: str, plate: Plate | None, rig: Rig | None, options: FileOptions
) -> Dataset:
    """One number a reading, at positions or with patterns."""
    arrays = ARRAY_FILES[suffix](file) if suffix in ARRAY_FILES else []
    table = TABLE_FILES[suffix](file, options) if suffix in TABLE_FILES else None

    def columns(counts: set[int]) -> NamedColumns:
        return (table or columns_of(arrays, counts)).renamed(options.columns)

    is_placed = has_readings(array.own_name for array in arrays)
    if options.patterns or (not is_placed and own_patterns(arrays, options)):
        return replace(read_pattern_set(name, columns, arrays, suffix == ".mat", options), rig=rig)
    named = columns(set())
    if positions := position_columns(named):
        return PositionedReadings.of(named, positions, options).dataset(name, plate, rig, options)
    if not named.columns:
        found = one_line(", ".join(array.name for array in arrays), 200) or "no arrays"
        hint = " Save a struct's fields with save(file, '-struct', name)." * (suffix == ".mat" and len(arrays) == 1)
        raise InputError(f"It holds {found}. {NEEDED}{hint}")
    patterns = which_patterns("It holds readings, but neither their positions nor their patterns.")
    if len(named.columns) > 2 and (len(channels_of(named, (), options)) > 1 or plate or rig):
        naming, hint = named.which_is_which("No columns are named as positions."), "Or else give --patterns."
        raise AmbiguityError(replace(naming, hint=hint, instead=patterns))
    raise AmbiguityError(patterns)


def _scan_dataset(path: Path, name: str, plate: Plate | None, rig: Rig | None) -> Dataset:
    scan = read_scan(path)
    if plate:
        if scan.plate is None or plate.shape != scan.shape:
            taken = "without a plate" if scan.plate is None else "with a plate of another size"
            raise UserError(f"{path} was scanned {taken}. Leave out --plate: a scan holds all that it needs.")
        scan = replace(scan, plate=plate)
    dataset = Dataset.of_scan(scan, name)
    return replace(dataset, rig=rig) if rig else dataset
