"""What the commands do, as functions. `maskraster.app` offers them by name."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from maskraster.app.acquisition.control import Question
from maskraster.app.acquisition.devices import open_devices
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.acquisition.planning import Plan, Planner
from maskraster.app.files.rigs import load_rig, plate_of, with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.model import validated
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig

RigLike = Rig | str | Path


def scan(
    path: str | Path,
    rig: RigLike = "simulated",
    *,
    scene: str | Path | None = None,
    speed: float | str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    ask: Callable[[Question], bool] | None = None,
    **settings: Any,
) -> Scan:
    """Scan into `path` and return what was saved. `settings` are the fields of `Recipe` and of `Options`."""
    options = {field.name: settings.pop(field.name) for field in fields(Options) if field.name in settings}
    rig, recipe = rig_and_recipe(rig, scene, speed, seed, settings)
    run_to_end(ScanJob.new(path, rig, recipe, _options(options), overwrite), ask)
    return read_scan(path)


def resume(
    path: str | Path,
    *,
    readings: int | str | None = None,
    speed: float | str | None = None,
    rig: RigLike | None = None,
    ask: Callable[[Question], bool] | None = None,
    **options: Any,
) -> Scan:
    """Go on with a scan, or extend it to `readings` in all. `options` are the fields of `Options`.

    `rig` only gives the instruments' addresses and the stage's travel limits, where these have changed.
    """
    total = None if readings is None else str(readings)
    run_to_end(ScanJob.resuming(path, _options(options), total, speed, load_rig(rig) if rig else None), ask)
    return read_scan(path)


def plan(rig: RigLike = "simulated", **recipe: Any) -> Plan:
    """The positions of a scan and the time it will take. It connects to the rig to learn its pace; nothing moves."""
    rig, checked = rig_and_recipe(rig, None, None, recipe.pop("seed", None), recipe)
    shape = checked.region.shape if checked.region else plate_of(rig).shape
    with open_devices(rig, region=checked.region) as devices:
        return Planner(rig, checked, shape, devices.stage_info, devices.detector_info).plan()


def _options(given: dict[str, Any]) -> Options:
    return replace(Options(live=False), **given)


def rig_and_recipe(
    rig: RigLike, scene: str | Path | None, speed: float | str | None, seed: int | None, recipe: dict[str, Any]
) -> tuple[Rig, Recipe]:
    """One seed serves the random order and the simulated bench. Settings of None keep their defaults."""
    rig = load_rig(rig)
    scene = None if scene is None else str(scene)
    rig = with_simulation(rig, scene=scene, speed=speed, seed=seed if rig.simulated else None)
    given = {name: value for name, value in (recipe | {"seed": seed}).items() if value is not None}
    return rig, validated(Recipe, given, "The recipe")
