"""maskraster from Python. The names below load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import Any

_HOMES = {
    "scan": "scripting",
    "resume": "scripting",
    "plan": "scripting",
    "positions_for": "positions",
    "reconstruct": "imaging",
    "cube": "imaging",
    "calibrate": "calibration.scripting",
    "save_target": "calibration.target_drawing",
    "ScanJob": "acquisition.job",
    "Options": "acquisition.job",
    "load_rig": "files.rigs",
    "save_rig": "files.rigs",
    "dry_run_of": "files.rigs",
    "read_scan": "files.scanfile",
    "load_plate": "files.plates",
    "save_plate": "files.plates",
    "save_readings": "files.readings",
    "save_positions": "files.readings",
    "save_picture": "files.images",
    "save_report": "files.report",
    "save_cube": "files.dotthz",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
