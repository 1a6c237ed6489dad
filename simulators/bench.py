"""The physical bench: two axes that carry the plate or the sample through the optics."""

import math
import zlib
from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

from maskraster.config.geometry import Point
from maskraster.config.recipe import Region
from maskraster.config.rig import Rig
from maskraster.config.simulation import Simulation
from maskraster.simulators.axis import Axis
from maskraster.simulators.clock import SimulatedClock
from maskraster.simulators.optics import FINE, Optics

_MOST_SAMPLES = 400
_USUAL_GAP_MM = 20.0


class Bench:
    def __init__(self, rig: Rig, plate: np.ndarray | None, region: Region | None, clock: SimulatedClock) -> None:
        self.clock = clock
        self.load_k: float | None = None
        self.on_new_sample: list[Callable[[], None]] = []
        needed_mm, start = self.arrange(rig, plate, region), self.geometry.origin_mm or Point(0.0, 0.0)
        self.axes = [
            Axis(clock, at, needed, play + self.flaws.backlash_mm)
            for at, needed, play in zip(start, needed_mm, self.geometry.backlash_mm, strict=True)
        ]

    def arrange(self, rig: Rig, plate: np.ndarray | None, region: Region | None) -> list[tuple[float, float]]:
        """Mount the plate, or none for a raster. Returns the range that X and Y need. `show` must follow."""
        self.simulation = rig.simulation or Simulation()
        self.geometry = self.simulation.geometry or rig.geometry
        """The true one."""
        self.flaws = self.simulation.flaws
        waves, believed = self.simulation.waves, rig.waves
        self.wavelength_mm = waves.wavelength_mm or believed.wavelength_mm
        """None unless the source is coherent and has one frequency."""
        usual_mm = _USUAL_GAP_MM if self.wavelength_mm or believed.gap_mm == "auto" else 0.0
        self.gap_mm = next(gap for gap in (waves.gap_mm, believed.gap_mm, usual_mm) if isinstance(gap, float))
        if region:
            shape, self.pitch_mm = region.shape, region.step_mm
            self._corner = (region.y_mm / region.step_mm, region.x_mm / region.step_mm)
        else:
            assert plate is not None
            shape, self.pitch_mm = ((plate.shape[0] + 1) // 2, (plate.shape[1] + 1) // 2), rig.plate.pitch_mm
            self._corner = (0.0, 0.0)
        self.optics = Optics(
            None if region else plate, shape, self.flaws.blur_mm / self.pitch_mm, self.flaws.stray_light
        )
        self.has_switches = rig.stage.settings.get("home_switches", True) and rig.geometry.origin_mm is not None
        """A rig that leaves its origin to be set by hand is taken to have none."""
        turn = math.radians(self.flaws.rotation_deg)
        self._cos, self._sin = ((1 + self.flaws.pitch_error) * part for part in (math.cos(turn), math.sin(turn)))
        top, left = self._corner
        places = [(0.0, 0.0), *product((top, top + shape[0] - 1), (left, left + shape[1] - 1))]
        reach = [geometry.to_stage(*at, self.pitch_mm) for geometry in (self.geometry, rig.geometry) for at in places]
        return [(min(along), max(along)) for along in zip(*reach, strict=True)]

    def show(self, scene: np.ndarray) -> None:
        """Change the sample. 0 is dark and 1 bright."""
        self.optics.show(scene, self.simulation.sample_shift_cells, self.simulation.sample_turn_deg)
        if self.geometry.inverted and not self.optics.raster:
            self.optics.scene = self.optics.scene[::-1, ::-1]
        self.show_load(None)

    def show_load(self, kelvin: float | None) -> None:
        """Fill the field of view with an absorber at this temperature, or take it away."""
        self.load_k = kelvin
        for tell in self.on_new_sample:
            tell()

    def rng(self, purpose: str) -> np.random.Generator:
        """A seeded stream of its own, so that one kind of chance never shifts another."""
        return np.random.default_rng([self.simulation.seed, zlib.crc32(purpose.encode())])

    def position(self, time_s: float | None = None) -> tuple[float, float]:
        """Where the plate really is or was, as (row, col)."""
        time_s = self.clock.time if time_s is None else time_s
        x, y = self.axes
        row, col = self.geometry.to_cells(Point(x.carriage_mm(time_s), y.carriage_mm(time_s)), self.pitch_mm)
        down, across = self.flaws.offset_cells
        return (
            self._cos * row + self._sin * col + down - self._corner[0],
            self._cos * col - self._sin * row + across - self._corner[1],
        )

    def at_rest_since(self) -> float:
        """In the future while the stage is moving."""
        return max(axis.rests_at_s for axis in self.axes)

    def transmission(self, time_s: float | None = None) -> np.ndarray:
        return self.optics.transmission(*self.position(time_s))

    def moments(self, start_s: float, end_s: float, longest_s: float) -> list[float]:
        """Cuts of this span into parts over which the position hardly changes. Only rest outlasts `longest_s`."""
        changes = sorted({moment for axis in self.axes for moment in axis.changes(start_s, end_s)})
        cuts = [start_s]
        for begin, end in pairwise([start_s, *changes, end_s]):
            moved_mm = max(abs(axis.carriage_mm(end) - axis.carriage_mm(begin)) for axis in self.axes)
            parts = max(FINE * moved_mm / self.pitch_mm, (end - begin) / longest_s) if moved_mm > 1e-9 else 1
            count = min(math.ceil(parts), _MOST_SAMPLES)
            cuts += [begin + (end - begin) * (part + 1) / count for part in range(count)]
        return cuts
