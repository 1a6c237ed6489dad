"""How far a rig is calibrated, in words."""

from maskraster.config.calibration import Quantity
from maskraster.config.rig import Rig


def alignment_standing(rig: Rig) -> str:
    record = rig.calibration.alignment
    return f"Aligned on {record.date}, within {record.accuracy_cells:.2f} cell" if record else "Not aligned"


def levels_standing(rig: Rig, quantity: Quantity) -> str:
    levels = rig.calibration.levels
    if not levels or levels.quantity != quantity:
        return "Not calibrated"
    return f"Calibrated on {levels.date}, {'with the mask' if levels.conditions.plate else 'for raster mode'}"
