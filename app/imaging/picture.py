"""A reconstruction as the operator sees it: the right way up, calibrated where it can be, with axes and a unit."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from maskraster.app.common.colour_scale import finite_median, value_range
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging import stored_levels
from maskraster.app.imaging.calibration_status import orientation_remark
from maskraster.config.calibration import Levels
from maskraster.config.geometry import Geometry
from maskraster.config.rig import Rig, valid_alignment
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.levels import Rescaling, TwoPointRescaling
from maskraster.recon.reconstruction import Reconstruction

_LEAST_SPAN = 4
"""Of the colour scale, in rms errors."""
_CAPTIONS = {"kelvin": ("Brightness temperature", "K"), "reflectance": ("Reflectance", "")}


@dataclass(frozen=True)
class Picture:
    image: Floats
    """First index down."""
    std: Floats | None
    probability: Floats | None
    label: str
    """What the values are, for a colour bar."""
    unit: str
    pixel_mm: float | None
    """None where the readings came without a rig."""
    plane: Literal["mask", "sample"]
    corner_mm: tuple[float, float]
    """(x, y) of the top-left pixel's outer corner."""
    reconstruction: Reconstruction
    dataset: Dataset
    _: KW_ONLY
    corrections: tuple[str, ...] = ()
    """What the rig's geometry and calibration did to the scan and its image."""
    withheld: str | None = None
    """Why the rig's kelvin or reflectance calibration was not applied."""
    rescaling: Rescaling = Rescaling()  # noqa: RUF009 - frozen
    turned: bool = False

    @classmethod
    def of(cls, dataset: Dataset, reconstruction: Reconstruction) -> "Picture":
        rig, scan = dataset.rig, dataset.scan
        geometry = rig.geometry if rig else Geometry()
        region = scan.recipe.region if scan else None
        turned = geometry.inverted and not region
        levels, withheld = _levels_for(dataset)
        rescaling = stored_levels.rescaling_of(levels) if levels else Rescaling(geometry.polarity)
        image, std, probability = reconstruction.image, reconstruction.std, reconstruction.probability
        if probability is not None and rescaling.reverses:
            probability = 1 - probability
        if region:
            pixel_mm: float | None = region.step_mm
            corner_mm = (region.x_mm - region.step_mm / 2, region.y_mm - region.step_mm / 2)
        else:
            pixel_mm = rig.plate.pitch_mm * (geometry.magnification or 1) if rig else None
            corner_mm = (0.0, 0.0)
        label, unit = _CAPTIONS[levels.quantity] if levels else ("Relative signal", dataset.unit)
        return cls(
            _turn(rescaling.values(image), turned),
            None if std is None else _turn(rescaling.std(image, std), turned),
            None if probability is None else _turn(probability, turned),
            label,
            unit,
            pixel_mm,
            "sample" if region or geometry.magnification else "mask",
            corner_mm,
            reconstruction,
            dataset,
            corrections=(*(_of_the_stage(scan.rig) if scan else ()), *_of_the_image(rescaling, levels, turned)),
            withheld=withheld,
            rescaling=rescaling,
            turned=turned,
        )

    @property
    def error_rms(self) -> float:
        """The estimated error of a typical pixel, in the picture's unit."""
        return float(np.median(self.rescaling.std(self.reconstruction.image, self.reconstruction.error_rms)))

    @property
    def error_budget(self) -> dict[str, float]:
        """The rms error from each of `ERROR_TERMS`, in the picture's unit. A calibration's own counts as placement."""
        result = self.reconstruction
        calibration = min(finite_median(self.rescaling.std(result.image, 0.0) + 0 * result.image), self.error_rms)
        variances = {name: share * (self.error_rms**2 - calibration**2) for name, share in result.error_shares.items()}
        return {name: (each + calibration**2 * (name == "placement")) ** 0.5 for name, each in variances.items()}

    @property
    def levels(self) -> tuple[float, float]:
        """The values at the ends of the colour scale. Contrast well below the error is not stretched to fill it."""
        low, high = value_range(self.image)
        spare = max(_LEAST_SPAN * self.error_rms - (high - low), 0) / 2
        return low - spare, high + spare

    @property
    def unverified(self) -> str | None:
        """Says so if the readings are from a real rig whose orientation no alignment has verified."""
        dataset = self.dataset
        rig = dataset.scan.rig if dataset.scan else dataset.rig
        return orientation_remark(rig) if rig and not dataset.simulated else None

    def as_shown(self, image: Floats) -> Floats:
        """Another image in the units of the readings, such as the simulator's truth, treated as this one was."""
        return _turn(self.rescaling.values(image), self.turned)


def _turn(image: Floats, turned: bool) -> Floats:
    return image[::-1, ::-1] if turned else image


def _levels_for(dataset: Dataset) -> tuple[Levels | None, str | None]:
    levels = dataset.rig.calibration.levels if dataset.rig else None
    if levels and (reason := stored_levels.misfit(levels, dataset)):
        return None, f"The {levels.quantity} calibration of {levels.date} was not applied: {reason}."
    return levels, None


def _of_the_stage(rig: Rig) -> Iterator[str]:
    geometry = rig.geometry
    if record := valid_alignment(rig):
        yield f"Aligned to the target on {record.date}, within {record.accuracy_cells:.2f} cell"
    if geometry.scale != (1, 1):
        yield "Stage travel scaled by {:g} and {:g}".format(*geometry.scale)
    if any(geometry.skew):
        yield "Stage axes skewed by {:g} and {:g}".format(*geometry.skew)
    if any(geometry.backlash_mm):
        yield "Backlash of {:g} and {:g} mm taken up".format(*geometry.backlash_mm)


def _of_the_image(rescaling: Rescaling, levels: Levels | None, turned: bool) -> Iterator[str]:
    if turned:
        yield "Turned by 180° for the lens"
    if not levels:
        if rescaling.reverses:
            yield "Sign reversed for the rig's polarity"
        return
    if levels.quantity == "kelvin":
        yield f"Kelvin from loads of {levels.low:g} K and {levels.high:g} K, measured on {levels.date}"
    else:
        yield f"Reflectance from a blank and a mirror of {levels.high:g}, measured on {levels.date}"
    assert isinstance(rescaling, TwoPointRescaling)
    if dark := np.count_nonzero(~rescaling.lit):
        yield f"{dark} pixels where the beam is too dim fade to {levels.low:g}, and their uncertainty says so"
