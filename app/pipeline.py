"""From readings to the picture that console, command line and scripts all show."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.loading import load_dataset
from maskraster.app.files.rigs import load_rig
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Picture
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig
from maskraster.recon import pipeline
from maskraster.recon.diagnosis import corrected
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate
from maskraster.recon.solvers import check_method

if TYPE_CHECKING:
    from maskraster.app.tds.cube import Cube

Source = Dataset | Scan | Measurements | str | Path


def read_dataset(
    source: Source, plate: Plate | str | Path | None = None, rig: Rig | str | Path | None = None, correct: bool = False
) -> Dataset:
    """With `correct`, the readings as mended by the correction that their diagnosis offers."""
    rig = None if rig is None else load_rig(rig)
    if isinstance(source, str | Path):
        source = load_dataset(source, plate, rig)
    elif isinstance(source, Scan):
        source = Dataset.of_scan(source)
    elif isinstance(source, Measurements):
        source = Dataset("", source)
    dataset = replace(source, rig=rig or source.rig)
    if not correct:
        return dataset
    if dataset.has_traces:
        from maskraster.app.tds.cube import corrected_traces

        measurements = corrected_traces(dataset)
    else:
        measurements = corrected(dataset.measurements)
    return replace(dataset, measurements=measurements, corrections=("Readings mended as diagnosed",))


def reconstruct(
    source: Source,
    method: str = "auto",
    *,
    plate: Plate | str | Path | None = None,
    rig: Rig | str | Path | None = None,
    correct: bool = False,
) -> Picture:
    """The final image of a scan, or of readings from other software."""
    check_method(method)
    return picture_of(read_dataset(source, plate, rig, correct), method)


def cube(source: Source, method: str = "auto") -> "Cube":
    """The trace of every pixel of a time-domain scan."""
    from maskraster.app.tds.cube import cube_of

    check_method(method)
    return cube_of(read_dataset(source), method)


def picture_of(
    dataset: Dataset, method: str = "auto", live: bool = False, memory: pipeline.Memory | None = None
) -> Picture:
    """With `live`, a quick preview instead of the final image. The previews of one scan share a `memory`."""
    if dataset.has_traces:
        from maskraster.app.tds.cube import cube_of

        return cube_of(dataset, method, live).picture()
    return Picture.of(dataset, pipeline.reconstruct(dataset.measurements, method, live=live, memory=memory))


def uncertainty_of(picture: Picture) -> Picture:
    if picture.std is None or picture.reconstruction.std is None:
        raise UserError(f"The method {picture.reconstruction.method} gives no uncertainty here. Use auto or bayes.")
    raw = replace(picture.reconstruction, image=picture.reconstruction.std)
    return replace(picture, image=picture.std, std=None, label="Uncertainty (1 σ)", reconstruction=raw)


def probability_of(picture: Picture) -> Picture:
    if picture.probability is None or picture.reconstruction.probability is None:
        raise UserError(f"The method {picture.reconstruction.method} gives no probabilities. Use binary.")
    raw = replace(picture.reconstruction, image=picture.reconstruction.probability)
    return replace(
        picture, image=picture.probability, std=None, label="Probability of the high level", unit="", reconstruction=raw
    )
