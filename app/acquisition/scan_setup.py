"""Connects a rig and makes a scan file ready to write, new or begun earlier. Nothing here moves the stage."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

from maskraster.app.acquisition.choice import chosen
from maskraster.app.acquisition.connection import Connection, open_devices
from maskraster.app.acquisition.devices import Devices, as_stored, require_same_detector, rewired, with_own_objects
from maskraster.app.acquisition.further_settings import Functions
from maskraster.app.acquisition.overnight import require_disk_space
from maskraster.app.acquisition.planning import Planner
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.acquisition.positions import count_readings
from maskraster.app.acquisition.zooming import zoomed_scene
from maskraster.app.files.rigs import with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import geometry_of
from maskraster.app.files.scan_writer import create_scan_file, sole_writer, timestamp
from maskraster.app.files.scanfile import read_scan
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.lockin import CHOSEN_BY_SCANS
from maskraster.drivers.stage import Stage
from maskraster.recon.arrays import Ints
from maskraster.recon.limits import check_size
from maskraster.recon.solvers import solver_named


@dataclass(frozen=True)
class OpenScan:
    scan: Scan
    devices: Devices
    planner: Planner
    positions: Ints
    count: int
    """The plan to carry out, which for an extended scan is longer than the one in the file."""


class AlreadyCompleteError(UserError):
    """The scan to resume has every reading that was asked for."""


@contextmanager
def open_new(
    path: Path,
    rig: Rig,
    recipe: Recipe,
    overwrite: bool,
    stage: Stage | None,
    detector: Detector | None,
    connection: Connection | None = None,
    functions: Functions | None = None,
    like: Scan | None = None,
) -> Iterator[OpenScan]:
    """With `like`, the recipe leaves nothing open, and the detector is set as it was for that scan."""
    solver_named(recipe.method)
    if recipe.series:
        raise UserError("A series is a folder of scans. Give it a name that ends in .series (in Python, scan_series).")
    recipe.require_within(rig)
    if path.suffix.lower() != ".scan":
        raise UserError(f"A scan's name ends in .scan, and {path.name} does not. Images are made from it afterwards.")
    rig = with_own_objects(rig, stage, detector)
    rig, recipe = rig.tuned_to(recipe.settings | _set_earlier(rig, recipe, connection, like)), recipe.scheduled()
    scan = Scan(rig, recipe, geometry_of(rig, recipe.region).plate, timestamp(), version("maskraster"))
    check_size(scan.shape, raster=True)
    with sole_writer(path):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists already. Resume it, rename it, or give --overwrite (overwrite=True).")
        parts = {"stage": stage, "detector": detector, "settings": recipe.settings, "functions": functions}
        wired, scene = _with_detector_of(like, rig) if like and not detector else rig, zoomed_scene(path, rig, recipe)
        with open_devices(wired, scan.geometry, connection=connection, scene=scene, **parts) as devices:
            if like:
                _set_as_for(like, devices)
                planner = Planner(rig, recipe, scan.geometry, devices.stage_info, devices.detector_info)
            else:
                planner = chosen(Planner(rig, recipe, scan.geometry, devices.stage_info, devices.detector_as_found))
            plan, scan.recipe = planner.plan(), planner.recipe
            if not devices.origin_is_manual:
                Positioner(devices, threading.Event()).check_limits(plan.positions)
            require_disk_space(path, plan.count)
            devices.set_filter(planner.detector.time_constant_s, planner.detector.poles)
            detector_info = replace(devices.detector_info, free_filters=())
            scan.instruments = {"stage": asdict(devices.stage_info), "detector": asdict(detector_info)}
            # Asked anew, since connecting may have set up another simulated bench.
            if earlier := _set_earlier(rig, recipe, connection, like):
                scan.conditions["settings"] = {
                    name: {"value": value, "read_back": None, "unit": rig.settings[name].unit, "set_earlier": True}
                    for name, value in earlier.items()
                }
            scan.arrays = {"plan": plan.positions}
            if devices.simulator and devices.scene is not None:
                scan.arrays |= {"scene": devices.scene, "truth": devices.simulator.truth()}
            with _created(path, scan):
                yield OpenScan(scan, devices, planner, plan.positions, plan.count)


@contextmanager
def open_existing(
    path: Path,
    readings: str | None,
    speed: float | str | None,
    stage: Stage | None,
    detector: Detector | None,
    ports: Rig | None = None,
    connection: Connection | None = None,
    functions: Functions | None = None,
) -> Iterator[OpenScan]:
    """`readings` is the amount to reach in all. The rig `ports` gives the present addresses and travel limits."""
    with sole_writer(path):
        scan = read_scan(path)
        recipe, total = _going_on(scan, readings, path)
        positions = scan.arrays["plan"][:total]
        # With the same seed, a resumed simulation would repeat its noise.
        seed = scan.rig.simulation.seed + len(scan.readings) if scan.rig.simulation else None
        rig = with_simulation(rewired(scan.rig, ports) if ports else as_stored(scan.rig), speed=speed, seed=seed)
        rig = with_own_objects(_with_detector_of(scan, rig), stage, detector)
        recipe.require_within(rig)
        _set_earlier(rig, recipe, connection, scan)
        parts = {"stage": stage, "detector": detector, "settings": recipe.settings, "functions": functions}
        with open_devices(
            rig, scan.geometry, connection=connection, scene=scan.arrays.get("scene"), **parts
        ) as devices:
            _set_as_for(scan, devices)
            planner = Planner(rig, recipe, scan.geometry, devices.stage_info, devices.detector_info)
            if total > len(positions) and not planner.adaptive:
                positions = planner.extended(positions, total)
            count = max(planner.plan().count if planner.adaptive else 0, len(positions))
            require_disk_space(path, count - len(scan.usable_readings()), len(scan.arrays.get("delays_ps", ())))
            yield OpenScan(scan, devices, planner, positions, count)


def _set_earlier(rig: Rig, recipe: Recipe, connection: Connection | None, like: Scan | None) -> dict[str, float]:
    """The further settings that the recipe leaves as an earlier use set them. Refuses values other than `like` had."""
    values = connection.settings_left(rig) if connection else {}
    recorded = like.conditions.get("settings", {}) if like else {}
    for name in sorted((recorded.keys() & rig.settings.keys()) - recipe.settings.keys()):
        if (now := values.setdefault(name, then := recorded[name]["value"])) != then:
            shown = rig.settings[name].shown
            raise UserError(f"{name} is {shown(now)} but was {shown(then)} when the scan began. Set it back to go on.")
    return {name: value for name, value in values.items() if name not in recipe.settings}


def _with_detector_of(scan: Scan, rig: Rig) -> Rig:
    """The rig with the detector's settings as that scan found them."""
    # A filter that the scan chose is borrowed again, so that it is put back again.
    borrowed = CHOSEN_BY_SCANS if scan.rig.detector.settings.get("time_constant_s") is None else ()
    found = {name: value for name, value in scan.instruments["detector"]["settings"].items() if name not in borrowed}
    return changed(rig, detector=changed(rig.detector, **found))


