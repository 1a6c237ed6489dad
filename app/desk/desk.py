"""What the operator can do. Commands return at once, except where they say that they touch files."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.control import State
from maskraster.app.common.file_names import made_folder, next_scan_path
from maskraster.app.common.home import home_folder
from maskraster.app.common.pixel_grid import XY
from maskraster.app.desk.notices import Board
from maskraster.app.desk.queue.entries import Entry, ScanQueue
from maskraster.app.desk.queue.outlook import outlook
from maskraster.app.desk.queue.run import QueueRun
from maskraster.app.desk.rig.manual_control import ManualControl
from maskraster.app.desk.rig.saved_rigs import store_rig
from maskraster.app.desk.runner import POLL_S, Runner
from maskraster.app.desk.scan.forecast import instruments_of
from maskraster.app.desk.settings import Settings, Setup
from maskraster.app.desk.store import Store
from maskraster.app.files.rigs import load_rig, with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.series import SERIES_SUFFIX, SeriesFolder, is_series
from maskraster.app.files.surveys import origin_of, require_same_frame, require_same_origin
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig
from maskraster.drivers.errors import HaltedError
from maskraster.drivers.traffic import logging_traffic

if TYPE_CHECKING:
    from maskraster.app.acquisition.devices import Devices
    from maskraster.app.acquisition.job import Options, ScanJob
    from maskraster.app.acquisition.series_run import SeriesRun
    from maskraster.app.acquisition.setup_tools import SetupTools
    from maskraster.app.imaging.picture import Picture

_RIGS_REMEMBERED = 8


def _identity(rig: Rig) -> tuple[object, ...]:
    """What stays the same when a rig's ports get other names."""
    return rig.name, rig.stage.driver, rig.detector.driver, rig.plate, rig.geometry.origin_mm


