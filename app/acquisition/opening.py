"""Connects a rig and makes a scan file ready to write, new or begun earlier. Nothing here moves the stage."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from maskraster.app.acquisition.devices import Devices, open_devices, require_same_detector, with_own_objects
from maskraster.app.acquisition.overnight import require_disk_space
from maskraster.app.acquisition.planning import Planner
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.files.home import exclusive
from maskraster.app.files.rigs import plate_of, with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_writer import create_scan_file, timestamp
from maskraster.app.files.scanfile import read_scan
from maskraster.app.positions import count_readings
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.stage import Stage
from maskraster.recon.arrays import Ints
from maskraster.recon.methods import check_method
from maskraster.recon.plates import check_size


@dataclass(frozen=True)
class OpenScan:
    scan: Scan
    devices: Devices
    planner: Planner
    positions: Ints
    count: int
    """The plan to carry out, which for an extended scan is longer than the one in the file."""


class AlreadyCompleteError(UserError):
    pass


@contextmanager
def open_new(
    path: Path, rig: Rig, recipe: Recipe, overwrite: bool, stage: Stage | None, detector: Detector | None
) -> Iterator[OpenScan]:
    check_method(recipe.method)
    if path.suffix.lower() != ".scan":
        raise UserError(f"A scan's name ends in .scan, and {path.name} does not. Images are made from it afterwards.")
    rig = with_own_objects(rig, stage, detector)
    scan = Scan(rig, recipe, None if recipe.region else plate_of(rig), timestamp(), version("maskraster"))
    check_size(scan.shape)
    with sole_writer(path):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists already. Choose another name, resume it, or ask to overwrite it.")
        with open_devices(rig, region=recipe.region, plate=scan.plate, stage=stage, detector=detector) as devices:
            planner = Planner(rig, recipe, scan.shape, devices.stage_info, devices.detector_info)
            plan = planner.plan()
            positioner = Positioner(devices, recipe.region, threading.Event())
            if not positioner.origin_is_manual:
                positioner.check_limits(plan.positions)
            require_disk_space(path, plan.count)
            scan.instruments = {"stage": asdict(devices.stage_info), "detector": asdict(devices.detector_info)}
            scan.arrays = {"plan": plan.positions}
            if devices.simulator and devices.scene is not None:
                scan.arrays |= {"scene": devices.scene, "truth": devices.simulator.truth()}
            create_scan_file(path, scan)
            try:
                yield OpenScan(scan, devices, planner, plan.positions, plan.count)
            finally:
                if not scan.readings:
                    path.unlink(missing_ok=True)


@contextmanager
def open_existing(
    path: Path, readings: str | None, speed: float | str | None, stage: Stage | None, detector: Detector | None
) -> Iterator[OpenScan]:
    """`readings` extends the scan to that amount in all."""
    with sole_writer(path):
        scan = read_scan(path)
        positions, recipe = scan.arrays["plan"], _recipe_going_on(scan, readings, path)
        found = scan.instruments["detector"]["settings"]
        # With the same seed, a resumed simulation would repeat its noise.
        seed = scan.rig.simulation.seed + len(scan.readings) if scan.rig.simulation else None
        rig = with_simulation(scan.rig, speed=speed, seed=seed)
        rig = with_own_objects(changed(rig, detector=changed(rig.detector, **found)), stage, detector)
        scene = scan.arrays.get("scene")
        with open_devices(
            rig, region=recipe.region, plate=scan.plate, scene=scene, stage=stage, detector=detector
        ) as devices:
            require_same_detector(found, devices.detector_info)
            planner = Planner(rig, recipe, scan.shape, devices.stage_info, devices.detector_info)
            count = planner.plan().count if planner.adaptive else len(positions)
            if readings and not planner.adaptive:
                positions = planner.extended(positions, count_readings(str(recipe.readings), scan.shape, recipe.order))
                count = len(positions)
            require_disk_space(path, count - len(scan.usable_readings()), len(scan.arrays.get("delays_ps", ())))
            yield OpenScan(scan, devices, planner, positions, max(count, len(positions)))


def _recipe_going_on(scan: Scan, readings: str | None, path: Path) -> Recipe:
    recipe, planned = scan.recipe, len(scan.arrays["plan"])
    if scan.outcome == "finished":
        # Whatever goal ended it would end it again at once.
        recipe = changed(recipe, stop_at_psnr_db=None, stop_when_steady=False, stop_when_decoded=False)
        recipe = changed(recipe, readings=planned, duration_s=None) if recipe.duration_s else recipe
        if not readings and not np.setdiff1d(np.arange(planned), [r.step for r in scan.usable_readings()]).size:
            raise AlreadyCompleteError(f"{path} is complete. To extend it, ask for more readings.")
    if readings:
        recipe = changed(recipe, "The recipe", readings=readings, duration_s=None)
        if count_readings(str(recipe.readings), scan.shape, recipe.order) <= planned:
            raise UserError(f"{path} plans {planned} readings already. To extend it, give a larger total.")
    return recipe


def sole_writer(path: Path) -> AbstractContextManager[None]:
    return exclusive(str(path.resolve()), f"Another scan or program is writing {path}.")
