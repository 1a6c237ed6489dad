"""A zoom is a finer raster scan of a part of an earlier one, its survey. The zoom's recipe names the survey."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app.common.file_names import BIN
from maskraster.app.common.pixel_grid import XY
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_header
from maskraster.config.errors import UserError
from maskraster.config.geometry import HandOrigin
from maskraster.config.model import validated
from maskraster.config.recipe import Region, Survey
from maskraster.config.rig import Rig

FINER = 4
"""A zoom's usual step is this many times smaller than its survey's."""
_SAME_PLACE = 0.5 / FINER
"""Of a survey's step: a zoom's usual pixel is then still in its place."""


def survey_link(path: Path, scan: Scan) -> Survey:
    if not scan.recipe.region:
        raise UserError(f"{path.name} was scanned through a mask. Only a raster scan can be zoomed into.")
    return Survey(path=str(path.absolute()), started=scan.started, region=scan.recipe.region, origin=origin_of(scan))


def require_same_frame(scan: Scan, rig: Rig) -> None:
    """Raises `UserError` unless the places on this raster's image hold on the rig."""
    if scan.rig.simulated != rig.simulated or scan.rig.stage.driver != rig.stage.driver:
        raise UserError(f"That scan is from {scan.rig.name}{' (simulated)' * scan.rig.simulated}. Choose that rig.")
    if scan.rig.geometry != rig.geometry:
        raise UserError("The rig's origin or axes have changed since this scan, so its places no longer hold.")


def origin_of(scan: Scan) -> HandOrigin | None:
    """Its origin, if that was set by hand."""
    return validated(HandOrigin, stored, "The scan's origin") if (stored := scan.conditions.get("origin")) else None


def require_same_origin(then: HandOrigin | None, now: HandOrigin | None, step_mm: float) -> None:
    """Raises `UserError` if the origin of a raster with this step has been set elsewhere by hand since.

    Positions from two counts do not compare. There the operator's word holds, that the stage is on its mark again.
    """
    if then and now and then.count == now.count and math.dist(then.at_mm, now.at_mm) > _SAME_PLACE * step_mm:
        raise UserError(
            "The origin has been set elsewhere since that scan, so its places no longer hold. "
            "It was at X {:.3f} mm, Y {:.3f} mm on the stage. Set it there again.".format(*then.at_mm)
        )


def middle_of(survey: Region) -> Region:
    """The zoom that has as many pixels as its survey."""
    middle, half = np.mean(survey.corners, axis=0), np.ptp(survey.corners, axis=0) / FINER / 2
    return region_in(survey, tuple(middle - half), tuple(middle + half), survey.step_mm / FINER)


def region_in(survey: Region, one: XY, other: XY, step_mm: float) -> Region:
    """The box with these opposite corners, in whole steps and cut to the survey, so the stage goes nowhere new."""
    first, last = np.array(survey.corners)
    steps = (np.sort([one, other], axis=0) - first) / step_mm
    most = np.floor((last - first) / step_mm + 1e-6)
    start = np.clip(np.round(steps[0]), 0, np.maximum(most - 1, 0))
    lengths = np.clip(np.round(steps[1]) - start, 1, most - start)
    # A survey that is one line has no width to divide.
    (x, y), (width, height) = (first + start * step_mm).round(6), (np.maximum(lengths, 0.5) * step_mm).round(6)
    return Region(x_mm=x, y_mm=y, width_mm=width, height_mm=height, step_mm=step_mm)


def find_survey(link: Survey, beside: Path) -> Path:
    """Its file: by the zoom at `beside` or where it was, under any name. Raises `UserError` if it is not there."""
    was = Path(link.path)
    # The path may have been written on another system.
    name = link.path.replace("\\", "/").rpartition("/")[2]
    folders = dict.fromkeys(place for folder in (beside.parent, was.parent) for place in (folder, folder / BIN))
    for candidates in ([beside.parent / name, was], *(sorted(folder.glob("*.scan")) for folder in folders)):
        for path, header in _headers(candidates):
            if _is_linked(link, header.get("started"), header["recipe"].get("region")):
                return path
    raise UserError(f"The survey {name} was not found. Put it in the same folder as {beside.name}.")


def find_zooms(path: Path, survey: Scan) -> list[Path]:
    """Those in the survey's folder, by name."""
    if not survey.recipe.region:
        return []
    own, links = survey_link(path, survey), _headers(sorted(path.parent.glob("*.scan")))
    zooms = ((other, header["recipe"].get("survey") or {}) for other, header in links)
    return [other for other, link in zooms if _is_linked(own, link.get("started"), link.get("region"))]


def _is_linked(link: Survey, started: str | None, region: dict[str, float] | None) -> bool:
    return (started, region) == (link.started, link.region.model_dump())


def _headers(paths: list[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in paths:
        with suppress(UserError):
            if "recipe" in (header := read_header(path)):
                yield path, header
