"""Readings at plate or stage positions, from the columns of a table or the vectors of an array file."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maskraster.app.datasets.columns import Column
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.time_column import is_clock
from maskraster.app.files.rigs import plate_of
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.recon import Measurements, Plate, PlateSensing, SpotSensing
from maskraster.recon.arrays import Floats, InputError, Ints, Shape
from maskraster.recon.limits import check_size
from maskraster.recon.orders import reference_position

SNAP_CELLS = 0.02
"""A stage position this near to a whole cell is that cell, so that a rounded read-back does not hide a repeat."""
_READ_BACK_CELLS = 0.1
"""A position no further than this past the plate's edge is put down to the stage's read-back, without a warning."""
_SUBTRACT_ONE = "subtract 1 from every row and col"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PositionedReadings:
    columns: dict[str, Column]
    numbers: dict[str, Floats]
    """Both by role."""
    place: Callable[[int], str]
    """Where a reading stands in its file, such as "Line 12"."""

    def dataset(self, name: str, plate: Plate | None, rig: Rig | None) -> Dataset:
        kept = self._kept()
        taken = {role: self._finite(role, kept) for role in self.columns if role not in ("excluded", "quadrature")}
        if "time" in taken and not is_clock(taken["time"]) and np.ptp(taken.pop("time")):
            _log.warning(
                f"{name}: {self.columns['time'].heading} does not run like a clock, so it is passed over. "
                "The readings are used in the order of the file, as if evenly spaced in time."
            )
        raster = self._raster_shape(taken)
        if not raster and np.any(taken.get("peaktopeak", 0)):
            raise InputError(
                "Its values are the peak to peak of time-domain traces, which do not add up through a mask. "
                "Reconstruct from the .scan file, which holds the traces."
            )
        plate = None if raster else plate or (plate_of(rig) if rig else None)
        shape = plate.shape if plate else raster
        if not shape:
            raise InputError("These readings need the plate they were taken with. Give --plate PLATE.csv, or --rig.")
        positions = _positions(taken, rig)
        self._check_inside(positions, shape, kept)
        # Stage positions are not counted, and a table with a `simulated` column is this program's export.
        if not taken.keys() & {"x", "simulated"} and (doubt := _doubt_of_counting(positions, shape)):
            _log.warning(f"{name}: {doubt}")
        positions = _on_the_plate(positions, shape, name)
        sensing = PlateSensing.settled(plate, positions) if plate else SpotSensing.settled(shape, positions)
        quadrature = self.numbers.get("quadrature", np.full(kept.max() + 1, np.nan))[kept]
        values = taken["value"] + 1j * quadrature if np.isfinite(quadrature).all() else taken["value"]
        segments = np.unique(taken["segment"], return_inverse=True)[1] if "segment" in taken else None
        measurements = Measurements(sensing, values, taken.get("time"), segments)
        if "time" in taken:  # a spreadsheet may have sorted them by position
            measurements = measurements.take(np.argsort(taken["time"], kind="stable"))
        unit = self.columns["value"].unit
        return Dataset(
            name,
            measurements,
            None if raster else rig,  # its pitch is the plate's, not the raster's step
            simulated=bool(np.any(taken.get("simulated", 0))),
            unit="" if "\ufffd" in unit else unit,  # a µ that was not saved as UTF-8
            excluded=len(self.numbers["value"]) - len(kept),
        )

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
        check_size(shape)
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
    cells: Floats = np.column_stack(rig.geometry.to_cells(Point(taken["x"], taken["y"]), rig.plate.pitch_mm))  # type: ignore[arg-type]
    whole = np.round(cells) + 0.0  # no negative zero in messages
    return np.where(np.abs(cells - whole) <= SNAP_CELLS, whole, cells)
