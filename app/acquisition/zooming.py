"""What a zoom takes over from its survey: the sample, and the rig that gives its millimetres their meaning."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.surveys import FINER, find_survey, require_same_frame, survey_link
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe, Region
from maskraster.config.rig import Rig

_SCENE_SIDES = (16, 1024)


def with_survey(settings: dict[str, Any]) -> dict[str, Any]:
    """Typed settings whose `survey` may be a scan file. That then gives the sample's name and the usual step."""
    if not isinstance(path := settings.get("survey"), str | Path):
        return settings
    survey = read_scan(path, traces=False)
    link = survey_link(Path(path), survey)
    if not settings.get("region"):
        raise UserError("A zoom needs the region to scan, in the survey's millimetres, such as --region 10x8+20+30.")
    usual: dict[str, Any] = {"sample": survey.recipe.sample}
    usual |= {"step": link.region.step_mm / FINER} if isinstance(settings["region"], str) else {}
    return usual | {name: value for name, value in settings.items() if value is not None} | {"survey": link}


def zoomed_scene(path: Path, rig: Rig, recipe: Recipe) -> np.ndarray | None:
    """Check that a zoom has a place on its survey. On a simulated rig, return the part of the scene that it covers."""
    if not (recipe.survey and recipe.region):
        return None
    (first, last), (start, end) = recipe.survey.region.corners, recipe.region.corners
    if np.greater(start, last).any() or np.less(end, first).any():
        reach = "x from {0:g} to {2:g} mm and y from {1:g} to {3:g} mm".format(*first, *last)
        raise UserError(f"The zoom lies outside its survey, which covers {reach}. Correct where its region begins.")
    survey = read_scan(find_survey(recipe.survey, path), traces=False)
    require_same_frame(survey, rig)
    scene = survey.arrays.get("scene")
    return None if scene is None else _part_of(scene, recipe.survey.region, recipe.region)


def _part_of(scene: np.ndarray, whole: Region, part: Region) -> np.ndarray:
    """A scene fills its region, to the outer edges of the pixels."""
    per_mm = np.divide(scene.shape, whole.shape) / whole.step_mm
    starts = np.subtract((part.y_mm, part.x_mm), (whole.y_mm, whole.x_mm)) + (whole.step_mm - part.step_mm) / 2
    lengths = np.multiply(part.shape, part.step_mm) * per_mm
    sides = np.clip(np.ceil(2 * lengths), *_SCENE_SIDES).astype(int)
    scales = lengths / sides
    return ndimage.affine_transform(scene, scales, starts * per_mm + scales / 2 - 0.5, sides, order=1, mode="nearest")
