"""From a scan or another program's file to a `Dataset`."""

from dataclasses import replace
from pathlib import Path

from maskraster.app.common.access import checked_suffix, opened
from maskraster.app.common.formatting import printable
from maskraster.app.datasets.array_files import list_mat, list_npz
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.positioned import PositionedReadings
from maskraster.app.datasets.readings_arrays import read_readings_arrays
from maskraster.app.datasets.readings_table import read_readings_table
from maskraster.app.files.plates import load_plate
from maskraster.app.files.scanfile import read_scan
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig
from maskraster.recon import Measurements, Plate

DATASET_SUFFIXES = (".scan", ".csv", ".tsv", ".txt", ".dat", ".npz", ".mat")


def load_dataset(path: Path | str, plate: Plate | Path | str | None = None, rig: Rig | None = None) -> Dataset:
    """Readings at positions need `plate`, or else take the rig's. For a scan, either replaces what it recorded."""
    path = Path(path)
    name = printable(path.stem)
    suffix = checked_suffix(path, DATASET_SUFFIXES, "Readings are read from")
    if isinstance(plate, Path | str):
        plate = load_plate(plate)
    if suffix == ".scan":
        return _scan_dataset(path, name, plate, rig)
    found: Measurements | PositionedReadings
    with opened(path) as file:
        if suffix == ".npz":
            found = read_readings_arrays(list_npz(file), matlab=False)
        elif suffix == ".mat":
            found = read_readings_arrays(list_mat(file), matlab=True)
        else:
            found = read_readings_table(file)
        return Dataset(name, found, rig) if isinstance(found, Measurements) else found.dataset(name, plate, rig)


def _scan_dataset(path: Path, name: str, plate: Plate | None, rig: Rig | None) -> Dataset:
    scan = read_scan(path)
    if plate:
        if scan.plate is None or plate.shape != scan.shape:
            taken = "without a plate" if scan.plate is None else "with a plate of another size"
            raise UserError(f"{path} was scanned {taken}. Leave out --plate: a scan holds all that it needs.")
        scan = replace(scan, plate=plate)
    dataset = Dataset.of_scan(scan, name)
    return replace(dataset, rig=rig) if rig else dataset
