"""Gives the rig to one activity at a time, and brings Halt to whichever has it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from maskraster.app.acquisition.control import State
from maskraster.app.desk.notices import explain
from maskraster.app.desk.rig.manual_control import ManualControl
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob

POLL_S = 0.05


class Runner:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self.job: ScanJob | None = None
        """The scan that is running, or else the last one."""
        self.manual: ManualControl | None = None
        """It gives way to any other activity."""
        self.cancelled = threading.Event()
        """Set by Stop and Halt, for an activity that is between two scans or still getting ready."""
        self.lent: Rig | None = None
        """The rig that a borrower works with, if it is not the chosen one."""
        self._halt_borrower: Callable[[], None] | None = None
        self._claim = threading.Lock()

    @property
    def busy(self) -> bool:
        return self._claim.locked()

    @property
    def borrowed(self) -> bool:
        return self._halt_borrower is not None

    @property
    def scanning(self) -> bool:
        return self.job is not None and not self.job.wait(0)

    def launch(self, activity: Callable[[], object]) -> None:
        """Return at once, and carry the activity out in a thread."""
        self._take()
        threading.Thread(target=self._carry_out, args=(activity,), name="desk").start()

    @contextmanager
    def borrow(self, halt: Callable[[], None], rig: Rig | None = None) -> Iterator[None]:
        """Have the rig for other work than a scan. It may wait, so keep it off the event loop."""
        self._take()
        try:
            self._halt_borrower, self.lent = halt, rig
            self._end_manual_control()
            yield
        finally:
            self._halt_borrower = self.lent = None
            self._claim.release()

    def see_through(self, job: ScanJob) -> None:
        """From within an activity: start the job and wait for its end."""
        self.job = job
        # Stop and Halt set the event before they look for the job, so one of the two sides sees the other.
        if self.cancelled.is_set():
            job.control.halt()
        job.start()
        job.wait()

    def stop(self) -> None:
        self.cancelled.set()
        if self.job and self.scanning:
            self.job.control.stop()

    def halt(self) -> None:
        self.cancelled.set()
        if self.job and self.scanning:
            self.job.control.halt()
        if self.manual:
            self.manual.halt()
        if halt := self._halt_borrower:
            halt()

    def wind_up(self) -> None:
        """Begin to end whatever is going on. A scan keeps the reading that it is taking."""
        if self.job:
            self.job.forgo_picture()
        if self.job and self.scanning and self.job.control.state != State.HOMING:
            self.stop()
        elif self.busy:
            self.halt()
        if self.manual:
            self.manual.close()

    @property
    def at_rest(self) -> bool:
        return not self.busy and not (self.manual and self.manual.active)

    def require_free(self) -> None:
        if self.busy:
            raise UserError("The rig is in use. Wait for the scan to end, or stop it.")

    def _take(self) -> None:
        while not self._claim.acquire(blocking=False):
            self.require_free()
        self.cancelled.clear()

    def _carry_out(self, activity: Callable[[], object]) -> None:
        try:
            self._end_manual_control()
            activity()
        except Exception as error:
            self._complain(explain(error))
        finally:
            self._claim.release()

    def _end_manual_control(self) -> None:
        if self.manual:
            self.manual.close()
            self.manual.wait()
            self.manual.failed = False
