"""How each reading of a scan sensed the sample, allowing for motion and for the detector's memory."""

from typing import Any

import numpy as np
from scipy import sparse

from maskraster.app.files.scan import Scan
from maskraster.recon.sensing.delay import estimate_delay_s
from maskraster.recon.sensing.detector_response import DetectorResponse
from maskraster.recon.sensing.footprints import footprints_at
from maskraster.recon.sensing.motion_profile import MotionProfile
from maskraster.recon.sensing.trajectory import Trajectory


def motion_profile(stage: dict[str, Any], pitch_mm: float) -> MotionProfile:
    """From a `StageInfo` as a scan stores it."""
    return MotionProfile(stage["speed_mm_s"] / pitch_mm, stage["acceleration_mm_s2"] / pitch_mm)


def detector_response(detector: dict[str, Any]) -> DetectorResponse:
    """From a `DetectorInfo` as a scan stores it."""
    return DetectorResponse(detector["time_constant_s"], detector["poles"], detector["reading_s"])


def noise_correlation(scan: Scan) -> float:
    """From one reading to the next. Readings that share most of their noise are as good as repeats, so it is capped."""
    apart_s = np.median(np.diff([reading.time_s for reading in scan.readings], prepend=-1e9))
    return min(detector_response(scan.instruments["detector"]).correlation(float(apart_s)), 0.5)


def footprints_of(scan: Scan) -> tuple[sparse.csr_array, float | None]:
    """The footprints of the usable readings, and the detector's delay in seconds if the scan swept."""
    table = np.array([(r.row, r.col, r.time_s, r.rest_s, r.value, not r.flags) for r in scan.readings])
    positions, (times_s, rests_s, values, good) = table[:, :2], table[:, 2:].T
    usable = np.flatnonzero(good)
    if np.isinf(rests_s).all():
        return footprints_at(positions[usable], scan.shape), None
    profile = motion_profile(scan.instruments["stage"], scan.geometry.pitch_mm)
    response = detector_response(scan.instruments["detector"])
    trajectory = Trajectory(times_s, positions, rests_s, profile)
    delay_s = None if rests_s.all() else estimate_delay_s(trajectory, values, good > 0, response)
    return trajectory.footprints(usable, scan.shape, response, delay_s or 0.0), delay_s
