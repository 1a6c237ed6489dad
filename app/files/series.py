"""A series on disk: a folder with the rig and the recipe in series.json, and a scan file for each of its scans.

How far it has come is read from the scans themselves, so a crash leaves nothing out of step.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from maskraster.app.common.access import write_file
from maskraster.app.files.scanfile import read_header
from maskraster.config.errors import UserError
from maskraster.config.model import validated
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.config.series import Series

SERIES_SUFFIX = ".series"
INDEX = "series.json"
_FORMAT = 1


def is_series(path: str | Path) -> bool:
    return Path(path).suffix.lower() == SERIES_SUFFIX


@dataclass(frozen=True)
class SeriesFolder:
    path: Path
    rig: Rig
    recipe: Recipe
    created: str
    """ISO 8601, with the time zone."""

    @classmethod
    def read(cls, path: str | Path) -> SeriesFolder:
        """Raises `UserError` if it is no series, is damaged or comes from a newer release."""
        path = Path(path)
        try:
            index = json.loads((path / INDEX).read_bytes())
            if index["format"] > _FORMAT:
                raise UserError(f"{path} comes from a newer maskraster. Update this one.")
            rig = validated(Rig, index["rig"], f"The rig in {path.name}")
            recipe = validated(Recipe, index["recipe"], f"The recipe in {path.name}")
            if not recipe.series:
                raise KeyError("series")
            return cls(path, rig, recipe, str(index["created"]))
        except OSError as error:
            raise UserError(
                f"Cannot read the series {path}: {error.strerror}. A series is a folder with {INDEX}."
            ) from None
        except ValueError, KeyError, TypeError:
            raise UserError(f"{path / INDEX} is damaged. The scans beside it still open one by one.") from None

    def write(self) -> None:
        """The folder is made if need be."""
        try:
            self.path.mkdir(exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot make the folder {self.path}: {error.strerror}.") from None
        models = {"rig": self.rig.model_dump(mode="json"), "recipe": self.recipe.model_dump(mode="json")}
        write_file(
            self.path / INDEX, json.dumps({"format": _FORMAT, "created": self.created} | models, indent=1).encode()
        )

    @property
    def series(self) -> Series:
        assert self.recipe.series
        return self.recipe.series

    def scan_path(self, number: int) -> Path:
        return self.path / f"{number:04}.scan"

    def numbers(self) -> list[int]:
        """Of the scans that have begun."""
        names = {path.name for path in self.path.glob("*.scan")}
        return [number for number in range(1, self.series.count + 1) if self.scan_path(number).name in names]

    def is_finished(self, number: int) -> bool:
        return (path := self.scan_path(number)).exists() and read_header(path).get("outcome") == "finished"

    def finished(self) -> list[int]:
        return list(filter(self.is_finished, self.numbers()))
