"""Takes a series, one `ScanJob` for each of its scans, so that consent, Stop, Halt and faults work as in any scan."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from maskraster.app.acquisition.conditions import Turn
from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.devices import as_stored, rewired, with_own_objects
from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.acquisition.overnight import notify, require_disk_space
from maskraster.app.acquisition.scan_setup import AlreadyCompleteError, open_existing, open_new
from maskraster.app.files.housekeeping import bin_scan
from maskraster.app.files.rigs import with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_writer import sole_writer, timestamp
from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.series import INDEX, SERIES_SUFFIX, SeriesFolder, is_series
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig

_SEEDS_APART = 1_000_000
"""A bench that is set up anew after a crash would otherwise repeat the first scan's noise."""


class SeriesRun:
    """Make one with `new` or `resuming`, and `take` it."""

    def __init__(self, folder: SeriesFolder, options: Options, is_new: bool, overwrite: bool = False) -> None:
        self.folder, self.path, self._options = folder, folder.path, options
        self._is_new, self._overwrite = is_new, overwrite
        self.job: ScanJob | None = None
        """The scan that is running, or else the last one."""

    @classmethod
    def new(
        cls, path: str | Path, rig: Rig, recipe: Recipe, options: Options | None = None, overwrite: bool = False
    ) -> Self:
        """Raises `UserError` for a value outside the rig's limits. `overwrite` moves an earlier series to the bin."""
        options = options or Options()
        if not recipe.series:
            raise UserError("A series needs a setting to vary (--vary), or repeats (--repeats).")
        if not is_series(path):
            raise UserError(f"A series is a folder whose name ends in {SERIES_SUFFIX}, and {Path(path).name} does not.")
        rig = with_own_objects(rig, options.stage, options.detector)
        recipe.require_within(rig)
        return cls(SeriesFolder(Path(path), rig, recipe.scheduled(), timestamp()), options, True, overwrite)

    @classmethod
    def resuming(
        cls,
        path: str | Path,
        options: Options | None = None,
        speed: float | str | None = None,
        ports: Rig | None = None,
    ) -> Self:
        """The rig `ports` gives the present addresses, travel limits and further settings."""
        folder = SeriesFolder.read(path)
        rig = with_simulation(rewired(folder.rig, ports) if ports else as_stored(folder.rig), speed=speed)
        folder.recipe.require_within(rig)
        return cls(replace(folder, rig=rig), options or Options(), False)

    def take(self, run: Callable[[ScanJob], object]) -> bool:
        """Take every scan that is missing. `run` starts a job and waits for its end.

        Returns
        -------
        Whether the series is complete. Any end of a scan but the planned one ends it, and it can be resumed.

        Raises
        ------
        UserError
            If the series exists already, is complete, or is being taken by another program.
        """
        with ExitStack() as stack:
            if self._is_new and self._overwrite and self.path.exists():
                bin_scan(self.path)
            stack.enter_context(sole_writer(self.path))
            if self._is_new:
                self._create()
                stack.callback(self._remove_if_empty)
            connection = self._options.connection or stack.enter_context(closing(Connection(self._options.home)))
            stack.enter_context(connection.for_a_series())
            return self._take_missing(replace(self._options, connection=connection), run)

    def _take_missing(self, options: Options, run: Callable[[ScanJob], object]) -> bool:
        folder = self.folder
        finished = folder.finished()
        if not (missing := sorted(set(range(1, folder.series.count + 1)) - set(finished))):
            raise AlreadyCompleteError(f"{self.path} is complete.")
        first = None
        for done, number in enumerate(missing):
            try:
                if finished:
                    first = first or read_scan(folder.scan_path(finished[0]), traces=False)
                    size = folder.scan_path(finished[0]).stat().st_size
                    require_disk_space(self.path, 0, more_bytes=size * (len(missing) - done))
                before = read_scan(folder.scan_path(number - 1), traces=False) if number > 1 else None
                self.job = job = self._job(number, first, before, options)
            except Exception as error:  # between two scans there is no job to announce it
                if options.notify:
                    notify(options.notify, State.FAILED, self.path, str(error))
                raise
            job.is_followed = number != missing[-1]
            run(job)
            if job.status.state != State.FINISHED:
                return False
            finished.append(number)
            options = replace(options, home=False)
        return True

    def _job(self, number: int, first: Scan | None, before: Scan | None, options: Options) -> ScanJob:
        folder, rig, path = self.folder, self.folder.rig, self.folder.scan_path(number)
        own = options.stage, options.detector
        if path.exists():
            speed = rig.simulation.speed if rig.simulation else None
            setup = open_existing(path, None, speed, *own, rig, options.connection, options.functions)
        else:
            if rig.simulation:
                rig = with_simulation(rig, seed=rig.simulation.seed + _SEEDS_APART * (number - 1))
            # Later scans repeat what the first one chose, so that all of them compare.
            texts = folder.recipe.model_dump(include={"sample", "notes"})
            recipe = changed(
                first.recipe if first else folder.recipe,
                **texts,
                series=None,
                start=None if first else folder.recipe.start,
                settings=folder.recipe.settings | folder.series.settings_of(number),
            )
            setup = open_new(path, rig, recipe, False, *own, options.connection, options.functions, like=first)
        then = (before.conditions.get("series"), before.readings[-1].time_s) if before else ()
        return ScanJob(path, options, setup, Turn(number, folder.series.count, folder.series.interval_s or 0, *then))

    def _create(self) -> None:
        if not self.path.parent.is_dir():
            raise UserError(f"Cannot write {self.path}: the folder {self.path.parent} does not exist.")
        # A program that was killed while it made the folder may have left it without its index.
        if self.path.exists() and not (self.path.is_dir() and not any(self.path.glob("[!.]*"))):
            raise UserError(f"{self.path} exists already. Resume it, rename it, or give --overwrite (overwrite=True).")
        self.folder.write()

    def _remove_if_empty(self) -> None:
        if not self.folder.numbers():
            with suppress(OSError):
                (self.path / INDEX).unlink()
                self.path.rmdir()
