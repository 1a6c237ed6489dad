"""How far a rig is calibrated, in words."""

from maskraster.config.calibration import Quantity
from maskraster.config.rig import Rig, geometry_checksum, valid_alignment


def alignment_status(rig: Rig) -> str:
    """In a few words, whether the rig is aligned, or why it no longer counts as aligned."""
    record = rig.calibration.alignment
    if not record:
        return "Not aligned"
    if valid_alignment(rig):
        return f"Aligned on {record.date}, within {record.accuracy_cells:.2f} cell"
    if not record.geometry_checksum:
        return f"The alignment of {record.date} did not record its geometry, so later edits cannot be ruled out"
    if record.geometry_checksum != geometry_checksum(rig):
        return f"The geometry or plate was edited after the alignment of {record.date}"
    return "Aligned only in a simulation"


def orientation_remark(rig: Rig) -> str | None:
    """What to tell the user of a real rig without a valid alignment. None for any other rig.

    No reading of a sample can show that an image is mirrored or turned. Only the target can.
    """
    if rig.simulated or valid_alignment(rig):
        return None
    cause = alignment_status(rig) if rig.calibration.alignment else "The rig has never been aligned"
    return (
        f"The orientation is unverified: images may be mirrored or turned. {cause}. Run `maskraster calibrate align`."
    )


def levels_status(rig: Rig, quantity: Quantity) -> str:
    levels = rig.calibration.levels
    if not levels or levels.quantity != quantity:
        return "Not calibrated"
    return f"Calibrated on {levels.date}, {'with the mask' if levels.conditions.plate else 'for raster mode'}"
