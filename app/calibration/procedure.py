"""What every calibration is made of: scans to take, and a proposal that changes nothing until it is saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from maskraster.app.common.access import checked_suffix, write_file
from maskraster.app.files.rigs import load_rig, plate_of, preset_names, rig_path, save_rig
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Picture
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe
from maskraster.config.rig import OWN_OBJECT, Rig
from maskraster.config.tds import SpectrometerSettings
from maskraster.drivers.catalogue import checked_settings
from maskraster.recon.arrays import Floats, Ints


@dataclass(frozen=True)
class Step:
    instruction: str
    """What the operator must put in the beam."""
    recipe: Recipe
    bench: dict[str, Any] = field(default_factory=dict)
    """The settings of `Simulation` that do the same on a simulated rig."""
    replan: Callable[[Ints], Ints] | None = None
    """From the recipe's positions to those visited."""


@dataclass(frozen=True)
class Series:
    """Points for a graph of what was measured, with the line that they should follow."""

    x_label: str
    y_label: str
    points: tuple[Floats, Floats]
    line: tuple[Floats, Floats]


@dataclass(frozen=True)
class Proposal:
    rig: Rig
    """As it would be saved."""
    facts: dict[str, str]
    notes: tuple[str, ...] = ()
    picture: Picture | None = None
    series: Series | None = None
    caption: str = ""
    """Of the picture and the series."""

    def __str__(self) -> str:
        width = max(map(len, self.facts))
        return "\n".join([*(f"{name:{width}}  {text}" for name, text in self.facts.items()), *self.notes])

    def save(self, path: str | Path, like: Path | None = None) -> None:
        """A new file takes the comments and layout of `like`."""
        path = Path(path)
        require_savable(self.rig, path)
        if like and not path.exists():
            write_file(path, like.read_bytes())
        save_rig(self.rig, path)


class Procedure(Protocol):
    def steps(self, rig: Rig) -> list[Step]:
        """It refuses a rig that the procedure does not suit."""

    def propose(self, rig: Rig, scans: Sequence[Scan]) -> Proposal:
        """From one scan for each step. It refuses scans that do not support a calibration."""


def is_preset(path: Path) -> bool:
    return path.resolve().parent == rig_path(preset_names()[0]).resolve().parent


def require_savable(rig: Rig, path: Path) -> None:
    checked_suffix(path, (".toml",), "Rigs are saved as")
    if is_preset(path):
        raise UserError(
            f"{path} lies among the presets, which are never changed. Save the rig in a folder of your own."
        )
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to save the rig in.")
    if rig.simulated and path.exists() and not load_rig(path).simulated:
        raise UserError(f"{path} is a real rig, and what a simulation finds is not true of it. Choose another file.")


def require_taken_on(rig: Rig, scan: Scan) -> None:
    if scan.rig.simulated != rig.simulated:
        kinds = ("real", "simulated")
        raise UserError(f"A {kinds[scan.rig.simulated]} scan cannot calibrate a {kinds[rig.simulated]} rig.")
    if scan.plate and (scan.plate != plate_of(rig) or scan.geometry.pitch_mm != rig.plate.pitch_mm):
        raise UserError("The scan was taken with another plate or pitch than the rig's. Scan again on this rig.")


def require_single_values(rig: Rig, procedure: str) -> None:
    settings = None if rig.detector.driver == OWN_OBJECT else checked_settings("detector", rig.detector)
    if isinstance(settings, SpectrometerSettings):
        raise UserError(
            f"{procedure} is for a detector that gives one value a reading. A time-domain scan is normalised by a "
            "scan of a mirror instead, given as its reference."
        )


def day_of(scan: Scan) -> str:
    return scan.started[:10]
