"""The cube of a time-domain scan at the sample, where the rig or the user gives a gap."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maskraster.app.datasets.dataset import Dataset
from maskraster.recon import Measurements
from maskraster.recon.reconstruction import Finding
from maskraster.recon.solvers.measured import is_complete_raster
from maskraster.recon.tds.cube import FieldCube
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.traces import MAX_CUBE_VALUES
from maskraster.recon.waves.cube import RefocusedCube, Spectra, one_for_each_pixel

_AS_MEASURED = Finding(
    "not-refocused",
    f"The traces are not refocused. That takes a raster scan of every pixel, with up to {MAX_CUBE_VALUES:,} values.",
)


class Refocusing(NamedTuple):
    gap_mm: float | None = None
    """None if the traces are as they were measured."""
    text: str = ""
    findings: tuple[Finding, ...] = ()


def at_the_sample(
    dataset: Dataset, cube_from: Callable[[Measurements], FieldCube], live: bool
) -> tuple[FieldCube, Refocusing]:
    """`cube_from` makes the cube of some traces. Raises `UserError` if there is a gap but no size of a pixel."""
    readings, given, delays_ps = dataset.measurements, dataset.waves.gap_mm, dataset.setup.delays_ps
    sensing = readings.sensing
    if given is None or min(sensing.shape) < 2:
        return cube_from(readings), Refocusing()
    steps_mm, at_plate = dataset.steps_mm, None
    if not sensing.is_spot:
        at_plate = cube_from(readings)
        traces = at_plate.traces(np.arange(sensing.pixels))
    elif is_complete_raster(sensing) and sensing.pixels * len(delays_ps) <= MAX_CUBE_VALUES:
        traces = np.asarray((readings := one_for_each_pixel(readings)).values)
    else:
        return cube_from(readings), Refocusing(findings=(_AS_MEASURED,))
    spectra = Spectra(traces.reshape(*sensing.shape, -1), delays_ps, steps_mm)
    gap_mm = given_mm = None if given == "auto" else given
    text = f"{gap_mm} mm"
    findings: tuple[Finding, ...] = ()
    if gap_mm is None or not live:
        # The search through a mask takes seconds, so a preview makes do with the sharpest traces.
        focus, depth_mm = spectra.focus(at_plate if isinstance(at_plate, MaskCube) and not live else None)
        gap_mm = focus.trusted_mm if gap_mm is None else gap_mm
        text, findings = focus.in_words(gap_mm), focus.findings(given_mm, depth_mm)
    traces = spectra.traces_at(gap_mm)
    cube = RefocusedCube(at_plate, traces) if at_plate else cube_from(replace(readings, values=traces))
    return cube, Refocusing(gap_mm, f"Refocused across {text}", findings)
