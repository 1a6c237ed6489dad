"""From any source of readings to the picture that console, command line and scripts all show."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from maskraster.app.common.notebook import progress
from maskraster.app.common.pixel_grid import Place
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.loading import load_dataset
from maskraster.app.datasets.options import FileOptions
from maskraster.app.files.rigs import load_rig
from maskraster.app.files.scan import Scan
from maskraster.app.imaging import stored_levels
from maskraster.app.imaging.complex_readings import field_picture, in_phase, is_coherent, parts_to_judge
from maskraster.app.imaging.field_picture import FieldPicture, checked_part
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.cube import Cube, cube_of
from maskraster.app.tds.material import Material, material_of
from maskraster.app.tds.view import CubeView
from maskraster.config.model import validated
from maskraster.config.rig import Rig
from maskraster.recon import Measurements, Memory, Plate, corrected, pipeline
from maskraster.recon.solvers import solver_named

Source = Dataset | Scan | Measurements | str | Path
_log = logging.getLogger(__name__)


def read_dataset(
    source: Source,
    plate: Plate | str | Path | None = None,
    rig: Rig | str | Path | None = None,
    correct: bool = False,
    phase_deg: float | None = None,
    *,
    pitch_mm: float | str | None = None,
    wavelength_mm: float | str | None = None,
    gap_mm: float | str | None = None,
    **reading: Any,
) -> Dataset:
    """The readings of any source. The parameters are those of `reconstruct`."""
    rig, options = None if rig is None else load_rig(rig), validated(FileOptions, reading, "The file's options")
    if isinstance(source, str | Path):
        dataset = load_dataset(source, plate, rig, options)
        for choice in dataset.assumed:
            _log.warning(f"{Path(source).name}: {choice}")
    else:
        source = Dataset.of_scan(source) if isinstance(source, Scan) else source
        source = Dataset("", source) if isinstance(source, Measurements) else source
        dataset = replace(source, rig=rig or source.rig)
    if phase_deg or (phase_deg is not None and dataset.measurements.values.dtype.kind == "c"):
        dataset = dataset.rephased(phase_deg)
    dataset = dataset if pitch_mm is None else dataset.with_pitch(pitch_mm)
    dataset = dataset.with_waves(wavelength_mm=wavelength_mm, gap_mm=gap_mm)
    if not correct:
        return dataset
    judged_by = cube_of(dataset, live=True).field.telling_readings() if dataset.has_traces else parts_to_judge(dataset)
    corrections = (*dataset.corrections, "Readings mended as diagnosed")
    return replace(dataset, measurements=corrected(dataset.measurements, judged_by), corrections=corrections)


def reconstruct(
    source: Source,
    method: str = "auto",
    *,
    plate: Plate | str | Path | None = None,
    rig: Rig | str | Path | None = None,
    correct: bool = False,
    phase_deg: float | None = None,
    pitch_mm: float | None = None,
    wavelength_mm: float | None = None,
    gap_mm: float | Literal["auto"] | None = None,
    **reading: Any,
) -> Picture:
    """Reconstruct an image from readings.

    Parameters
    ----------
    source
        A scan or its file, a table, workbook, array file or dotTHz file from other software, or `Measurements`.
    method
        One of `maskraster.recon.METHODS`.
    plate
        The plate or its file, for a table of readings at positions.
    rig
        Gives the plate, the size of a pixel and the calibration.
    correct
        Whether to apply the correction that a finding offers.
    phase_deg
        For a lock-in's X + iY: use X cos φ + Y sin φ, as if its phase had been set higher by this angle. Left
        out, the readings find their own phase.
    pitch_mm
        The size of a pixel, where neither a rig nor the file gives it.
    wavelength_mm, gap_mm
        Of a coherent wave, and from the sample to the plate or the spot. They replace the rig's.
    **reading
        What another program's file leaves open: the fields of `FileOptions`, such as `shape="32x32"`.

    Returns
    -------
    The image with its uncertainty. `reconstruction.findings` says why the readings do not fit, if they do not.
    Of a coherent wave it is a `FieldPicture`.

    Raises
    ------
    UserError, InputError
        If the source cannot be read or used, the method is unknown, or there is nothing to correct.
    DivergedError
        If a method chosen by name finds no image that explains the readings.
    """
    solver_named(method)
    with progress("Reconstructing"):
        reading |= {"pitch_mm": pitch_mm, "wavelength_mm": wavelength_mm, "gap_mm": gap_mm}
        return picture_of(read_dataset(source, plate, rig, correct, phase_deg, **reading), method)


def cube(source: Source, method: str = "auto", *, correct: bool = False, **reading: Any) -> Cube:
    """Reconstruct the trace of every pixel of a time-domain scan, or open those of a dotTHz file.

    Parameters
    ----------
    source, method, correct, **reading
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
        return cube_of(read_dataset(source, correct=correct, **reading), method)


def material(
    source: Source | Cube, reference: Source | Cube | None = None, *, at: Place = None, **settings: Any
) -> Material:
    """Find a sample's refractive index and absorption against frequency.

    Parameters
    ----------
    source
        A time-domain scan, a dotTHz file or a cube.
    reference
        The open beam in transmission, or a mirror in reflection. Left out, the one in the dotTHz file.
    at
        A point (x, y) or a rectangle (x0, y0, x1, y1) in the image's axes. Left out, the mean of the whole image.
    **settings
        The fields of `CubeView`, such as `thickness_mm=0.52`, and of `FileOptions`, such as `measurement=2`.

    Returns
    -------
    The curves with their errors, within the band that is above the noise. `save_curves` writes them.

    Raises
    ------
    UserError, InputError
        If the thickness or the reference is missing, or no frequency is above the noise.
    """
    reading = {name: settings.pop(name) for name in FileOptions.model_fields if name in settings}
    view = validated(CubeView, settings, "The sample")
    sample = source if isinstance(source, Cube) else cube(source, **reading)
    against = reference if reference is None or isinstance(reference, Cube) else cube(reference)
    return material_of(sample, view, against, at)


def complex_picture(dataset: Dataset, method: str, part: str) -> FieldPicture:
    """One part of the complex image of X + iY, even of a single phase. Raises `UserError` for no such part."""
    checked_part(part)
    return field_picture(dataset, method, False, None).showing(part)


def picture_of(dataset: Dataset, method: str = "auto", live: bool = False, memory: Memory | None = None) -> Picture:
    """With `live`, a quick preview instead of the final image. The previews of one scan share a `memory`."""
    if dataset.has_traces:
        return cube_of(dataset, method, live, memory).picture()
    if is_coherent(dataset):
        return field_picture(dataset, method, live, memory)
    dataset = in_phase(dataset)
    dataset = replace(dataset, measurements=dataset.measurements.as_real())
    beam = None if live else stored_levels.beam_of(dataset)
    return Picture.of(dataset, pipeline.reconstruct(dataset.measurements, method, live=live, memory=memory, beam=beam))
