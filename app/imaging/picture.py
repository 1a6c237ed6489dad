"""A reconstruction as the operator sees it: the right way up, calibrated where it can be, with axes and a unit."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

import numpy as np

from maskraster.app.common.colour_scale import finite_median, value_range
from maskraster.app.common.notebook import ShownInline
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan_geometry import ScanGeometry
from maskraster.app.imaging import stored_levels
from maskraster.app.imaging.calibration_status import orientation_remark
from maskraster.config.calibration import Levels
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig, valid_alignment
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.levels import Rescaling, TwoPointRescaling
from maskraster.recon.reconstruction import Reconstruction

_LEAST_SPAN = 4
"""Of the colour scale, in rms errors."""
_CAPTIONS = {"kelvin": ("Brightness temperature", "K"), "reflectance": ("Reflectance", "")}


@dataclass(frozen=True, repr=False)
class Picture(ShownInline):
    """An image as the operator sees it. `reconstruction` has the same in the units of the readings."""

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

    @classmethod
    def of(cls, dataset: Dataset, reconstruction: Reconstruction) -> "Picture":
        """The picture of a dataset's reconstruction."""
        rig, scan, geometry = dataset.rig, dataset.scan, dataset.geometry
        upright = geometry.upright if geometry else np.asarray
        levels, withheld = _levels_for(dataset)
        rescaling = stored_levels.rescaling_of(levels) if levels else Rescaling(rig.geometry.polarity if rig else 1)
        image, std, probability = reconstruction.image, reconstruction.std, reconstruction.probability
        if probability is not None and rescaling.reverses:
            probability = 1 - probability
        label, unit = _CAPTIONS[levels.quantity] if levels else ("Relative signal", dataset.unit)
        return cls(
            upright(rescaling.values(image)),
            None if std is None else upright(rescaling.std(image, std)),
            None if probability is None else upright(probability),
            label,
            unit,
            geometry.pixel_mm if geometry else None,
            geometry.plane if geometry else "mask",
            geometry.corner_mm if geometry else (0.0, 0.0),
            reconstruction,
            dataset,
            corrections=(*(_of_the_stage(scan.rig) if scan else ()), *_of_the_image(rescaling, levels, geometry)),
            withheld=withheld,
            rescaling=rescaling,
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
        spare = 0 if self.std is None else max(_LEAST_SPAN * self.error_rms - (high - low), 0) / 2
        return low - spare, high + spare

    @property
    def unverified(self) -> str | None:
        """Says so if the readings are from a real rig whose orientation no alignment has verified."""
        dataset = self.dataset
        rig = dataset.scan.rig if dataset.scan else dataset.rig
        return orientation_remark(rig) if rig and not dataset.simulated else None

    def as_shown(self, image: Floats) -> Floats:
        """Another image in the units of the readings, such as the simulator's truth, treated as this one was."""
        geometry, image = self.dataset.geometry, self.rescaling.values(image)
        return geometry.upright(image) if geometry else image

    def uncertainty_map(self) -> "Picture":
        """Each pixel's standard deviation in the image's place. Raises `UserError` if the method gives none."""
        return self._map(self.std, self.reconstruction.std, "Uncertainty (1 σ)", self.unit, "uncertainty. Use auto")

    def probability_map(self) -> "Picture":
        """Each pixel's chance of the brighter level. Raises `UserError` unless the method has two levels."""
        label = "Probability of the brighter level"
        return self._map(self.probability, self.reconstruction.probability, label, "", "probabilities. Use binary")

    def _map(self, shown: Floats | None, raw: Floats | None, label: str, unit: str, lack: str) -> "Picture":
        if shown is None or raw is None:
            raise UserError(f"The method {self.reconstruction.method} gives no {lack}.")
        result = replace(self.reconstruction, image=raw)
        return replace(self, image=shown, std=None, probability=None, label=label, unit=unit, reconstruction=result)

    def __repr__(self) -> str:
        return f"<Picture of {self.dataset.name or 'an unnamed sample'!r}: {self.label}, {self.reconstruction!r}>"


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


def _of_the_image(rescaling: Rescaling, levels: Levels | None, geometry: ScanGeometry | None) -> Iterator[str]:
    if geometry and geometry.turned:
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
