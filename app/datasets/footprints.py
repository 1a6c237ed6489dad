"""How each reading of a scan sensed the sample, allowing for motion and for the detector's memory."""

from typing import Any

import numpy as np
from scipy import sparse

from maskraster.app.files.scan import Scan
from maskraster.recon.arrays import Shape
from maskraster.recon.limits import is_large
from maskraster.recon.sensing.delay import estimate_delay_s
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.footprints import footprints_at
from maskraster.recon.sensing.motion_profile import MotionProfile
from maskraster.recon.sensing.trajectory import READINGS_AT_ONCE, Trajectory

_DELAY_STEP = 0.04
"""Of the time between readings. A large raster's delay is rounded to it, so that it seldom changes during the scan."""


def motion_profile(stage: dict[str, Any], pitch_mm: float) -> MotionProfile:
    """From a `StageInfo` as a scan stores it."""
    return MotionProfile(stage["speed_mm_s"] / pitch_mm, stage["acceleration_mm_s2"] / pitch_mm)


def detector_response(detector: dict[str, Any]) -> DetectorResponse:
    """From a `DetectorInfo` as a scan stores it."""
    return DetectorResponse(detector["time_constant_s"], detector["poles"], detector["reading_s"])


def noise_correlation(scan: Scan) -> float:
    """From one reading to the next. Readings that share most of their noise are as good as repeats, so it is capped."""
    apart_s = np.median(np.diff(scan.readings.table["time_s"], prepend=-1e9))
    return min(detector_response(scan.instruments["detector"]).correlation(float(apart_s)), 0.5)


def footprints_of(scan: Scan) -> tuple[sparse.csr_array, float | None]:
    """The footprints of the usable readings, and the detector's delay in seconds if the scan swept."""
    table, good = scan.readings.table, scan.is_usable
    positions = np.column_stack([table["row"], table["col"]])
    times_s, rests_s, values = (table[name].copy() for name in ("time_s", "rest_s", "value"))
    usable = np.flatnonzero(good)
    if np.isinf(rests_s).all():
        return footprints_at(positions[usable], scan.shape), None
    profile = motion_profile(scan.instruments["stage"], scan.geometry.pitch_mm)
    response = detector_response(scan.instruments["detector"])
    trajectory = Trajectory(times_s, positions, rests_s, profile)
    delay_s = None if rests_s.all() else estimate_delay_s(trajectory, values, good, response)
    if is_large(scan.shape):
        if delay_s:
            step_s = _DELAY_STEP * float(np.median(np.diff(times_s[:READINGS_AT_ONCE])))
            delay_s = step_s * round(delay_s / step_s)
        kept = scan.readings.derived.setdefault("footprints", {}) if table["id"][-1] == len(table) - 1 else {}
        every = _in_parts(trajectory, scan.shape, response, delay_s or 0.0, kept)
        return every if good.all() else every[usable], delay_s
    return trajectory.footprints(usable, scan.shape, response, delay_s or 0.0), delay_s


def _in_parts(
    trajectory: Trajectory,
    shape: Shape,
    response: DetectorResponse,
    delay_s: float,
    kept: dict[int, dict[float, sparse.csr_array]],
) -> sparse.csr_array:
    """Of all readings. A part that later readings cannot change is `kept`, for the last two delays that it had."""
    parts, count = [], len(trajectory.times_s)
    for start in range(0, count, READINGS_AT_ONCE):
        readings = np.arange(start, min(start + READINGS_AT_ONCE, count))
        known = kept.get(start, {}) if (is_final := readings[-1] + 2 < count) else {}
        if (part := known.get(delay_s)) is None:
            part = trajectory.footprints(readings, shape, response, delay_s)
            if is_final:
                kept[start] = dict([*known.items()][-1:]) | {delay_s: part}
        parts.append(part)
    return sparse.vstack(parts, format="csr")
