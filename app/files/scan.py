"""A scan in memory: what its file holds."""

from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from maskraster.app.common.notebook import ShownInline
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.config.geometry import Point
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.recon.plates import Plate


class Flag(IntFlag):
    """Why a reading stays out of the image."""

    OVERLOAD = 1
    UNLOCKED = 2
    """The detector had lost its reference."""
    NOT_A_NUMBER = 4
    POSITION_DOUBTFUL = 8
    """A later check found that the stage may have been elsewhere."""
    CHECK = 16
    """Taken only to see whether sample and alignment are unchanged."""


@dataclass(frozen=True, slots=True)
class Reading:
    row: float
    col: float
    """The window's top-left cell on the plate, or the pixel of a raster scan. Fractional when taken on the move."""
    commanded: Point
    read_back: Point
    time_s: float
    """Bench time since the scan began, not counting the time it lay interrupted."""
    value: float
    flags: Flag = Flag(0)  # noqa: RUF009 - an immutable value
    segment: int = 0
    """Rises by one after each pause, fault or resume."""
    step: int | None = None
    """Its place in the plan; None for a check."""
    trace: np.ndarray | None = None
    rest_s: float = inf
    """How long the plate had been at rest: 0 on the move, infinite once the detector had fully settled."""
    quadrature: float | None = None
    """A lock-in's Y. Its X is `value`."""

    @property
    def channels(self) -> np.ndarray | complex:
        """All that the detector gave: a trace, or X + iY."""
        return complex(self.value, self.quadrature or 0) if self.trace is None else self.trace


@dataclass(frozen=True)
class Event:
    """A line of the scan's log."""

    at: str
    kind: str
    message: str


@dataclass(repr=False)
class Scan(ShownInline):
    """Everything that a scan file holds: the rig, the recipe, the raw readings and the log."""

    rig: Rig
    recipe: Recipe
    plate: Plate | None
    """None for a raster scan."""
    started: str
    """ISO 8601, with the time zone."""
    software: str
    instruments: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `StageInfo` and `DetectorInfo` found on connecting, under "stage" and "detector"."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """`plan`; `delays_ps` for traces; `scene` and `truth` for a simulated scan."""
    readings: list[Reading] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    outcome: str = "interrupted"
    """finished, stopped, halted, failed, or interrupted if the program never got to say."""
    conditions: dict[str, Any] = field(default_factory=dict)
    """Under "settings", each further setting as set and as read back. Under "series", its number and time in one."""

    @cached_property
    def geometry(self) -> ScanGeometry:
        return geometry_of(self.rig, self.recipe.region, self.plate)

    @property
    def shape(self) -> tuple[int, int]:
        return self.geometry.shape

    @property
    def is_complex(self) -> bool:
        """Whether every reading has a lock-in's Y. Those that release 0.1 took have none."""
        return {reading.quadrature is None for reading in self.usable_readings()} == {False}

    def __repr__(self) -> str:
        name, kind = self.recipe.sample or "an unnamed sample", "simulated " * self.rig.simulated
        return f"<Scan of {name!r}: {len(self.usable_readings())} {kind}readings for {self.shape}, {self.outcome}>"

    @property
    def unit(self) -> str:
        return self.instruments.get("detector", {}).get("unit", "")

    def usable_readings(self) -> list[Reading]:
        return [reading for reading in self.readings if not reading.flags]
