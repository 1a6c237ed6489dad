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
from maskraster.app.acquisition.devices import Devices, require_same_detector, rewired, with_own_objects
from maskraster.app.acquisition.overnight import require_disk_space
from maskraster.app.acquisition.planning import Planner
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.acquisition.positions import count_readings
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
) -> Iterator[OpenScan]:
    solver_named(recipe.method)
    if path.suffix.lower() != ".scan":
        raise UserError(f"A scan's name ends in .scan, and {path.name} does not. Images are made from it afterwards.")
    rig = with_own_objects(rig, stage, detector)
    scan = Scan(rig, recipe, geometry_of(rig, recipe.region).plate, timestamp(), version("maskraster"))
    check_size(scan.shape)
    with sole_writer(path):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists already. Resume it, rename it, or give --overwrite (overwrite=True).")
        with open_devices(rig, scan.geometry, connection=connection, stage=stage, detector=detector) as devices:
            planner = chosen(Planner(rig, recipe, scan.geometry, devices.stage_info, devices.detector_as_found))
            plan, scan.recipe = planner.plan(), planner.recipe
            if not devices.origin_is_manual:
                Positioner(devices, threading.Event()).check_limits(plan.positions)
            require_disk_space(path, plan.count)
            devices.set_filter(planner.detector.time_constant_s, planner.detector.poles)
            detector_info = replace(devices.detector_info, free_filters=())
            scan.instruments = {"stage": asdict(devices.stage_info), "detector": asdict(detector_info)}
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
) -> Iterator[OpenScan]:
    """`readings` is the amount to reach in all. The rig `ports` gives the present addresses and travel limits."""
    with sole_writer(path):
        scan = read_scan(path)
        recipe, total = _going_on(scan, readings, path)
        positions = scan.arrays["plan"][:total]
        found = (described := scan.instruments["detector"])["settings"]
        # A filter that the scan chose is borrowed again, so that it is put back again.
        borrowed = CHOSEN_BY_SCANS if scan.rig.detector.settings.get("time_constant_s") is None else ()
        restored = {name: value for name, value in found.items() if name not in borrowed}
        # With the same seed, a resumed simulation would repeat its noise.
        seed = scan.rig.simulation.seed + len(scan.readings) if scan.rig.simulation else None
        rig = with_simulation(rewired(scan.rig, ports) if ports else scan.rig, speed=speed, seed=seed)
        rig = with_own_objects(changed(rig, detector=changed(rig.detector, **restored)), stage, detector)
        scene = scan.arrays.get("scene")
        with open_devices(
            rig, scan.geometry, connection=connection, scene=scene, stage=stage, detector=detector
        ) as devices:
            devices.set_filter(described["time_constant_s"], described["poles"])
            require_same_detector(found, devices.detector_info)
            planner = Planner(rig, recipe, scan.geometry, devices.stage_info, devices.detector_info)
            if total > len(positions) and not planner.adaptive:
                positions = planner.extended(positions, total)
            count = max(planner.plan().count if planner.adaptive else 0, len(positions))
            require_disk_space(path, count - len(scan.usable_readings()), len(scan.arrays.get("delays_ps", ())))
            yield OpenScan(scan, devices, planner, positions, count)


def _going_on(scan: Scan, readings: str | None, path: Path) -> tuple[Recipe, int]:
    """The recipe from here on, and how long its plan is to be."""
    recipe, total = scan.recipe, len(scan.arrays["plan"])
    if readings:
        recipe = changed(recipe, "The recipe", readings=readings, duration_s=None)
        # Sweeps were rounded to whole lines, so the same amount again would differ from their plan.
        if recipe != scan.recipe or recipe.motion != "continuous":
            total = count_readings(str(recipe.readings), scan.shape, recipe.order)
        reached = 1 + max((reading.step for reading in scan.readings if reading.step is not None), default=-1)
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
