"""Readings at positions of a plate or a focused spot, from the columns of a table or the vectors of an array file."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maskraster.app.datasets.columns import Column, NamedColumns, channels_of, further_columns, reading_columns
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.options import AmbiguityError, FileOptions, OpenChoice
from maskraster.app.datasets.raster_grid import NO_UNIT, UNITS, RasterGrid, find_grid
from maskraster.app.datasets.time_column import is_clock
from maskraster.app.files.rigs import plate_of
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.recon import Measurements, Plate, PlateSensing, Sensing, SpotSensing
from maskraster.recon.arrays import Floats, InputError, Ints, Shape
from maskraster.recon.limits import check_size
from maskraster.recon.orders import reference_position

SNAP_CELLS = 0.02
"""A stage position this near to a whole cell is that cell, so that a rounded read-back does not hide a repeat."""
_READ_BACK_CELLS = 0.1
"""A position no further than this past the plate's edge is put down to the stage's read-back, without a warning."""
_COMPLETE = 0.9
"""The share of a grid that a raster table covers, with room for readings that were deleted."""
_SUBTRACT_ONE = "subtract 1 from every row and col"
_log = logging.getLogger(__name__)


class NeedsPlateError(AmbiguityError):
    """The positions count cells as those of a mask scan do, and no plate was given."""


@dataclass(frozen=True)
class PositionedReadings:
    columns: dict[str, Column]
    numbers: dict[str, Floats]
    """Both by role."""
    place: Callable[[int], str]
    """Where a reading stands in its file, such as "Line 12"."""

    @classmethod
    def of(cls, named: NamedColumns, positions: dict[str, Column], options: FileOptions) -> PositionedReadings:
        channels = channels_of(named, positions.values(), options)
        first = next(iter(positions.values()))
        count = len(named.numbers(first.place))
        channels = [column for column in channels if len(named.numbers(column.place)) == count] or channels
        columns = positions | reading_columns(named, channels, positions.values()) | further_columns(named)
        for role in {"x", "y"} & columns.keys():
            if options.position_unit and not columns[role].is_length:
                columns[role] = columns[role]._replace(unit=options.position_unit)
        numbers = {role: named.numbers(column.place) for role, column in columns.items()}
        count = len(numbers["value"])
        for role, column in columns.items():
            if role == "simulated":
                numbers[role] = np.full(count, np.nan_to_num(numbers[role]).any(), float)
            elif len(numbers[role]) != count:
                raise InputError(
                    f"{column.heading} has {len(numbers[role])} numbers but {columns['value'].heading} has {count}. "
                    "Save one of each for every reading."
                )
        return cls(columns, numbers, named.place)

    def dataset(self, name: str, plate: Plate | None, rig: Rig | None, options: FileOptions) -> Dataset:
        kept = self._kept()
        taken = {role: self._finite(role, kept) for role in self.columns if role not in ("excluded", "quadrature")}
        if "time" in taken and not is_clock(taken["time"]) and np.ptp(taken.pop("time")):
            _log.warning(
                f"{name}: {self.columns['time'].heading} does not run like a clock, so it is passed over. "
                "The readings are used in the order of the file, as if evenly spaced in time."
            )
        exported, grid = self._raster_shape(taken), None
        if not exported and np.any(taken.get("peaktopeak", 0)):
            raise InputError(
                "Its values are the peak to peak of time-domain traces, which do not add up through a mask. "
                "Reconstruct from the .scan file, which holds the traces."
            )
        sensing: Sensing
        if exported:
            sensing = SpotSensing.settled(exported, self._cells(taken, exported, rig, kept, name))
        elif options.mode == "raster" or not (plate or rig):
            grid = self._raster(taken, options)
            sensing = grid.sensing
        else:
            plate = plate or plate_of(rig)  # type: ignore[arg-type]
            sensing = PlateSensing.settled(plate, self._cells(taken, plate.shape, rig, kept, name))
        quadrature = self.numbers.get("quadrature", np.full(kept.max() + 1, np.nan))[kept]
        values = taken["value"] + 1j * quadrature if np.isfinite(quadrature).all() else taken["value"]
        segments = np.unique(taken["segment"], return_inverse=True)[1] if "segment" in taken else None
        measurements = Measurements(sensing, values, taken.get("time"), segments)
        if "time" in taken:  # a spreadsheet may have sorted them by position
            measurements = measurements.take(np.argsort(taken["time"], kind="stable"))
        return Dataset(
            name,
            measurements,
            None if sensing.is_spot else rig,  # its pitch is the plate's, not the raster's step
            simulated=bool(np.any(taken.get("simulated", 0))),
            unit=self.columns["value"].unit,
            excluded=len(self.numbers["value"]) - len(kept),
            file_grid=grid.in_mm() if grid and self._has_lengths else None,
            given_waves=rig.waves if rig and sensing.is_spot and np.iscomplexobj(values) else None,
            assumed=(NO_UNIT,) if grid and "x" in taken and not self._has_lengths else (),
        )

    @property
    def _has_lengths(self) -> bool:
        return "x" in self.columns and self.columns["x"].is_length and self.columns["y"].is_length

    def _raster(self, taken: dict[str, Floats], options: FileOptions) -> RasterGrid:
        """Readings through a plate look like an image too, so only their positions can speak for a focused spot."""
        x, y = (taken["x"], taken["y"]) if "x" in taken else (taken["col"], taken["row"])
        if options.mode == "raster":
            return find_grid(x, y, options.shape)
        plate = "--plate PLATE.csv or --rig" if "row" in taken else "--rig"
        if options.mode:
            raise InputError(f"These readings need the plate they were taken with. Give {plate}.")
        ways = {"raster": "a focused spot", "mask": "through the rig's plate"}
        doubt = "These positions may be those of a focused spot or of a coded plate."
        ask = OpenChoice("mode", doubt, ways, hint=f"For a plate, it is enough to give {plate}.")
        if "row" in taken:
            shape = int(np.ptp(y)) + 1, int(np.ptp(x)) + 1
            fills = len(np.unique(x + 1j * y)) >= _COMPLETE * shape[0] * shape[1]
            raise AmbiguityError(ask) if fills and not _is_a_plates(shape) else NeedsPlateError(ask)
        grid = find_grid(x, y, options.shape)
        if not options.shape and (grid.share_read < _COMPLETE or _is_a_plates(grid.shape)):
            raise AmbiguityError(ask)
        return grid

    def _cells(self, taken: dict[str, Floats], shape: Shape, rig: Rig | None, kept: Ints, name: str) -> Floats:
        if "x" in taken and not self._has_lengths:
            doubt = "Its x and y have no unit. If they count the plate's cells, name them col and row."
            raise AmbiguityError(OpenChoice("position_unit", doubt, UNITS))
        positions = _positions(taken, rig)
        self._check_inside(positions, shape, kept)
        # Stage positions are not counted, and a table with a `simulated` column is this program's export.
        if not taken.keys() & {"x", "simulated"} and (counting := _doubt_of_counting(positions, shape)):
            _log.warning(f"{name}: {counting}")
        return _on_the_plate(positions, shape, name)

    def _kept(self) -> Ints:
        count = len(self.numbers["value"])
        kept = np.flatnonzero(np.nan_to_num(self.numbers.get("excluded", np.zeros(count))) == 0)
        if not kept.size:
            raise InputError("Every reading is marked as excluded." if count else "It holds no readings.")
        return kept

    def _finite(self, role: str, kept: Ints) -> Floats:
        column, numbers = self.columns[role], self.numbers[role][kept]
        if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
            found = "empty or NaN" if np.isnan(numbers[bad[0]]) else numbers[bad[0]]
            more = f" There are {bad.size - 1} more like it." if bad.size > 1 else ""
            raise InputError(
                f"{self.place(kept[bad[0]])}: {column.heading} is {found}. Correct or delete that reading.{more}"
            )
        return numbers * column.factor

    def _raster_shape(self, taken: dict[str, Floats]) -> Shape | None:
        if not {"rasterrows", "rastercols"} <= taken.keys():
            return None
        shape = int(taken["rasterrows"][0]), int(taken["rastercols"][0])
        check_size(shape, raster=True)
        return shape

    def _check_inside(self, positions: Floats, shape: Shape, kept: Ints) -> None:
        cells = np.floor(positions + 0.5)
        outside = np.flatnonzero(((cells < 0) | (cells >= shape)).any(axis=1))
        if not outside.size:
            return
        (row, col), first = positions[outside[0]], kept[outside[0]]
        found = f"row {row:g}, col {col:g}"
        if "x" in self.columns:
            x, y = (f"{self.columns[role].heading} {self.numbers[role][first]:g}" for role in "xy")
            found, remedy = f"{x}, {y} is {found}, which", "Check the rig's origin_mm, axis senses and pitch_mm"
        elif ((cells >= 1) & (cells <= shape)).all():
            remedy = f"No row or col is 0, so it seems that the file counts from 1: {_SUBTRACT_ONE}"
        elif ((cells >= 0) & (cells[:, ::-1] < shape)).all():
            remedy = "Check whether row and col are swapped"
        else:
            remedy = "Correct it, or check that this is the plate that was used"
        raise InputError(
            f"{self.place(first)}: {found} is outside the plate's positions, "
            f"rows 0 to {shape[0] - 1} and cols 0 to {shape[1] - 1}. {remedy}."
        )


def _is_a_plates(shape: Shape) -> bool:
    """Whether the sides are twin primes, as those of an S-matrix plate are."""
    low, high = sorted(shape)
    return high - low == 2 and all(low * high % factor for factor in range(2, low))


def _doubt_of_counting(positions: Floats, shape: Shape) -> str | None:
    """Positions that all fit the plate and never are 0 give as good an image counted from 1, only shifted.

    So nothing but where the scan began can tell: in a corner, or at the reference position of this program's plans.
    """
    cells = np.floor(positions + 0.5)
    (row, col), reference = cells[0], reference_position(shape)
    if cells.min() == 0 or (row, col) == reference:
        return None
    if (row, col) == (1, 1) or (row - 1, col - 1) == reference:
        evidence = f"and the scan begins at row {row:g}, col {col:g}, so the file probably counts from 1"
    else:
        evidence = "so the file does not show whether it counts from 0 or from 1"
    return (
        f"No row or col is 0, {evidence}. It was read as counting from 0. "
        f"If it counts from 1, the image is shifted by one pixel each way: {_SUBTRACT_ONE}."
    )


def _on_the_plate(positions: Floats, shape: Shape, name: str) -> Floats:
    """A position less than half a cell past the edge counts as on the edge."""
    clipped = positions.clip(0, np.subtract(shape, 1))
    past = np.abs(clipped - positions).max(axis=1)
    if count := np.count_nonzero(past > _READ_BACK_CELLS):
        _log.warning(
            f"{name}: {count} of the readings lie up to {past.max():.2f} cell past the plate's last position, and "
            "count as taken there. Check the origin and the pitch."
        )
    return clipped


def _positions(taken: dict[str, Floats], rig: Rig | None) -> Floats:
    for row, col in (("effectiverow", "effectivecol"), ("row", "col")):
        if row in taken and col in taken:
            return np.column_stack((taken[row], taken[col]))
    if rig is None or rig.geometry.origin_mm is None:
        raise InputError(
            "Its positions are stage millimetres. Give --rig with a rig file that has the plate's pitch_mm and, "
            "under [geometry], origin_mm: the stage position at row 0, col 0."
        )
    places = Point(taken["x"], taken["y"])
    cells = np.array(rig.geometry.to_cells(places, rig.plate.pitch_mm)).T
    whole = np.round(cells) + 0.0  # no negative zero in messages
    return np.where(np.abs(cells - whole) <= SNAP_CELLS, whole, cells)
