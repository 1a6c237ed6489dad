"""Works through the queue, one scan after another."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.desk.queue.entries import Entry, ScanQueue
from maskraster.app.desk.runner import POLL_S, Runner

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob
    from maskraster.app.acquisition.series_run import SeriesRun


class QueueRun:
    """Any end of a scan but the planned one holds the queue, with that scan still first in line."""

    def __init__(self, queue: ScanQueue, runner: Runner, on_new_sample: Callable[[], None]) -> None:
        self._queue, self._runner, self._on_new_sample = queue, runner, on_new_sample
        self.entry: Entry | None = None
        self.awaits_sample = False
        self.last_one = False
        """Set it to hold the queue once the running scan has finished."""
        self._sample_changed = threading.Event()

    def sample_is_in_place(self) -> None:
        self._sample_changed.set()

    def work(
        self,
        job_for: Callable[[Entry, Path | None], ScanJob | SeriesRun],
        take: Callable[[ScanJob | SeriesRun], bool],
    ) -> None:
        while (entry := self._queue.next()) and not self.last_one and not self._runner.cancelled.is_set():
            begun = Path(entry.begun) if entry.begun and Path(entry.begun).exists() else None
            prompt = entry.ask_first and not entry.done and not begun
            self.entry = entry
            if prompt and not self._wait_for_sample():
                return
            job = job_for(entry, begun)
            self._queue.edit(entry.key, begun=str(job.path))
            self._queue.flush()
            if not take(job):
                return
            self._queue.count_one(entry.key)

    def _wait_for_sample(self) -> bool:
        self._sample_changed.clear()
        self._on_new_sample()
        self.awaits_sample = True
        while not self._sample_changed.wait(POLL_S) and not self._runner.cancelled.is_set():
            pass
        self.awaits_sample = False
        return not self._runner.cancelled.is_set()
