"""The two settings of a detector that calibration adjusts: its range, and how long it averages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maskraster.app.files.scan import Scan
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.rig import OWN_OBJECT
from maskraster.drivers.catalogue import checked_settings, detector_driver
from maskraster.drivers.lockin import ladder

_RANGES = {"sensitivity_v": ladder((1, 2, 5), 1e-9, 1), "range_v": ladder((1,), 0.1, 1000)}
_AVERAGING = {"time_constant_s": ladder((1, 3), 1e-6, 3e4), "samples": [int(n) for n in ladder((1, 2, 5), 1, 1000)]}
_WIDENING = 5


@dataclass(frozen=True)
class DetectorSetting:
    name: str
    value: float
    """During the scan."""
    steps: Sequence[float]
    """Those that the driver accepts, rising."""

    def step_for(self, least: float) -> float:
        """The first step that reaches `least`, or else the last."""
        return next((step for step in self.steps if step >= least), self.steps[-1])


def range_setting(scan: Scan) -> DetectorSetting | None:
    return _setting_of(scan, _RANGES)


def averaging_setting(scan: Scan) -> DetectorSetting | None:
    return _setting_of(scan, _AVERAGING)


def wider_range(scan: Scan) -> dict[str, float] | None:
    setting = range_setting(scan)
    if not setting or setting.value >= setting.steps[-1]:
        return None
    return {setting.name: setting.step_for(_WIDENING * setting.value)}


def _setting_of(scan: Scan, known: Mapping[str, Sequence[float]]) -> DetectorSetting | None:
    detector = scan.rig.detector
    if detector.driver == OWN_OBJECT:
        return None
    settings = dict(checked_settings("detector", detector)) | scan.instruments["detector"]["settings"]
    for name, steps in known.items():
        if name in detector_driver(detector.driver).Settings.model_fields and isinstance(settings[name], int | float):
            accepted = [step for step in steps if _accepts(scan, name, step)]
            return DetectorSetting(name, settings[name], accepted or [settings[name]])
    return None


def _accepts(scan: Scan, name: str, value: float) -> bool:
    try:
        checked_settings("detector", changed(scan.rig.detector, **{name: value}))
    except UserError:
        return False
    return True
