"""From a fitted misalignment to the geometry that undoes it."""

import numpy as np

from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import travel_needed_mm
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry, Point
from maskraster.config.model import changed
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.misalignment import Misalignment

_NEGLIGIBLE_SKEW = 0.08
"""Cells at the plate's edge. Correcting less would drive both axes on every move and gain nothing."""


def positions_and_directions(scan: Scan) -> tuple[Floats, Floats]:
    """Of each usable reading: its believed (row, col), and the sign of the last move along each."""
    believed = np.array([(reading.row, reading.col) for reading in scan.readings])
    geometry = scan.rig.geometry
    # The play lies in the stage's axes, which a skew moves even when the row or column stays.
    stage = _on_stage(geometry, believed, scan.geometry.pitch_mm)
    moves = np.sign(np.diff(stage, axis=0, prepend=stage[:1]).round(6))
    last_move = np.maximum.accumulate(np.where(moves, np.arange(len(moves))[:, None], 0))
    directions = np.take_along_axis(moves, last_move, 0) * (geometry.x_sense, geometry.y_sense)
    usable = [not reading.flags for reading in scan.readings]
    return believed[usable], _exchanged(directions, geometry)[usable]


def corrected(scan: Scan, found: Misalignment, accuracy: float) -> tuple[Geometry, float]:
    """The scan's geometry, changed so that the plate arrives where it is sent.

    Parameters: `found` is the fitted misalignment, and `accuracy` its standard error in cells.
    Returns: the geometry, and the rms error of a position under it. That includes any skew left uncorrected.
    """
    old, pitch_mm = scan.rig.geometry, scan.geometry.pitch_mm
    believed = found.believed(found.pivot + np.array([(0, 0), (1, 0), (0, 1)]))
    centre, *neighbours = _on_stage(old, believed, pitch_mm)
    per_row, per_col = (np.array(neighbours) - centre) / pitch_mm
    swap = bool(abs(per_row[0]) > abs(per_row[1]))
    along_x, along_y = (per_row, per_col) if swap else (per_col, per_row)
    x_sense, y_sense = int(np.sign(along_x[0])), int(np.sign(along_y[1]))
    skew = np.array([along_y[0] * y_sense, along_x[1] * x_sense])
    left = skew * (np.abs(skew) * max(scan.shape) / 2 <= max(_NEGLIGIBLE_SKEW, 2 * accuracy))
    # Positions spread evenly over a side lie side / √12 from its middle, rms.
    error = float(np.hypot(accuracy, np.linalg.norm(left) * np.mean(scan.shape) / np.sqrt(12)))
    play_mm = np.maximum(old.backlash_mm + _exchanged(found.play, old) * old.scale * pitch_mm, 0)
    axes = changed(
        old,
        "The fitted geometry",
        origin_mm=None,
        offset_mm=(0, 0),
        swap_axes=swap,
        x_sense=x_sense,
        y_sense=y_sense,
        scale=_rounded((abs(along_x[0]), abs(along_y[1])), 5),
        skew=_rounded(skew - left, 5),
        backlash_mm=_rounded(play_mm, 3),
    )
    first = _rounded(centre - _on_stage(axes, found.pivot[None], pitch_mm)[0], 3)
    if scan.rig.origin_is_manual(scan.instruments["stage"]["can_home"]):
        offset = _rounded(np.subtract(first, old.origin_mm or 0), 3)
        return changed(axes, origin_mm=old.origin_mm, offset_mm=offset), error
    return changed(axes, origin_mm=first), error


def require_within_travel(scan: Scan, geometry: Geometry) -> None:
    """Where a hand-set origin lies in the travel is known only once it is set, and each scan checks it then."""
    stage, positions = scan.instruments["stage"], np.argwhere(np.ones(scan.shape))
    if scan.rig.origin_is_manual(stage["can_home"]):
        return
    for axis, (low, high) in enumerate(travel_needed_mm(geometry, positions, scan.geometry.pitch_mm)):
        lowest, highest = stage["lowest"][axis], stage["highest"][axis]
        if low < lowest or high > highest:
            shift = lowest - low if low < lowest else highest - high
            remedy = f"Remount the plate so that this range moves by {shift:+.1f} mm or more, and align again"
            raise UserError(
                f"Aligned, the plate needs {'XY'[axis]} from {low:.1f} to {high:.1f} mm, but the stage travels from "
                f"{lowest:.1f} to {highest:.1f} mm. "
                f"{remedy if high - low <= highest - lowest else 'The plate is too large for this stage'}."
            )


def _on_stage(geometry: Geometry, positions: Floats, pitch_mm: float) -> Floats:
    return np.array([geometry.to_stage(row, col, pitch_mm) for row, col in positions.tolist()])


def _exchanged(pairs: Floats, geometry: Geometry) -> Floats:
    """(X, Y) as (row, col), and back."""
    return pairs if geometry.swap_axes else pairs[..., ::-1]


def _rounded(pair: Floats | tuple[float, float], digits: int) -> Point:
    return Point(*(round(float(value), digits) + 0.0 for value in pair))
