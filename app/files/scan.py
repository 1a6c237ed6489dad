"""A scan in memory: what its file holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from math import inf, isnan
from typing import Any, overload

import numpy as np

from maskraster.app.common.notebook import ShownInline
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.app.files.trace_store import TraceStore
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.recon.plates import Plate
from maskraster.recon.stored_traces import BATCH, StoredTraces

_PLACES = ("row", "col", "commanded_x_mm", "commanded_y_mm", "x_mm", "y_mm")
COLUMNS = np.dtype(
    [(name, float) for name in (*_PLACES, "time_s", "value", "rest_s", "quadrature")]
    + [(name, np.int32) for name in ("flags", "segment", "step", "id")]
)
"""As in the scan file, except that a check has the step -1, and a missing quadrature is NaN."""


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


class Readings(Sequence[Reading]):
    """A list of readings that is kept as a table, since a raster may have a million.

    A slice or a selection stays as it is when the whole grows or is flagged.
    """

    def __init__(self, table: np.ndarray, store: TraceStore, derived: dict[str, Any] | None = None) -> None:
        self._room = self.table = table
        """A row of `COLUMNS` for each reading."""
        self.store = store
        self.derived = {} if derived is None else derived
        """What was worked out from the scan's readings, for all parts of it to share."""

    @classmethod
    def of(cls, readings: Iterable[Reading]) -> Readings:
        made = cls(np.empty(0, COLUMNS), TraceStore())
        for reading in readings:
            made.append(reading)
        return made

    def append(self, reading: Reading) -> None:
        if (count := len(self)) == len(self._room):
            self._room = np.concatenate([self.table, np.empty(count // 4 + 64, COLUMNS)])
        where = reading.row, reading.col, *reading.commanded, *reading.read_back
        quadrature = np.nan if reading.quadrature is None else reading.quadrature
        marks = reading.flags, reading.segment, -1 if reading.step is None else reading.step, count
        self._room[count] = *where, reading.time_s, reading.value, reading.rest_s, quadrature, *marks
        if reading.trace is not None:
            self.store.add(count, reading.trace)
        self.table = self._room[: count + 1]

    def flag(self, indices: np.ndarray, flags: Flag) -> None:
        table = self.table.copy()
        table["flags"][indices] |= int(flags)
        self._room = self.table = table

    def take(self, chosen: slice | np.ndarray) -> Readings:
        return Readings(self.table[chosen], self.store, self.derived)

    def traces(self, samples: int) -> np.ndarray:
        """(count, samples). Many stay in the file. Raises `UserError` for one of another length."""

        def fetch(numbers: np.ndarray) -> np.ndarray:
            traces = self.store.of(numbers.tolist())
            if any(np.shape(trace) != (samples,) for trace in traces):
                raise UserError("Some traces of the scan do not match its time axis: it is damaged.")
            return np.array(traces, float).reshape(-1, samples)

        return StoredTraces(fetch, self.table["id"].astype(int), samples, np.dtype(float), self.derived).held_if_few()

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, index: int) -> Reading: ...
    @overload
    def __getitem__(self, index: slice) -> Readings: ...
    def __getitem__(self, index: int | slice) -> Reading | Readings:
        return self.take(index) if isinstance(index, slice) else next(iter(self.take(np.array([index]))))

    def __iter__(self) -> Iterator[Reading]:
        for start in range(0, len(table := self.table), BATCH):
            part = table[start : start + BATCH]
            for cells, trace in zip(part.tolist(), self.store.of(part["id"].tolist()), strict=True):
                row, col, *stage, time_s, value, rest_s, quadrature, flags, segment, step, _ = cells
                where = row, col, Point(*stage[:2]), Point(*stage[2:])
                step, quadrature = None if step < 0 else step, None if isnan(quadrature) else quadrature
                yield Reading(*where, time_s, value, Flag(flags), segment, step, trace, rest_s, quadrature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} readings>"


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
    readings: Readings = field(default_factory=lambda: Readings.of([]))
    """Any sequence of them may be given."""
    events: list[Event] = field(default_factory=list)
    outcome: str = "interrupted"
    """finished, stopped, halted, failed, or interrupted if the program never got to say."""
    conditions: dict[str, Any] = field(default_factory=dict)
    """Under "settings", each further setting as set and as read back. Under "series", its number and time in one.
    Under "origin", an origin that was set by hand."""

    def __post_init__(self) -> None:
        if not isinstance(self.readings, Readings):
            self.readings = Readings.of(self.readings)

    @cached_property
    def geometry(self) -> ScanGeometry:
        return geometry_of(self.rig, self.recipe.region, self.plate)

    @property
    def shape(self) -> tuple[int, int]:
        return self.geometry.shape

    @property
    def is_complex(self) -> bool:
        """Whether every reading has a lock-in's Y. Those that release 0.1 took have none."""
        quadratures = self.readings.table["quadrature"][self.is_usable]
        return bool(quadratures.size and not np.isnan(quadratures).any())

    @property
    def is_usable(self) -> np.ndarray:
        """For each reading, whether it has no flag."""
        return self.readings.table["flags"] == 0

    @property
    def bench_time_s(self) -> float:
        return float(self.readings.table["time_s"][-1]) if self.readings else 0.0

    def __repr__(self) -> str:
        name, kind = self.recipe.sample or "an unnamed sample", "simulated " * self.rig.simulated
        return f"<Scan of {name!r}: {len(self.usable_readings())} {kind}readings for {self.shape}, {self.outcome}>"

    @property
    def unit(self) -> str:
        return self.instruments.get("detector", {}).get("unit", "")

    def usable_readings(self) -> Readings:
        return self.readings.take(slice(None) if (usable := self.is_usable).all() else usable)