def _set_as_for(scan: Scan, devices: Devices) -> None:
    described = scan.instruments["detector"]
    devices.set_filter(described["time_constant_s"], described["poles"])
    require_same_detector(described["settings"], devices.detector_info)


def _going_on(scan: Scan, readings: str | None, path: Path) -> tuple[Recipe, int]:
    """The recipe from here on, and how long its plan is to be."""
    recipe, total = scan.recipe, len(scan.arrays["plan"])
    if readings:
        recipe = changed(recipe, "The recipe", readings=readings, duration_s=None)
        # Sweeps were rounded to whole lines, so the same amount again would differ from their plan.
        if recipe != scan.recipe or recipe.motion != "continuous":
            total = count_readings(str(recipe.readings), scan.shape, recipe.order)
        reached = 1 + int(scan.readings.table["step"].max(initial=-1))
        if total < reached:
            raise UserError(f"{path} has {reached} readings already. To extend it, give a larger total.")
    if scan.outcome == "finished":
        # Whatever goal ended it would end it again at once.
        recipe = changed(recipe, stop_at_psnr_db=None, stop_when_steady=False, stop_when_decoded=False)
        recipe = changed(recipe, readings=total, duration_s=None) if recipe.duration_s else recipe
        if len(scan.usable_readings()) >= total:
            raise AlreadyCompleteError(f"{path} is complete. To extend it, ask for more readings.")
    return recipe, total


@contextmanager
def _created(path: Path, scan: Scan) -> Iterator[None]:
    """Unless the scan gets a reading, the folder ends as it was, with any file that was to be overwritten."""

    def settle(earlier: Path, kept: Path) -> None:
        with suppress(OSError):
            if scan.readings:
                kept.unlink(missing_ok=True)
            elif kept.exists():
                kept.replace(earlier)
            else:
                earlier.unlink(missing_ok=True)

    with ExitStack() as stack:
        # The journal of a killed scan of the same name would be rolled back into this one.
        for end in ("", "-journal"):
            earlier, kept = Path(f"{path}{end}"), Path(f"{path}.replaced-{os.getpid()}{end}")
            try:
                if earlier.is_file():
                    earlier.replace(kept)
            except OSError as error:
                raise UserError(f"Cannot replace {earlier}: {error.strerror}. Choose another name.") from None
            stack.callback(settle, earlier, kept)
        create_scan_file(path, scan)
        yield
