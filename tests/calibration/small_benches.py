"""A small, quiet simulated rig with any errors, and what it scans."""

import itertools

import numpy as np
import scans

from maskraster.app import reconstruct, scan
from maskraster.config.model import changed
from maskraster.config.rig import geometry_checksum

PITCH_MM = 1.24
MISALIGNED = {"offset_cells": (0.4, -0.4), "pitch_error": 0.01, "backlash_mm": 0.2 * PITCH_MM}
_numbers = itertools.count()


def bench(rig=None, **simulation):
    """Each keyword sets a part of the simulation, or updates one of its tables."""
    rig = rig or scans.rig()
    tables = rig.simulation.model_dump()
    updates = {name: tables[name] | new if isinstance(new, dict) else new for name, new in simulation.items()}
    return changed(rig, simulation=changed(rig.simulation, **updates))


def as_if_aligned(rig):
    record = {"date": "2027-01-01", "accuracy_cells": 0.02, "resolution_cells": 1.3}
    return changed(rig, calibration={"alignment": record | {"geometry_checksum": geometry_checksum(rig)}})


def scanned(folder, rig, scene="car", **recipe):
    return scan(folder / f"{next(_numbers)}.scan", rig, scene=scene, **{"readings": 130} | recipe)


def picture(folder, rig, scene="car", **recipe):
    return reconstruct(scanned(folder, rig, scene, **recipe), "wiener")


def truth(folder, scene="car"):
    """From 0 to 1, upright."""
    dark, bright, sample = (
        scanned(folder, scans.rig(), s, readings=1).arrays["truth"] for s in ("blank", "mirror", scene)
    )
    return (sample - dark) / (bright - dark)


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]
