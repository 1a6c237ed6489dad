"""Which scan the console shows: the running one, the one just ended, or one from a file."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.datasets.options import AmbiguityError, FileOptions
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.focus import FocusControl
from maskraster.app.desk.scan.frames import Frame
from maskraster.app.desk.scan.layers import DIFFERENCE, IMAGE, OTHER
from maskraster.app.desk.scan.opening import Opening
from maskraster.app.desk.scan.review import Review
from maskraster.config.errors import UserError
from maskraster.config.waves import WaveSetup

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob
    from maskraster.app.imaging.picture import Picture
    from maskraster.app.zooms import Surroundings

_REST_FACTOR = 4
"""Frames of a long scan are slow to make, and may take only a fifth of the time."""


class Live:
    def __init__(self, job: ScanJob) -> None:
        self.job, self.path = job, job.path
        self._rest_until = 0.0
        self._stamp: tuple[object, ...] = ()

    @property
    def method(self) -> str:
        live, scan = self.job.live, self.job.snapshot()
        return (live.method if live else None) or (scan.recipe.method if scan else "auto")

    @method.setter
    def method(self, method: str) -> None:
        if live := self.job.live:
            live.method = method
            live.refresh()

    @property
    def waves(self) -> WaveSetup | None:
        return self.job.live.waves if self.job.live else None

    @waves.setter
    def waves(self, waves: WaveSetup | None) -> None:
        if live := self.job.live:
            live.waves = waves
            live.refresh()

    @property
    def stamp(self) -> tuple[object, ...]:
        if time.monotonic() >= self._rest_until:
            live, status = self.job.live, self.job.status
            self._stamp = status.saved, status.state, live and (id(live.picture), live.failure)
        return self._stamp

    def frame(self) -> Frame:
        live, scan, started = self.job.live, self.job.snapshot(), time.thread_time()
        frame = Frame.of(scan, live.picture, live.failure, live.history) if live else Frame.of(scan, None, None, ())
        self._rest_until = time.monotonic() + _REST_FACTOR * (time.thread_time() - started)
        return frame


@dataclass(frozen=True)
class Other:
    path: Path
    picture: Picture


class ViewedScan:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.subject: Live | Review | None = None
        self.other: Other | None = None
        """A scan to compare with."""
        self.placed: Picture | None = None
        """The survey with its zooms, if the scan is either."""
        self._surroundings: Surroundings | None = None
        self.levels: tuple[float, float] | None = None
        """In the place of the image's own range."""
        self.focus = FocusControl()
        self.opening: Opening | None = None
        """A file that waits for an answer."""
        self._job: ScanJob | None = None
        self._chosen = False
        self._told: list[str] = []

    @property
    def away_from_live(self) -> bool:
        return self._desk.runner.scanning and self._job is self._desk.job and not isinstance(self.subject, Live)

    @property
    def has_ended(self) -> bool:
        """Whether it is time for `settle`."""
        return isinstance(self.subject, Live) and self.subject.job.wait(0)

    @property
    def file_names(self) -> dict[str, str]:
        """Of the layers of a comparison."""
        if not (self.subject and self.other):
            return {}
        one, other = self.subject.path.name, self.other.path.name
        return {IMAGE: one, OTHER: other, DIFFERENCE: f"{one} − {other}"}

    def title(self, frame: Frame) -> str:
        if frame.scan:
            return frame.scan.recipe.sample or "Unnamed sample"
        if frame.picture:
            return frame.picture.dataset.name
        return self.subject.path.stem if self.subject else "No scan yet"

    def subtitle(self, frame: Frame) -> str:
        subject, simulated = self.subject, frame.picture.dataset.simulated if frame.picture else False
        parts = ["Simulated data"] if simulated else []
        parts += ["Orientation unverified"] if frame.picture and frame.picture.unverified else []
        named = " beside ".join(each.path.name for each in (subject, self.other) if each)
        parts += ["working…" if isinstance(subject, Review) and subject.working else named]
        parts += ["corrected"] if isinstance(subject, Review) and subject.corrected else []
        return " · ".join(parts)

    def keep_up(self) -> None:
        """A new scan takes the view, unless a queue or a series started it while the operator studies a file.

        While a series waits for its next scan, the last image stays.
        """
        job = self._desk.job
        follows_on = bool(job and job.turn and self._job and self._job.path.parent == job.path.parent)
        if job is not self._job and not (job and follows_on and not job.status.saved):
            self._job = job
            if not (self._chosen and (self._desk.queue_run or follows_on)):
                self.follow()

    def follow(self) -> None:
        if self._job:
            self.choose(Live(self._job))

    def choose(self, subject: Live | Review | Opening, other: Other | None = None) -> None:
        self.opening = subject if isinstance(subject, Opening) else None
        if isinstance(subject, Opening):
            return
        self.subject, self.other, self._chosen = subject, other, isinstance(subject, Review)
        self.levels = self.placed = self._surroundings = None
        self._tell_assumed(subject)

    def read(self, path: Path, options: FileOptions | None = None) -> Review | Opening:
        """It reads the file."""
        options = options or FileOptions()
        try:
            return Review.of_file(path, self._desk.rig, options)
        except AmbiguityError as error:
            return Opening(path, options, error.choice)

    def in_place(self, path: Path, picture: Picture) -> Picture | None:
        """What `placed` is to be for this picture of the scan at `path`. The first call for a scan reads files."""
        from maskraster.app.zooms import Surroundings

        assert picture.dataset.scan
        if not ((known := self._surroundings) and known.path == path):
            known = self._surroundings = Surroundings(path, picture.dataset.scan)
            try:
                known.load()
            except UserError as error:
                self._desk.board.tell(str(error))
        return known.around(picture)

    def other_in(self, path: Path) -> Other:
        """It reads the file, and solves it."""
        return Other(path, Review.of_file(path, self._desk.rig, FileOptions()).final_picture())

    def _tell_assumed(self, subject: Live | Review) -> None:
        board = self._desk.board
        for text in self._told:
            board.remove(text)
        self._told = []
        if isinstance(subject, Review):
            for choice in subject.assumed:
                self._told.append(text := f"{subject.path.name}: {choice.question}")
                again = partial(self.choose, Opening(subject.path, subject.options, choice))
                board.tell(text, **{"Choose…": again} if choice.option in FileOptions.model_fields else {})

    def settle(self) -> None:
        """Turn the scan that has ended into one to review. It takes a moment for a long one."""
        if isinstance(live := self.subject, Live):
            scan = live.job.snapshot()
            review = None
            if scan and scan.readings:  # within a series, a job ends without its final picture
                review = Review.of_scan(live.path, scan) if live.job.is_followed else Review.of_job(live.job, scan)
            if self.subject is live:
                self.subject = review
