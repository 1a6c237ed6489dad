"""A rig's two instruments, connected: real ones, a lab's own objects, or emulators in front of a simulated bench."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

import numpy as np

from maskraster.app.files.scan_geometry import ScanGeometry
from maskraster.config.clock import Clock
from maskraster.config.errors import UserError
from maskraster.config.geometry import HandOrigin, Point
from maskraster.config.model import changed
from maskraster.config.rig import OWN_OBJECT, Instrument, Rig
from maskraster.drivers.detector import Detector, DetectorInfo
from maskraster.drivers.stage import Stage, StageInfo

if TYPE_CHECKING:
    from maskraster.app.acquisition.further_settings import HeldSetting
    from maskraster.simulators.rig import SimulatedRig

_ADDRESS_SETTINGS = ("address", "y_address", "resource")


@dataclass
class Reference:
    """What is known of the stage's position beyond what its controller says. It lasts as long as the connection."""

    agreed: bool = False
    """Consent in advance to its first homing."""
    established: bool = False
    """Whether the stage has been homed, or has been trusted for a scan."""
    lost: str | None = None
    """Why it must be homed again. Its controller does not notice lost steps."""
    origin_mm: Point | None = None
    """An origin that was set by hand."""
    sample: str | None = None
    """The sample that this origin was first used for."""
    count: UUID = field(default_factory=uuid4)
    """Names the present count of positions of a stage without home switches."""

    def homed(self, stage: StageInfo) -> None:
        self.established, self.lost = True, None
        self.link_was_broken(stage)

    def link_was_broken(self, stage: StageInfo) -> None:
        """An origin set by hand lives in a position count, which only home switches can restore."""
        if not stage.can_home:
            self.origin_mm, self.count = None, uuid4()


@dataclass
class Devices:
    rig: Rig
    geometry: ScanGeometry
    stage: Stage
    detector: Detector
    clock: Clock
    stage_info: StageInfo
    detector_info: DetectorInfo
    detector_as_found: DetectorInfo
    """Before any scan chose its filter."""
    reference: Reference
    simulator: SimulatedRig | None = None
    scene: np.ndarray | None = None
    settings: dict[str, HeldSetting] = field(default_factory=dict)
    """The further settings that this use asked for."""

    @property
    def origin_is_manual(self) -> bool:
        return self.rig.origin_is_manual(self.stage_info.can_home)

    @property
    def hand_origin(self) -> HandOrigin | None:
        if not (self.origin_is_manual and (at_mm := self.reference.origin_mm)):
            return None
        return HandOrigin(at_mm=at_mm, count=None if self.stage_info.can_home else str(self.reference.count))

    def halt(self) -> None:
        """Stop all that moves. Any thread may call it."""
        self.stage.halt()
        for setting in self.settings.values():
            if setting.axis:
                setting.axis.halt()

    def set_filter(self, time_constant_s: float, poles: int) -> None:
        """Until the detector is closed. One that offers no choice is left as it is."""
        info = self.detector_info
        if info.free_filters and (time_constant_s, poles) != (info.time_constant_s, info.poles):
            self.detector_info = self.detector.set_filter(time_constant_s, poles)  # type: ignore[attr-defined]

    def reconnect_stage(self) -> None:
        self.stage.close()
        self.stage_info = self.stage.connect()
        self.reference.link_was_broken(self.stage_info)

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
    """A scan's rig with the addresses, travel limits and further settings of `other`.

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
    for name in rig.settings.keys() & other.settings.keys():
        if (then := rig.settings[name].unit) != (now := other.settings[name].unit):
            raise UserError(f"The scan has {name} in {then!r}, and {other.name} has it in {now!r}. Set its unit back.")
    return changed(rig, settings=other.settings)


def as_stored(rig: Rig) -> Rig:
    """A rig from a scan's file, without the names of Python functions: a file must not choose what is run."""
    own = (name for name, spec in rig.settings.items() if spec.driver == OWN_OBJECT)
    return rig.with_settings(settings={name: {"function": None, "read_back": None} for name in own})


def addresses_of(rig: Rig) -> dict[str, str]:
    """Those of all its instruments, by the name of their lock."""
    settings = [item for each in (rig.stage, rig.detector, *rig.settings.values()) for item in each.settings.items()]
    return {value.lower(): value for name, value in settings if name in _ADDRESS_SETTINGS and isinstance(value, str)}
