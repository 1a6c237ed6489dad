"""A scan's path and length before it starts, without touching a real instrument."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from maskraster.app.files.rigs import dry_run_of, with_simulation
from maskraster.app.files.scan_geometry import RasterGeometry, geometry_of
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.recipe import Recipe, Region
from maskraster.config.rig import Rig
from maskraster.config.series import Series
from maskraster.config.typed import moment_of
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.stage import StageInfo
from maskraster.recon.arrays import Ints, Shape

InstrumentInfo = tuple[StageInfo, DetectorInfo]
_ANY_INSTRUMENTS = StageInfo("", Point(0, 0), Point(0, 0), 10.0, 100.0), DetectorInfo("", reading_s=0.1)
_ROLES = ("stage", "detector")
_NO_PART_IN_TIMING = {"lowest_mm", "highest_mm"}
_SMALLEST_REGION = Region(width_mm=2, height_mm=2, step_mm=1)


@dataclass(frozen=True)
class Forecast:
    positions: Ints
    shape: Shape
    count: int
    duration_s: float | None
    """Bench time. None for instruments that were never connected and have no emulator."""
    remark: str
    scans: int = 1
    """Of a series. `count` is for each of them, and `duration_s` for all."""


def instruments_of(rig: Rig) -> str:
    """What decides a rig's timing."""
    return rig.model_dump_json(include=set(_ROLES))


def forecast(rig: Rig, recipe: Recipe, seen: Mapping[str, InstrumentInfo], advise: bool = False) -> Forecast:
    """Raises `UserError` if the recipe cannot be carried out on the rig."""
    recipe.require_within(rig)
    found, series = _of_one_scan(rig, recipe, seen, advise), recipe.series or Series()
    remarks = (
        [f"It waits until {moment_of(recipe.start, datetime.now().astimezone()):%Y-%m-%d %H:%M}."]
        if recipe.start
        else []
    )
    remarks += ["Reaching each value takes time on top."] * bool(series.setting or recipe.settings)
    duration_s = found.duration_s
    if duration_s is not None:
        stepping_s, interval_s = (
            rig.settings[series.setting].settling_s if series.setting else 0,
            series.interval_s or 0,
        )
        changes = max(len(series.values) - 1, 0)
        between_s = changes * max(duration_s + stepping_s, interval_s) + (series.count - 1 - changes) * max(
            duration_s, interval_s
        )
        duration_s += between_s + stepping_s + sum(rig.settings[name].settling_s for name in recipe.settings)
    return replace(found, duration_s=duration_s, remark=" ".join([*remarks, found.remark]).strip(), scans=series.count)


def _of_one_scan(rig: Rig, recipe: Recipe, seen: Mapping[str, InstrumentInfo], advise: bool) -> Forecast:
    from maskraster.app.acquisition.choice import chosen
    from maskraster.app.acquisition.planning import Planner
    from maskraster.app.desk.scan.advice import advice_on

    stage, detector = (None if rig.simulated else _last_seen(role, rig, seen) for role in _ROLES)
    shape = (geometry := geometry_of(rig, recipe.region)).shape
    # At any other speed, a busy computer would pass for a slow link.
    emulated = with_simulation(dry_run_of(rig), speed="max")
    try:
        stand_ins = (stage, detector) if stage and detector else _emulated_info(emulated.model_dump_json())
    except UserError:
        if rig.simulated:
            raise
        stand_ins = _ANY_INSTRUMENTS
    planner = chosen(Planner(rig, recipe, geometry, stage or stand_ins[0], detector or stand_ins[1]))
    plan = planner.plan()
    if stand_ins is _ANY_INSTRUMENTS:
        return Forecast(plan.positions, shape, plan.count, None, "The time is known once the rig has been connected.")
    remarks = advice_on(planner, plan) if advise else []
    if not (stage and detector) and not rig.simulated:
        guessed = "an emulated detector" if stage else "an emulated stage" if detector else "emulators"
        remarks.append(f"The time rests on {guessed}, until the rig has been connected with these settings.")
    return Forecast(plan.positions, shape, plan.count, plan.duration_s, " ".join(remarks))


def _last_seen(role: str, rig: Rig, seen: Mapping[str, InstrumentInfo]) -> Any:
    """Each instrument is looked up alone: a new time constant does not change how fast the stage is."""

    def settings(instruments: str) -> dict[str, Any]:
        return {name: value for name, value in json.loads(instruments)[role].items() if name not in _NO_PART_IN_TIMING}

    wanted = settings(instruments_of(rig))
    return next((seen[key][_ROLES.index(role)] for key in reversed(list(seen)) if settings(key) == wanted), None)


@lru_cache(maxsize=8)
def _emulated_info(rig_json: str) -> InstrumentInfo:
    from maskraster.app.acquisition.connection import open_devices

    with open_devices(Rig.model_validate_json(rig_json), RasterGeometry(_SMALLEST_REGION)) as devices:
        return devices.stage_info, devices.detector_info
