"""Emulators that stand on loopback as a real rig's instruments would, so that every question is asked."""

from contextlib import contextmanager

import scans

from maskraster.app.files.rigs import plate_of
from maskraster.config.model import changed
from maskraster.simulators.rig import SimulatedRig
from maskraster.simulators.scenes import load_scene


@contextmanager
def standing(preset="simulated-bright", **tables):
    """Gives the rig, which is not marked as simulated, and the simulator behind it."""
    quick = {"speed": 200.0, "mechanics": {"speed_mm_s": 2000, "acceleration_mm_s2": 1e6}}
    if scans.rig(preset).stage.driver == "grbl":
        tables["stage"] = {"boot_s": 0.0} | tables.get("stage", {})
    rig = scans.rig(preset, **{"simulation": quick} | tables)
    with SimulatedRig(rig, plate_of(rig).cells, load_scene("car")) as simulator:
        yield changed(simulator.rig, name="Lab rig", simulation=None, stage_settling_s=0), simulator
