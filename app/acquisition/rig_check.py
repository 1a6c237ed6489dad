"""Tries a rig without moving it, and says what to fix."""

import math
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

import numpy as np

from maskraster.app.acquisition.connection import Connection, open_devices
from maskraster.app.common.formatting import quantity
from maskraster.app.common.home import exclusive
from maskraster.app.files.rigs import plate_of
from maskraster.app.files.scan_geometry import travel_needed_mm
from maskraster.app.mistakes import MISTAKES
from maskraster.config.clock import Clock, WallClock
from maskraster.config.rig import Rig
from maskraster.drivers.catalogue import checked_settings, driver_named
from maskraster.drivers.detector import Detector, DetectorInfo, Sample
from maskraster.drivers.motion import describe
from maskraster.drivers.stage import Stage, StageInfo

_MOST_READINGS, _READING_BUDGET_S = 5, 4.0


@dataclass(frozen=True)
class CheckResult:
    subject: str
    verdict: Literal["ok", "advice", "problem"]
    """A problem stops or spoils a scan. Advice does neither."""
    text: str


def check_rig(rig: Rig, connection: Connection | None = None) -> Iterator[CheckResult]:
    """Results as they are made. Only the rig's own addresses are opened, and one failure does not hide another.

    A real stage that `connection` holds is tried through it, and so stays homed.
    """
    shape = None
    try:
        plate = plate_of(rig)
        shape = plate.shape
        kind = "an S-matrix" if plate.is_s_matrix() else "not an S-matrix"
        yield CheckResult("Plate", "ok", f"{shape[0]} x {shape[1]} pixels of {rig.plate.pitch_mm:g} mm, {kind}.")
    except MISTAKES as error:
        yield CheckResult("Plate", "problem", str(error))
    if rig.simulation:
        yield CheckResult("Rig", "advice", "It is simulated: emulators answer in the place of its instruments.")
        if shape:
            yield from _caught("Rig", _check_together(rig.with_settings(simulation={"speed": "max"}), shape, None))
    elif connection and connection.holds(simulated=False):
        if shape:
            yield from _caught("Rig", _check_together(rig, shape, connection))
    else:
        yield from _caught("Stage", _check_real(rig, "stage", shape))
        yield from _caught("Detector", _check_real(rig, "detector", shape))
    quick = rig.with_settings(simulation={"speed": "max"}) if rig.simulation else rig
    for name in rig.settings:
        yield from _caught(name, _check_setting(quick, name, None if rig.simulation else connection))


def _check_setting(rig: Rig, name: str, connection: Connection | None) -> Iterator[CheckResult]:
    with open_devices(rig, connection=connection, settings=[name]) as devices:
        setting = devices.settings[name]
        limits = f"from {setting.spec.lowest:g} to {setting.spec.shown(setting.spec.highest)}"
        if setting.axis and setting.axis.needs_homing:
            state = "A scan will ask before it homes this axis"
        else:
            found = setting.setter.read()
            state = "It has no read-back" if found is None else f"It reads {setting.spec.shown(found)}"
        yield CheckResult(name, "ok", f"{setting.identity}, {limits}. {state}.")


def _caught(subject: str, results: Iterator[CheckResult]) -> Iterator[CheckResult]:
    try:
        yield from results
    except MISTAKES as error:
        yield CheckResult(subject, "problem", str(error))


def _check_together(rig: Rig, shape: tuple[int, int], connection: Connection | None) -> Iterator[CheckResult]:
    with open_devices(rig, connection=connection) as devices:
        yield from _check_stage(rig, shape, devices.stage, devices.stage_info)
        yield from _check_detector(devices.detector, devices.detector_info, devices.clock)


def _check_real(rig: Rig, role: str, shape: tuple[int, int] | None) -> Iterator[CheckResult]:
    instrument, clock = getattr(rig, role), WallClock()
    device = driver_named(role, instrument.driver)(checked_settings(role, instrument), clock)
    with ExitStack() as stack:
        for name, address in instrument.settings.items():
            if name.endswith("address"):
                stack.enter_context(exclusive(address.lower(), f"A scan or another program is using {address}."))
        stack.callback(device.close)
        info = device.connect()
        yield from _check_stage(rig, shape, device, info) if role == "stage" else _check_detector(device, info, clock)


