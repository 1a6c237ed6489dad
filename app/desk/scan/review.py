"""A scan that is not running, or another program's readings: replayed, corrected, solved by any method."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from maskraster.app.datasets.options import AmbiguityError, FileOptions
from maskraster.app.desk.notices import explain
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.files.rigs import plate_of
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.config.errors import UserError
from maskraster.config.recipe import count_of
from maskraster.config.rig import Rig
from maskraster.config.waves import WaveSetup
from maskraster.recon.limits import READINGS_TO_PREVIEW, most_readings

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob
    from maskraster.app.acquisition.live import Progress
    from maskraster.app.datasets.dataset import Dataset
    from maskraster.app.imaging.picture import Picture

_CURVE_POINTS = 10
_Solve = tuple[str, bool, WaveSetup | None]
"""A method, whether the readings are corrected, and the waves."""


class Review:
    """Any thread may set `method`, `count`, `corrected` and `waves`. `frame` and `trace_further` are slow."""

    def __init__(self, path: Path, scan: Scan | None, dataset: Dataset | None) -> None:
        self.path, self.scan, self._dataset = path, scan, dataset
        self.total = len(dataset.measurements) if dataset else 0
        self.count = self.total
        self.method = scan.recipe.method if scan else "auto"
        self.corrected = False
        self.job: ScanJob | None = None
        """Set for the scan that has just been taken."""
        self.waves: WaveSetup | None = None
        """In the place of the scan's own."""
        self.options = FileOptions()
        self.assumed = dataset.assumed if dataset else ()
        self._finals: dict[_Solve, Picture] = {}
        self._curves: dict[tuple[str, bool], dict[int, Progress | None]] = {}
        self._repaired: Dataset | None = None
        self._previewed: set[_Solve] = set()
        self._latest: tuple[object, Frame] | None = None

    @classmethod
    def of_file(cls, path: Path, rig: Rig, options: FileOptions) -> Review:
        """Readings through a plate are taken to be from the rig's. Raises `AmbiguityError` for a choice left open."""
        from maskraster.app.datasets.loading import load_dataset
        from maskraster.app.datasets.positioned import NeedsPlateError

        if path.suffix.lower() == ".scan":
            return cls.of_scan(path, read_scan(path))
        try:
            review = cls(path, None, load_dataset(path, None, rig if options.mode == "mask" else None, options))
        except NeedsPlateError as unanswered:
            try:
                dataset = load_dataset(path, plate_of(rig), None, options)
                if np.iscomplexobj(dataset.measurements.values):
                    dataset = replace(dataset.with_pitch(rig.plate.pitch_mm), given_waves=rig.waves)
                review = cls(path, None, dataset)
            except UserError as error:
                choice = unanswered.choice
                misfit = str(error).removeprefix(f"{path}: ")
                raise AmbiguityError(
                    replace(choice, question=f"{choice.question} With the rig's plate: {misfit}")
                ) from None
        review.options = options
        return review

    @classmethod
    def of_scan(cls, path: Path, scan: Scan) -> Review:
        from maskraster.app.datasets.dataset import Dataset

        return cls(path, scan, Dataset.of_scan(scan, path.stem) if scan.usable_readings() else None)

    @classmethod
    def of_job(cls, job: ScanJob, scan: Scan) -> Review:
        """It starts with the job's own last picture and curve."""
        review = cls.of_scan(job.path, scan)
        review.job = job
        if (live := job.live) and live.picture and not live.failure:
            review.method = live.method or review.method
            review.waves = live.waves
            review._finals[review.method, False, live.picture.dataset.given_waves] = live.picture
            review._curves[review.method, False] = {point.readings: point for point in live.history}
        return review

    @property
    def stamp(self) -> tuple[object, ...]:
        """It changes whenever `frame` would."""
        return self.method, self.corrected, self.waves, self.count, len(self._curve), len(self._previewed)

    @property
    def unfinished(self) -> bool:
        return self.scan is not None and self.scan.outcome != "finished"

    def extensions(self) -> dict[str | None, str]:
        """Totals that the scan can be extended to, each with its caption. None is the rest of its own plan."""
        if not self.scan:
            return {}
        planned, (rows, cols) = len(self.scan.arrays["plan"]), self.scan.shape
        passes = planned // (rows * cols)
        amounts = {f"{share}%": f"To {share} %" for share in (10, 20, 30, 40, 50, 70, 100)}
        amounts |= {
            f"{count}x": f"To {count} full passes" for count in (passes + 1, passes + 2, 2 * passes + 2) if count > 1
        }
        rest: dict[str | None, str] = {None: f"To the {planned} planned"} if self.total < planned else {}
        most = most_readings(self.scan.shape)
        longer = [amount for amount in amounts if planned < count_of(amount, rows * cols) <= most]
        return rest | {amount: amounts[amount] for amount in longer}

    def frame(self) -> Frame:
        """A quick image comes first, where the final one has yet to be made."""
        wanted = method, corrected, waves, count, final = self._wanted()
        if not self._latest or self._latest[0] != wanted:
            picture, failure = None, None if count else "The scan holds no usable readings."
            try:
                if count:
                    picture = self._picture(method, corrected, waves, count, final)
                    # Only the final solve looks for the cause, so a preview would name the wrong one.
                    if count == self.total and not final:
                        picture = replace(picture, reconstruction=replace(picture.reconstruction, findings=()))
            except Exception as error:
                failure = explain(error)
            self._latest = wanted, Frame.of(self._scan_up_to(count), picture, failure, ())
        if count == self.total and not final:
            self._previewed.add((method, corrected, waves))
        curve = dict(self._curves.get((method, corrected), {}))
        return replace(self._latest[1], history=[point for _, point in sorted(curve.items()) if point])

    @property
    def working(self) -> bool:
        """Whether an image has been asked for and not made yet."""
        return not self._latest or self._latest[0] != self._wanted()

    def final_picture(self) -> Picture:
        return self._picture(self.method, self.corrected, self.waves, self.total, final=True)

    @property
    def untraced(self) -> list[int]:
        """The counts at which the convergence curve still lacks a point."""
        counts = np.linspace(0, self.total, _CURVE_POINTS + 1)[1:-1].round().astype(int)
        known, near = np.array([-self.total, *list(self._curve)]), self.total / _CURVE_POINTS / 2
        return [int(count) for count in counts if count >= READINGS_TO_PREVIEW and np.abs(known - count).min() > near]

    def trace_further(self) -> None:
        method, corrected = self.method, self.corrected
        for count in self.untraced[:1]:
            try:
                self._picture(method, corrected, self.waves, count, final=False)
            except Exception as error:
                explain(error)
                self._curves.setdefault((method, corrected), {})[count] = None

    @property
    def _curve(self) -> dict[int, Progress | None]:
        return self._curves.get((self.method, self.corrected), {})

    def _wanted(self) -> tuple[str, bool, WaveSetup | None, int, bool]:
        key, count = (self.method, self.corrected, self.waves), self.count
        return *key, count, count == self.total and (key in self._previewed or key in self._finals)

    def _picture(self, method: str, corrected: bool, waves: WaveSetup | None, count: int, final: bool) -> Picture:
        from maskraster.app.acquisition.live import Progress
        from maskraster.app.pipeline import picture_of, read_dataset
        from maskraster.app.tds.cube import cube_of
        from maskraster.app.tds.view import CubeView

        if final and (known := self._finals.get((method, corrected, waves))):
            return known
        assert self._dataset
        if corrected and not self._repaired:
            self._repaired = read_dataset(self._dataset, correct=True)
        dataset, scan = (
            self._repaired if corrected and self._repaired else self._dataset,
            self._scan_up_to(count),
        )
        dataset = replace(dataset, given_waves=waves or dataset.given_waves)
        if count < len(dataset.measurements):
            dataset = replace(dataset, scan=scan, measurements=dataset.measurements.take(np.arange(count)))
        picture: Picture
        if count == self.total and not final and dataset.has_traces and dataset.measurements.sensing.is_spot:
            picture = cube_of(dataset, method, live=True).sketch(CubeView())  # even a preview's solver is slow here
        else:
            picture = picture_of(dataset, method, live=not final)
        if final:
            self._finals[method, corrected, waves] = picture
        result, time_s = picture.reconstruction, scan.bench_time_s if scan else 0.0
        self._curves.setdefault((method, corrected), {})[count] = Progress(count, time_s, result.psnr_db, result.method)
        return picture

    def _scan_up_to(self, count: int) -> Scan | None:
        if not self.scan or count == self.total:
            return self.scan
        last = np.flatnonzero(self.scan.is_usable)[count - 1]
        return replace(self.scan, readings=self.scan.readings[: last + 1])
