"""Instruments that take no time, or a set time, as a lab's own objects would be written."""

import time

from maskraster.config.geometry import Geometry, Point
from maskraster.config.rig import Instrument, PlateSpec, Rig
from maskraster.drivers.detector import DetectorInfo, Sample
from maskraster.drivers.stage import StageInfo, StageStatus
from maskraster.recon.plates import make_plate
from maskraster.recon.sensing import PlateSensing
from maskraster.simulators.scenes import load_scene


def own_rig(rows: int = 41) -> Rig:
    own = Instrument(driver="python")
    geometry = Geometry(origin_mm=Point(0, 0))
    return Rig(plate=PlateSpec(rows=rows, pitch_mm=1), stage=own, detector=own, geometry=geometry, stage_settling_s=0)


class InstantStage:
    def __init__(self, homed: bool = True) -> None:
        self.at, self.homed, self.moves = Point(0, 0), homed, 0

    def connect(self) -> StageInfo:
        return StageInfo("Instant stage", Point(0, 0), Point(200, 200), speed_mm_s=1e12, acceleration_mm_s2=1e24)

    def home(self) -> None:
        self.homed = True

    def start_move(self, target: Point, speed_mm_s: float | None = None) -> None:
        self.at, self.moves = target, self.moves + 1

    def status(self) -> StageStatus:
        return StageStatus(self.at, moving=False, referenced=self.homed)

    def close(self) -> None: ...
    def halt(self) -> None: ...
    def resynchronise(self) -> None: ...


class InstantDetector:
    def __init__(self, stage: InstantStage, rows: int = 41, reading_s: float = 0.0) -> None:
        self._stage, self._reading_s = stage, reading_s
        scene = load_scene("car")
        scene = scene[:: len(scene) // rows, :: scene.shape[1] // (rows + 2)][:rows, : rows + 2]
        sensing = PlateSensing.settled(make_plate(rows), [(0, 0)]).everywhere()
        self._values = sensing.forward(scene).reshape(scene.shape).tolist()

    def connect(self) -> DetectorInfo:
        return DetectorInfo("Instant detector", reading_s=self._reading_s)

    def read(self) -> Sample:
        if self._reading_s:
            time.sleep(self._reading_s)
        return Sample(self._values[round(self._stage.at.y_mm)][round(self._stage.at.x_mm)])

    def close(self) -> None: ...
    def arm(self) -> None: ...
    def resynchronise(self) -> None: ...