class Desk:
    def __init__(self) -> None:
        self.board = Board()
        self._settings = Store(Settings, "console.json", self.board.complain)
        self.queue = ScanQueue(self.board.complain)
        self.connection = Connection()
        self.runner = Runner(self.board.complain)
        self.borrow, self.halt, self.stop = self.runner.borrow, self.runner.halt, self.runner.stop
        self.queue_run: QueueRun | None = None
        self.series: Path | None = None
        """The series that is being taken."""
        self.series_to_show: Path | None = None
        """The window takes it from here."""
        self._traffic = ExitStack()
        self._closing = False
        try:
            self.choose_rig(self.settings.setup.rig)
        except UserError as error:
            self.board.complain(f"{error} The console is on the simulated rig instead.")
            self.choose_rig(Setup().rig)
        self.log_traffic(self.settings.traffic_log)

    @property
    def settings(self) -> Settings:
        return self._settings.value

    @property
    def busy(self) -> bool:
        return self.runner.busy

    @property
    def job(self) -> ScanJob | None:
        return self.runner.job

    def remember(self, **settings: Any) -> None:
        self._settings.change(**settings)

    def set_up(self, **changes: Any) -> None:
        """Change dry run, scene or speed."""
        with self._settings.lock:
            self.remember(setup=changed(self.settings.setup, "The simulation", **changes))
            self.rig = self.settings.setup.applied_to(self.saved_rig)

    def choose_rig(self, name_or_path: str) -> None:
        """It reads the file."""
        self.saved_rig = load_rig(name_or_path)
        other = name_or_path != self.settings.setup.rig
        self.set_up(**(dict(Setup(rig=name_or_path)) if other else {}))
        if other and (manual := self.runner.manual):
            manual.close()

    def save_rig(self, rig: Rig) -> Path:
        """Write what was found out about `rig`, a changed copy of `self.rig`, without today's scene and speed."""
        if rig.simulated and not self.saved_rig.simulated:
            raise UserError("What a dry run finds is not true of the real rig, so it is not saved.")
        if rig.simulation and (own := self.saved_rig.simulation):
            rig = with_simulation(rig, scene=own.scene, speed=own.speed)
        return self.adopt_rig(rig)

    def keep_gap(self, picture: Picture) -> Path:
        """Save the gap and the phase's zero of this picture with the rig."""
        return self.adopt_rig(picture.keeping_gap(self.saved_rig))

    def adopt_rig(self, rig: Rig, as_copy: bool = False) -> Path:
        """Save the rig in the place of the chosen one, or beside it, and work with it from now on."""
        path = store_rig(rig, self.settings.setup.rig, as_copy)
        self.remember(setup=changed(self.settings.setup, rig=str(path)))
        self.choose_rig(str(path))
        self.apply_by_hand(self.rig)
        return path

    def new_path(self, sample: str) -> Path:
        """It looks in the folder, and makes it if need be."""
        return next_scan_path(made_folder(self.settings.scan_folder), sample)

    def start(self, recipe: Recipe) -> None:
        setup, shown = self.settings.setup, self.rig

        def scan() -> None:
            # The command line may have calibrated it meanwhile.
            self.choose_rig(setup.rig)
            if (rig := setup.applied_to(self.saved_rig)).simulated != shown.simulated:
                raise UserError(f"{setup.rig} has changed between real and simulated. Press Start again to use it.")
            self._take(self._new_job(rig, recipe))

        self._launch(scan)

    def resume(self, path: Path, readings: str | None = None) -> None:
        """Go on with a scan on the rig that it began on; with `readings`, to that amount in all.

        A scan of a series goes on with the whole series, unless it is to be extended.
        """
        whole = path.parent if is_series(path.parent) and not readings else path
        self._launch(lambda: self._take(self._resumed_job(whole, readings)))

    def run(self, job: ScanJob) -> None:
        """Start a job that was made elsewhere."""
        self._launch(lambda: self._take(job))

    def run_queue(self) -> None:
        def job_for(entry: Entry, begun: Path | None) -> ScanJob | SeriesRun:
            rig = entry.rig_from(load_rig(entry.setup.rig))
            return self._resumed_job(begun, own_rig=rig) if begun else self._new_job(rig, entry.recipe)

        def work() -> None:
            try:
                self._check_queue()
                run.work(job_for, self._take)
            finally:
                self.queue_run = None

        self.runner.require_free()
        run = self.queue_run = QueueRun(self.queue, self.runner, self.connection.forget_origin)
        self._launch(work)

    def pause_or_go_on(self) -> None:
        if job := self.job:
            (job.control.resume if job.control.pause_asked else job.control.pause)()

    @property
    def connected(self) -> bool:
        """Whether the console holds a real stage, or else the simulated one that is chosen."""
        return self.connection.holds(False) or self.connection.holds(self.rig.simulated)

    def connect_manually(self, rig: Rig) -> ManualControl:
        """Begin manual control, or let it go on with other settings. A stage that is connected stays homed."""
        self.runner.require_free()
        if (manual := self.runner.manual) and manual.active and not manual.closing:
            manual.change(rig)
            return manual
        manual = ManualControl(self.connection, rig, self._note_instruments, after=manual)
        scan = self.job.snapshot() if self.job else None
        manual.sample_of = scan if scan and scan.rig.simulation == rig.simulation else None
        self.runner.manual = manual
        manual.start()
        return manual

    @property
    def awaits_manual_control(self) -> bool:
        """Whether the chosen rig's stage is held and idle, so that showing the meter would connect nothing new."""
        manual = self.runner.manual
        idle = self.runner.at_rest and not self._closing and not (manual and manual.failed)
        return idle and self.connection.holds_stage_of(self.rig)

    def apply_by_hand(self, rig: Rig) -> None:
        """Manual control takes these settings at once. It never passes from emulators to real instruments."""
        if (manual := self.runner.manual) and manual.active:
            if manual.rig.simulated == rig.simulated:
                manual.change(rig)
            else:
                manual.close()

    def move_to(self, scan: Scan, place: XY) -> None:
        """Bring a place of this raster's image under the spot, and read it. Raises `UserError` if that is not safe."""
        if not (region := scan.recipe.region):
            raise UserError("The stage moves the mask, and not the sample. Only a raster's image has places to go to.")
        require_same_frame(scan, self.rig)

        def go(tools: SetupTools) -> None:
            try:
                if scan.rig.simulated and not tools.status().referenced:
                    tools.home()
                require_same_origin(origin_of(scan), tools.devices().hand_origin, region.step_mm)
                tools.go_to(*place)
                self.board.mention(f"{tools.read()}.")
            except HaltedError:
                raise
            except UserError as error:
                self.board.complain(str(error))

        self.board.clear()
        manual = self.connect_manually(self.rig)
        manual.sample_of = scan
        manual.order(go)

    def disconnect(self) -> None:
        """Let other programs have the instruments. The stage may need homing afterwards."""
        self._launch(self.connection.close)

    @property
    def traffic_path(self) -> Path:
        return home_folder() / "traffic.log"

    def log_traffic(self, wanted: bool) -> None:
        self._traffic.close()
        try:
            if wanted:
                self._traffic.enter_context(logging_traffic(self.traffic_path))
        except UserError as error:
            self.board.complain(str(error))
            wanted = False
        self.remember(traffic_log=wanted)

    def wind_up(self) -> None:
        """The console is closing. A scan cut short by that is offered at the next start."""
        self._closing = True
        self.runner.wind_up()

    def close(self) -> None:
        """It waits until the rig is at rest, and writes the settings and the queue."""
        self.wind_up()
        while not self.runner.at_rest:
            time.sleep(POLL_S)
        self.connection.close()
        self._traffic.close()
        self._settings.flush()
        self.queue.close()

    def _launch(self, activity: Callable[[], object]) -> None:
        self.runner.require_free()
        self.board.clear()
        self.runner.launch(activity)

    def _check_queue(self) -> None:
        from maskraster.app.acquisition.overnight import require_disk_space

        ahead = outlook(self.queue.entries, self.settings.seen)
        for problem in ahead.problems.values():
            raise UserError(problem)
        if ahead.moves_a_real_rig and self.rig.simulated:
            raise UserError("The queue holds scans for a real rig. Choose that rig, and end any dry run, to run them.")
        require_disk_space(self.new_path(""), ahead.readings)

    def _new_job(self, rig: Rig, recipe: Recipe) -> ScanJob | SeriesRun:
        from maskraster.app.acquisition.job import ScanJob
        from maskraster.app.acquisition.series_run import SeriesRun

        path = self.new_path(recipe.sample)
        if recipe.series:
            return SeriesRun.new(path.with_suffix(SERIES_SUFFIX), rig, recipe, self._options())
        return ScanJob.new(path, rig, recipe, self._options())

    def _options(self) -> Options:
        from maskraster.app.acquisition.job import Options

        return Options(notify=self.settings.notify, connection=self.connection)

    def _resumed_job(self, path: Path, readings: str | None = None, own_rig: Rig | None = None) -> ScanJob | SeriesRun:
        """`own_rig` is the scan's rig as it is now, where that is known."""
        from maskraster.app.acquisition.job import ScanJob
        from maskraster.app.acquisition.series_run import SeriesRun

        began_on = (SeriesFolder.read(path) if is_series(path) else read_scan(path, traces=False)).rig
        speed, ports = self.settings.setup.speed, None
        if not began_on.simulated:
            if self.rig.simulated:
                raise UserError(
                    f"{path.name} was taken on a real rig, {began_on.name}. "
                    "Choose that rig, and end any dry run, to go on."
                )
            speed, ports = None, own_rig or (self.rig if _identity(self.rig) == _identity(began_on) else None)
        if is_series(path):
            return SeriesRun.resuming(path, self._options(), speed, ports)
        return ScanJob.resuming(path, self._options(), readings, speed, ports)

    def _take(self, work: ScanJob | SeriesRun) -> bool:
        """Whether it came to its planned end."""
        from maskraster.app.acquisition.series_run import SeriesRun

        self.remember(unfinished=str(work.path))
        self._settings.flush()
        finished = False
        try:
            if isinstance(work, SeriesRun):
                finished = self._take_series(work)
            else:
                self._scan(work)
                finished = work.status.state == State.FINISHED
        finally:
            if finished or not self._closing:
                self.remember(unfinished=None)
        return finished

    def _take_series(self, run: SeriesRun) -> bool:
        from maskraster.app.acquisition.scan_setup import AlreadyCompleteError

        self.series = path = run.path
        try:
            finished = run.take(self._scan)
        except AlreadyCompleteError:
            finished = True
        finally:
            self.series = None
        if path.exists() and not (run.job and run.job.error):
            text = f"{path.name} has {len(run.folder.finished())} of its {run.folder.series.count} scans."
            offers = {"Open": lambda: setattr(self, "series_to_show", path)}
            self.board.tell(
                text, **offers | ({} if finished or self.queue_run else {"Resume": lambda: self.resume(path)})
            )
        return finished

    def _scan(self, job: ScanJob) -> None:
        self.runner.see_through(job)
        status = job.status
        if job.devices:
            self._note_instruments(job.devices)
        if job.error:
            self.board.complain(status.message)
        elif status.message and not status.total:
            self.board.tell(status.message)

    def _note_instruments(self, devices: Devices) -> None:
        if not devices.rig.simulated:
            key = instruments_of(devices.rig)
            infos = replace(devices.stage_info, settings={}), replace(devices.detector_as_found, settings={})
            others = [item for item in self.settings.seen.items() if item[0] != key][1 - _RIGS_REMEMBERED :]
            self.remember(seen=dict(others) | {key: infos})
