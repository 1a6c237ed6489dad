"""What Grbl 1.1, grblHAL and FluidNC say about their machine, and the travel that follows from it."""

import re
from collections.abc import Callable

from maskraster.config.geometry import Point
from maskraster.drivers.link import NUMBER
from maskraster.drivers.stage import StageInfo

_TRUTH = {"false": 0.0, "true": 1.0}


class Firmware:
    """A controller's build and settings.

    Parameters
    ----------
    ask
        Sends a `$` command and returns the lines of its reply.

    Raises
    ------
    KeyError
        Here and in the methods, with the name of what a reply lacks.
    """

    def __init__(self, ask: Callable[[str], list[str]]) -> None:
        self._ask = ask
        build = "".join(ask("$I"))
        self._settings = _values(ask("$$"))
        found = re.search(r"\[VER:([^:\]]+):.*\[OPT:([^,\]]*)", build)
        if not found:
            raise KeyError("version")
        version, self._options = found.groups()
        self._is_fluidnc, self._is_grblhal = "FluidNC" in version, "[FIRMWARE:grblHAL]" in build
        family = "grblHAL" if self._is_grblhal else "Grbl"
        self._identity = version.partition(" ")[2].strip() if self._is_fluidnc else f"{family} {version}"

    def mm_per_unit(self) -> float:
        """The length of the unit in which positions are reported."""
        in_inches = self._configured("report_inches") if self._is_fluidnc else self._settings["$13"]
        return 25.4 if in_inches else 1.0

    def describe(self, home_switches: bool) -> StageInfo:
        """The stage, for a rig that does or does not use its home switches."""
        settings = self._settings
        can_home = home_switches and bool(int(settings["$22"]) & 1)  # grblHAL keeps options in the other bits
        if can_home or settings["$20"]:  # soft limits hold even before homing
            x, y = (self._machine_space(axis, can_home) for axis in (0, 1))
        else:  # zero is wherever it was switched on
            x, y = ((-settings[travel], settings[travel]) for travel in ("$130", "$131"))
        return StageInfo(
            self._identity,
            Point(x[0], y[0]),
            Point(x[1], y[1]),
            speed_mm_s=min(settings["$110"], settings["$111"]) / 60,
            acceleration_mm_s2=min(settings["$120"], settings["$121"]),
            can_home=can_home,
            tolerance_mm=1 / min(settings["$100"], settings["$101"]),
            settings=settings,
        )

    def _machine_space(self, axis: int, homed: bool) -> tuple[float, float]:
        """What the soft limits allow. A homed stage also keeps clear of its home switch."""
        travel = self._settings[f"$13{axis}"]
        if self._is_fluidnc:
            if not self._settings["$22"]:
                return -travel, 0.0
            homing = f"axes/{'xy'[axis]}/homing"  # its file may give home any position
            home, homes_high = (self._configured(f"{homing}/{name}") for name in ("mpos_mm", "positive_direction"))
            return (home - travel, home) if homes_high else (home, home + travel)
        homes_low, pull_off = int(self._settings["$23"]) >> axis & 1, self._settings["$27"] * homed
        far_margin = pull_off * self._is_grblhal  # its soft limits may keep clear of both ends
        if "Z" in self._options:  # the homed position is called zero
            return (0.0, travel - far_margin) if homes_low else (far_margin - travel, 0.0)
        return (pull_off - travel, 0.0 - far_margin) if homes_low else (far_margin - travel, 0.0 - pull_off)

    def _configured(self, path: str) -> float:
        """An item of FluidNC's configuration file, which `$$` does not list."""
        name = f"$/{path}"
        self._settings |= _values(self._ask(name))
        return self._settings[name]


def _values(lines: list[str]) -> dict[str, float]:
    pairs = (re.fullmatch(rf"(\$[\w/]+)=({NUMBER}|true|false)", line, re.ASCII) for line in lines)
    return {pair[1]: float(_TRUTH.get(pair[2], pair[2])) for pair in pairs if pair}
