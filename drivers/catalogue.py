"""Drivers by name: the built-in ones and those that other packages add as entry points. Each loads when asked for."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

from maskraster.config.errors import UserError
from maskraster.config.model import validated
from maskraster.config.rig import Instrument

_BUILT_IN = {
    "stage": {
        "grbl": "grbl:Grbl",
        "esp": "esp:Esp",
        "zaber": "zaber:Zaber",
        "apt": "apt:Apt",
        "gcs": "gcs:Gcs",
    },
    "detector": {
        "sr830": "sr830:SR830",
        "sr860": "sr860:SR860",
        "34401a": "voltmeters:HP34401A",
        "3446x": "voltmeters:Truevolt",
        "keithley2000": "voltmeters:Keithley2000",
        "scpi": "scpi:Scpi",
        "teraflash": "teraflash:TeraFlash",
        "scancontrol": "scancontrol:ScanControl",
    },
}


def driver_names(role: str) -> list[str]:
    """The names of the drivers for a "stage" or a "detector", the built-in ones first."""
    return [*_BUILT_IN[role], *sorted(_added(role).keys() - _BUILT_IN[role].keys())]


def stage_driver(name: str) -> Any:
    """A class with a `Settings` model, which gives a `Stage` when called as `cls(settings, clock)`."""
    return driver_named("stage", name)


def detector_driver(name: str) -> Any:
    """A class with a `Settings` model, which gives a `Detector` when called as `cls(settings, clock)`."""
    return driver_named("detector", name)


def checked_settings(role: str, instrument: Instrument) -> Any:
    """The "stage" or "detector" table of a rig as its driver's model, or a `UserError` that says what is wrong."""
    return validated(driver_named(role, instrument.driver).Settings, instrument.settings, f"The rig's [{role}]")


def _added(role: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"maskraster.{role}s")}


def driver_named(role: str, name: str) -> Any:
    """The class of a "stage" or a "detector" driver, or a `UserError` that says why there is none."""
    if name in _BUILT_IN[role]:
        return EntryPoint(name, f"maskraster.drivers.{_BUILT_IN[role][name]}", role).load()
    entry = _added(role).get(name)
    if entry is None:
        raise UserError(f"There is no {role} driver named {name!r}. Choose one of {', '.join(driver_names(role))}.")
    try:
        return entry.load()
    except Exception as error:  # a lab's own code may fail in any way
        raise UserError(
            f"The {role} driver {name!r} ({entry.value}) does not load: {error}. Repair or reinstall its package."
        ) from error
