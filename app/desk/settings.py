"""What the console remembers from one day to the next."""

import os
from pathlib import Path
from typing import Literal

from platformdirs import user_documents_path
from pydantic import ConfigDict, PositiveFloat

from maskraster.app.common.home import home_folder
from maskraster.app.files.rigs import dry_run_of, with_simulation
from maskraster.config.model import Model
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.detector import DetectorInfo
from maskraster.drivers.stage import StageInfo


class Setup(Model):
    """Which rig a scan runs on, and whether for real."""

    rig: str = "simulated"
    """A preset's name or a file."""
    dry_run: bool = False
    scene: str | None = None
    speed: PositiveFloat | Literal["max"] | None = None
    """Left out, scene and speed are the rig's own."""

    def applied_to(self, rig: Rig) -> Rig:
        if not self.dry_run and not rig.simulated:
            return rig
        return with_simulation(dry_run_of(rig), scene=self.scene, speed=self.speed)


def reality(rig: Rig, saved: Rig) -> str:
    """Of a rig at work, given the one that is saved."""
    if not rig.simulated:
        return "Real rig"
    return "Dry run" if rig.name == saved.name and not saved.simulated else "Simulated"


class Settings(Model):
    # A stage may report endless travel.
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants")

    setup: Setup = Setup()
    recipe: Recipe = Recipe()
    folder: str | None = None
    theme: Literal["system", "light", "dark"] = "system"
    colour_map: str = "inferno"
    notify: str = ""
    """A shell command to run when a scan ends or waits on a fault."""
    traffic_log: bool = False
    layout: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    """Whatever the window wants back."""
    unfinished: str | None = None
    """The scan that was running when the console last ended."""
    seen: dict[str, tuple[StageInfo, DetectorInfo]] = {}  # noqa: RUF012
    """How real instruments last described themselves, so that a time estimate need not connect to them."""

    @property
    def scan_folder(self) -> Path:
        if self.folder:
            return Path(self.folder)
        return home_folder() / "scans" if os.environ.get("MASKRASTER_HOME") else user_documents_path() / "maskraster"
