"""A rig's two instruments, connected: real ones, a lab's own objects, or emulators in front of a simulated bench."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from maskraster.app.common.home import exclusive
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.config.clock import Clock, WallClock
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.rig import Instrument, Rig
from maskraster.drivers.catalogue import checked_settings, driver_named
from maskraster.drivers.detector import Detector, DetectorInfo
from maskraster.drivers.stage import Stage, StageInfo

if TYPE_CHECKING:
    from maskraster.simulators.rig import SimulatedRig

OWN_OBJECT = "python"
"""The driver name of an instrument that a script passes in as an object."""
_ADDRESS_SETTINGS = ("address", "y_address", "resource")


@dataclass
class Devices:
    rig: Rig
    geometry: ScanGeometry
    stage: Stage
    detector: Detector
    clock: Clock
    stage_info: StageInfo
    detector_info: DetectorInfo
    simulator: SimulatedRig | None = None
    scene: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.detector_as_found = self.detector_info

    def set_filter(self, time_constant_s: float, poles: int) -> None:
        """Until the detector is closed. One that offers no choice is left as it is."""
        info = self.detector_info
        if info.free_filters and (time_constant_s, poles) != (info.time_constant_s, info.poles):
            self.detector_info = self.detector.set_filter(time_constant_s, poles)  # type: ignore[attr-defined]

    def reconnect_stage(self) -> None:
        self.stage.close()
        self.stage_info = self.stage.connect()

    def reconnect_detector(self) -> None:
        """Refuses a detector that comes back with other settings, since its readings would not compare."""
        self.detector.close()
        require_same_detector(self.detector_info.settings, self.detector.connect())


def require_same_detector(settings: dict[str, Any], found: DetectorInfo) -> None:
    before, now = json.loads(json.dumps([settings, found.settings], default=str))  # as a scan file holds them
    for name, value in before.items():
        if now.get(name) != value:
            raise UserError(
                f"The detector's {name} is {now.get(name)} but was {value} when the scan began. Set it back to go on."
            )


def with_own_objects(rig: Rig, stage: Stage | None, detector: Detector | None) -> Rig:
    """The rig as a scan records it when a script brings its own instruments."""
    if not stage and not detector:
        return rig
    if rig.simulated and not (stage and detector):
        raise UserError("An instrument object cannot work beside a simulated one. Pass both, or use a real rig.")
    own = Instrument(driver=OWN_OBJECT)
    return changed(rig, stage=own if stage else rig.stage, detector=own if detector else rig.detector, simulation=None)


def rewired(rig: Rig, other: Rig) -> Rig:
    """A scan's rig with the addresses and travel limits of `other`.

    A port often has another name after a power cut, or on another computer. The scan keeps its geometry, on which its
    readings depend, but may not leave the travel that is allowed now.
    """
    for role in ("stage", "detector"):
        mine, theirs = getattr(rig, role), getattr(other, role)
        if mine.driver != theirs.driver:
            raise UserError(
                f"The scan's {role} is {mine.driver}, and that of {other.name} is {theirs.driver}. "
                "Give the rig that the scan was taken on."
            )
        present = {name: value for name, value in theirs if name in (*_ADDRESS_SETTINGS, "lowest_mm", "highest_mm")}
        rig = rig.with_settings(**{role: present})
    return rig


@contextmanager
def open_devices(
    rig: Rig,
    geometry: ScanGeometry | None = None,
    *,
    scene: np.ndarray | None = None,
    stage: Stage | None = None,
    detector: Detector | None = None,
) -> Iterator[Devices]:
    """Connect, moving nothing. Leaving by an exception halts the stage. `geometry` and `scene` replace the rig's."""
    with ExitStack() as stack:
        clock: Clock = WallClock()
        wired, simulator, geometry = rig, None, geometry or geometry_of(rig)
        if rig.simulation:
            checked_settings("stage", rig.stage)
            checked_settings("detector", rig.detector)
            from maskraster.simulators.rig import SimulatedRig
            from maskraster.simulators.scenes import load_scene

            scene = load_scene(rig.simulation.scene) if scene is None else scene
            cells = geometry.plate.cells if geometry.plate else None
            simulator = stack.enter_context(SimulatedRig(rig, cells, scene, geometry.region))
            wired, clock = simulator.rig, simulator.clock
        for address in _addresses(wired):
            stack.enter_context(exclusive(address.lower(), f"Another scan or program is using {address}."))
        stage = stage or _build("stage", wired.stage, clock)
        detector = detector or _build("detector", wired.detector, clock)
        stack.callback(stage.close)
        clock.sleep(0)  # a simulated clock runs freely until someone waits, and drivers time their links on connecting
        stage_info = stage.connect()
        stack.callback(detector.close)
        devices = Devices(rig, geometry, stage, detector, clock, stage_info, detector.connect(), simulator, scene)
        try:
            yield devices
        except BaseException:
            stage.halt()
            raise


def _addresses(rig: Rig) -> list[str]:
    settings = [*rig.stage.settings.items(), *rig.detector.settings.items()]
    return sorted({value for name, value in settings if name in _ADDRESS_SETTINGS and isinstance(value, str)})


def _build(role: str, instrument: Instrument, clock: Clock) -> Any:
    if instrument.driver == OWN_OBJECT:
        raise UserError(f"This rig's {role} is a Python object. Run it from a script that passes `{role}=`.")
    return driver_named(role, instrument.driver)(checked_settings(role, instrument), clock)
