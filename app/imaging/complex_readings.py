"""What becomes of readings of X + iY: a complex image for a coherent wave, and a real one for a radiometer."""

from dataclasses import replace

import numpy as np

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging import stored_levels
from maskraster.app.imaging.field_picture import FieldPicture
from maskraster.config.errors import UserError
from maskraster.config.rig import valid_alignment
from maskraster.recon import Measurements, Memory
from maskraster.recon.reconstruction import Finding
from maskraster.recon.waves.field import Waves
from maskraster.recon.waves.phase import has_second_phase, signal_phase, turned

_UNDECIDED_RAD = np.radians(80)
"""Further from X, the nearer way round is no better a guess than the other."""
_OUT_OF_FOCUS = Finding(
    "coherent",
    "X and Y hold different images, as they do for a coherent wave. Any gap between sample and plate then blurs the "
    "image. Give the wavelength, with --wavelength or in the rig, and the gap is found and allowed for.",
)


def in_phase(dataset: Dataset) -> Dataset:
    """With the signal turned into X, unless the phase was chosen or a calibration holds for X as it is."""
    levels = dataset.rig and dataset.rig.calibration.levels
    if not _is_open(dataset) or (levels and not stored_levels.misfit(levels, dataset)):
        return dataset
    if not (angle := signal_phase(values := dataset.measurements.values)):
        return dataset
    # An alignment has verified the sign of X.
    if abs(angle) > _UNDECIDED_RAD and not (dataset.rig and valid_alignment(dataset.rig)):
        # A radiometer's signal follows its reference. Of another program's readings, only their sign is known.
        set_deg = dataset.scan.instruments["detector"]["settings"].get("phase_deg") if dataset.scan else None
        usual = values.mean() if set_deg is None else np.exp(-1j * np.radians(set_deg))
        angle -= np.copysign(np.pi, angle) * ((usual * np.exp(-1j * angle)).real < 0)
    corrections = (*dataset.corrections, f"Phase turned by {np.degrees(angle):.0f}° to bring the signal into X")
    return replace(dataset, measurements=turned(dataset.measurements, angle), corrections=corrections)


def is_coherent(dataset: Dataset) -> bool:
    """Whether a wavelength is known, or X and Y hold different images."""
    return _waves_of(dataset) is not None or (_is_open(dataset) and _has_second_phase(dataset))


def field_picture(dataset: Dataset, method: str, live: bool, memory: Memory | None) -> FieldPicture:
    """The parameters are those of `pipeline.picture_of`."""
    from maskraster.recon.waves.pipeline import reconstruct_field

    # A phase that the user chose is the image's zero. Like a saved one, it counts from the readings as they were taken.
    readings, chosen_deg = dataset.measurements, dataset.phase_deg
    readings = turned(readings, -np.radians(chosen_deg)) if chosen_deg else readings
    field = reconstruct_field(readings, _waves_of(dataset), method, live=live, memory=memory)
    field = field if chosen_deg is None else field.referred(field.sense * chosen_deg)
    if not field.waves and not dataset.measurements.sensing.is_spot and _has_second_phase(dataset):
        field = replace(field, whole=replace(field.whole, findings=(*field.whole.findings, _OUT_OF_FOCUS)))
    return FieldPicture.of_field(dataset, field)


def parts_to_judge(dataset: Dataset) -> list[Measurements]:
    """The real numbers in which a fault of X + iY would show best. Other readings need none."""
    readings = dataset.measurements
    if not np.iscomplexobj(readings.values) or readings.sensing.is_complex:
        return []
    return [turned(readings, signal_phase(readings.values)).as_real()]


def _is_open(dataset: Dataset) -> bool:
    """Whether the readings have a Y, and nobody has said at which phase to use them."""
    readings = dataset.measurements
    return np.iscomplexobj(readings.values) and dataset.phase_deg is None and not readings.sensing.is_complex


def _has_second_phase(dataset: Dataset) -> bool:
    return has_second_phase(turned(dataset.measurements, signal_phase(dataset.measurements.values)))


def _waves_of(dataset: Dataset) -> Waves | None:
    setup = dataset.waves
    # A rig's wavelength is of no use to a detector without a Y, but is no reason to withhold its image.
    if not (dataset.given_waves or np.iscomplexobj(dataset.measurements.values)):
        return None
    if setup.wavelength_mm is None:
        if setup.gap_mm is not None:
            raise UserError("A gap needs the wavelength too. Give --wavelength, or wavelength_mm in the rig's [waves].")
        return None
    across_mm, down_mm = dataset.steps_mm
    gap_mm = None if setup.gap_mm == "auto" else setup.gap_mm
    return Waves(across_mm, setup.wavelength_mm, gap_mm, setup.y_sense, setup.phase_zero_deg, down_mm / across_mm)
