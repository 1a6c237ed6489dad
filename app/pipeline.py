"""From any source of readings to the picture that console, command line and scripts all show."""

from dataclasses import replace
from pathlib import Path

from maskraster.app.common.notebook import progress
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.loading import load_dataset
from maskraster.app.files.rigs import load_rig
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.cube import Cube, cube_of
from maskraster.config.rig import Rig
from maskraster.recon import Measurements, Memory, Plate, corrected, pipeline
from maskraster.recon.solvers import solver_named

Source = Dataset | Scan | Measurements | str | Path


def read_dataset(
    source: Source,
    plate: Plate | str | Path | None = None,
    rig: Rig | str | Path | None = None,
    correct: bool = False,
    phase_deg: float = 0.0,
) -> Dataset:
    """The readings of any source. The parameters are those of `reconstruct`."""
    rig = None if rig is None else load_rig(rig)
    if isinstance(source, str | Path):
        source = load_dataset(source, plate, rig)
    elif isinstance(source, Scan):
        source = Dataset.of_scan(source)
    elif isinstance(source, Measurements):
        source = Dataset("", source)
    dataset = replace(source, rig=rig or source.rig)
    dataset = dataset.rephased(phase_deg) if phase_deg else dataset
    if not correct:
        return dataset
    judged_by = cube_of(dataset, live=True).field.telling_readings() if dataset.has_traces else ()
    corrections = (*dataset.corrections, "Readings mended as diagnosed")
    return replace(dataset, measurements=corrected(dataset.measurements, judged_by), corrections=corrections)


def reconstruct(
    source: Source,
    method: str = "auto",
    *,
    plate: Plate | str | Path | None = None,
    rig: Rig | str | Path | None = None,
    correct: bool = False,
    phase_deg: float = 0.0,
) -> Picture:
    """Reconstruct an image from readings.

    Parameters
    ----------
    source
        A scan or its file, a table or array file from other software, or `Measurements`.
    method
        One of `maskraster.recon.METHODS`.
    plate
        The plate or its file, for a table of readings at positions.
    rig
        Gives the plate, the size of a pixel and the calibration.
    correct
        Whether to apply the correction that a finding offers.
    phase_deg
        For a lock-in's X + iY: use X cos φ + Y sin φ, as if its phase had been set higher by this angle.

    Returns
    -------
    The image with its uncertainty. `reconstruction.findings` says why the readings do not fit, if they do not.

    Raises
    ------
    UserError, InputError
        If the source cannot be read or used, the method is unknown, or there is nothing to correct.
    DivergedError
        If a method chosen by name finds no image that explains the readings.
    """
    solver_named(method)
    with progress("Reconstructing"):
        return picture_of(read_dataset(source, plate, rig, correct, phase_deg), method)


def cube(source: Source, method: str = "auto") -> Cube:
    """Reconstruct the trace of every pixel of a time-domain scan.

    Parameters
    ----------
    source, method
        As for `reconstruct`.

    Returns
    -------
    The cube, which gives traces, spectra and pictures.

    Raises
    ------
    UserError, InputError
        If the source cannot be read or holds no traces, or the method is unknown.
    """
    solver_named(method)
    with progress("Reconstructing"):
        return cube_of(read_dataset(source), method)


def picture_of(dataset: Dataset, method: str = "auto", live: bool = False, memory: Memory | None = None) -> Picture:
    """With `live`, a quick preview instead of the final image. The previews of one scan share a `memory`."""
    if dataset.has_traces:
        return cube_of(dataset, method, live, memory).picture()
    dataset = replace(dataset, measurements=dataset.measurements.as_real())
    return Picture.of(dataset, pipeline.reconstruct(dataset.measurements, method, live=live, memory=memory))
