"""Works through the queue, one scan after another."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.acquisition.control import Question, State
from maskraster.app.desk.queue.entries import Entry, ScanQueue
from maskraster.app.desk.runner import POLL_S, Runner

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob

_ANSWERED = {"homed": "home", "origin": "origin"}
"""The question behind each of these events in a scan's log."""


class QueueRun:
    """Any end of a scan but the planned one holds the queue, with that scan still first in line."""

    def __init__(self, queue: ScanQueue, runner: Runner) -> None:
        self._queue, self._runner = queue, runner
        self.entry: Entry | None = None
        self.awaits_sample = False
        self.last_one = False
        """Set it to hold the queue once the running scan has finished."""
        self._sample_changed = threading.Event()
        self._agreed_kinds: set[str] = set()

    def sample_is_in_place(self) -> None:
        self._sample_changed.set()

    def work(
        self,
        job_for: Callable[[Entry, Path | None], ScanJob],
        scan: Callable[[ScanJob, Callable[[], None]], None],
    ) -> None:
        while (entry := self._queue.next()) and not self.last_one and not self._runner.cancelled.is_set():
            begun = Path(entry.begun) if entry.begun and Path(entry.begun).exists() else None
            prompt = entry.ask_first and not entry.done and not begun
            if prompt or not self.entry or self.entry.setup != entry.setup:
                self._agreed_kinds = set()
            self.entry = entry
            if prompt and not self._wait_for_sample():
                return
            job = job_for(entry, begun)
            self._queue.edit(entry.key, begun=str(job.path))
            self._queue.flush()
            scan(job, self._repeat_answers)
            if job.status.state != State.FINISHED:
                return
            self._agreed_kinds |= _routine_answers(job)
            self._queue.count_one(entry.key)

    def _wait_for_sample(self) -> bool:
        self._sample_changed.clear()
        self.awaits_sample = True
        while not self._sample_changed.wait(POLL_S) and not self._runner.cancelled.is_set():
            pass
        self.awaits_sample = False
        return not self._runner.cancelled.is_set()

    def _repeat_answers(self) -> None:
        """Until someone touches the rig, a yes to homing holds, and a finished scan leaves the stage on its mark."""
        job = self._runner.job
        question = job.control.question if job else None
        if job and question and question.kind in self._agreed_kinds and is_routine(job, question):
            job.control.agree(question)


def _routine_answers(job: ScanJob) -> set[str]:
    """The kinds of question that the operator said yes to, in a scan where nothing went wrong."""
    scan = job.snapshot()
    events = {event.kind for event in scan.events} if scan else set()
    return set() if events & {"fault", "resumed"} else {_ANSWERED[kind] for kind in events & _ANSWERED.keys()}


def is_routine(job: ScanJob, question: Question) -> bool:
    """Whether any scan on this rig would begin with the question, with nothing having gone wrong."""
    scan = job.snapshot()
    untroubled = scan is not None and not scan.readings and all(event.kind != "fault" for event in scan.events)
    return untroubled and question.kind in ("home", "origin")