def _check_stage(rig: Rig, shape: tuple[int, int] | None, stage: Stage, info: StageInfo) -> Iterator[CheckResult]:
    status = stage.status()
    yield CheckResult(
        "Stage", "ok", f"{info.identity}: {info.speed_mm_s:.3g} mm/s, {info.acceleration_mm_s2:.3g} mm/s²."
    )
    if not info.can_home:
        yield CheckResult("Position", "advice", "The stage cannot home, so a scan asks you to set the origin by hand.")
    elif status.referenced:
        yield CheckResult("Position", "ok", f"Homed, at {describe(status.position)}.")
    else:
        yield CheckResult("Position", "ok", "Not homed yet. A scan will ask before it homes the stage.")
    if info.can_home and rig.geometry.origin_mm is None:
        yield CheckResult("Origin", "advice", "A scan will ask for it. Put origin_mm under [geometry] to fix it.")
    if shape:
        needed = travel_needed_mm(rig.geometry, np.argwhere(np.ones(shape)), rig.plate.pitch_mm)
        for axis, (start, end) in enumerate(needed):
            yield _check_travel(rig, info, axis, start, end, status.position[axis])


def _check_travel(rig: Rig, info: StageInfo, axis: int, start: float, end: float, now_mm: float) -> CheckResult:
    name, lowest, highest, origin = "XY"[axis], info.lowest[axis], info.highest[axis], rig.geometry.origin_mm
    subject, travel = f"{name} travel", f"the stage goes from {lowest:g} to {highest:g} mm"
    if end - start > highest - lowest:
        remedy = "Use a longer stage or a smaller plate."
        return CheckResult(subject, "problem", f"The plate needs {end - start:.1f} mm, but {travel}. {remedy}")
    if not info.can_home:  # its limits are tied to its own count, and the mark is likely to be where it stands
        start, end = (now_mm + at - (origin[axis] if origin else 0.0) for at in (start, end))
        if start < lowest or highest < end:
            needs = f"From where the stage stands, the plate needs {start:.1f} to {end:.1f} mm"
            remedy = "Move it to its origin mark, or widen or switch off the controller's soft limits (GRBL: $20=0)."
            return CheckResult(subject, "problem", f"{needs}, but {travel}. {remedy}")
    if origin is None or not info.can_home:
        return CheckResult(subject, "ok", f"The plate needs {end - start:.1f} mm of free travel from the origin.")
    needs = f"The plate needs {start:.1f} to {end:.1f} mm"
    if lowest <= start and end <= highest:
        return CheckResult(subject, "ok", f"{needs}, and {travel}.")
    least, most = origin[axis] + lowest - start, origin[axis] + highest - end
    remedy = f"Put the origin's {name} between {math.ceil(10 * least) / 10:g} and {math.floor(10 * most) / 10:g} mm"
    return CheckResult(subject, "problem", f"{needs}, but {travel}. {remedy}, or check {name.lower()}_sense.")


def _check_detector(detector: Detector, info: DetectorInfo, clock: Clock) -> Iterator[CheckResult]:
    each_s = info.settling_s + info.reading_s
    yield CheckResult("Detector", "ok", f"{info.identity}: {quantity(each_s, 's')} for a settled reading.")
    samples = []
    for _ in range(max(1, min(_MOST_READINGS, int(_READING_BUDGET_S / max(each_s, 1e-3))))):
        detector.arm()
        clock.sleep(min(info.settling_s, _READING_BUDGET_S))
        samples.append(detector.read())
    yield from _judge(samples, info)


def _judge(samples: list[Sample], info: DetectorInfo) -> Iterator[CheckResult]:
    values = [sample.level for sample in samples]
    if any(sample.unlocked for sample in samples):
        yield CheckResult(
            "Reading", "problem", "The reference is lost. Start the chopper or source, and check its cable."
        )
    elif any(sample.overloaded for sample in samples):
        yield CheckResult(
            "Reading", "problem", "The detector is overloaded. Choose a larger range, or weaken the signal."
        )
    elif not all(map(math.isfinite, values)):
        yield CheckResult("Reading", "problem", "The detector gives no number. Check its settings and its input.")
    else:
        level = statistics.median(values)
        share = abs(level) / info.full_scale if info.full_scale else None
        of_range = "" if share is None else f", {100 * share:.2g} % of full scale"
        yield CheckResult("Reading", "ok", f"{quantity(level, info.unit)}{of_range}.")
        if len(values) > 2 and len(set(values)) == 1:
            yield CheckResult(
                "Reading", "advice", "It never varies. Check that the source is on and the range fine enough."
            )
        elif share is not None and not 0.01 < share < 0.9:
            fault, remedy = ("little", "smaller") if share < 0.5 else ("nearly all", "larger")
            yield CheckResult("Range", "advice", f"The signal uses {fault} of it. Choose a {remedy} one.")
        if info.is_complex and all(np.abs(np.imag(sample.value)) > abs(sample.level) for sample in samples):
            yield CheckResult("Phase", "advice", "More of the signal is in Y than in X. Set the phase on a known load.")
