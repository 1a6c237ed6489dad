"""A reconstruction as the operator sees it: the right way up, with axes and a unit."""

from dataclasses import dataclass
from typing import Literal

from maskraster.app.dataset import Dataset
from maskraster.config.geometry import Geometry
from maskraster.recon.arrays import Floats
from maskraster.recon.reconstruction import Reconstruction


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

    @classmethod
    def of(cls, dataset: Dataset, reconstruction: Reconstruction) -> "Picture":
        rig, scan = dataset.rig, dataset.scan
        geometry = rig.geometry if rig else Geometry()
        region = scan.recipe.region if scan else None
        turn = -1 if geometry.inverted and not region else 1
        image = geometry.polarity * reconstruction.image[::turn, ::turn]
        std, probability = (
            None if part is None else part[::turn, ::turn] for part in (reconstruction.std, reconstruction.probability)
        )
        if probability is not None and geometry.polarity < 0:
            probability = 1 - probability
        if region:
            pixel_mm: float | None = region.step_mm
            corner_mm = (region.x_mm - region.step_mm / 2, region.y_mm - region.step_mm / 2)
        else:
            pixel_mm = rig.plate.pitch_mm * (geometry.magnification or 1) if rig else None
            corner_mm = (0.0, 0.0)
        plane: Literal["mask", "sample"] = "sample" if region or geometry.magnification else "mask"
        return cls(
            image,
            std,
            probability,
            "Relative signal",
            dataset.unit,
            pixel_mm,
            plane,
            corner_mm,
            reconstruction,
            dataset,
        )
