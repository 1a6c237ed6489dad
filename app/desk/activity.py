"""What the rig is doing, as the console's header and footer put it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from maskraster.app.acquisition.control import State
from maskraster.app.common.formatting import duration
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import counted
from maskraster.app.desk.scan.review import Review
from maskraster.app.desk.settings import reality

if TYPE_CHECKING:
    from maskraster.app.acquisition.job import ScanJob

_WORDS = {State.WAITING: "Waiting for you", State.CHECKING: "Checking", State.DELAYED: "Waiting"}


@dataclass(frozen=True)
class Activity:
    state: str
    detail: str = ""
    share: float = 0.0
    """Of the plan that is done."""
    can_pause: bool = False
    paused: bool = False
    can_stop: bool = False

    @classmethod
    def at(cls, desk: Desk, shown: Review | None = None) -> Activity:
        """While the rig is at rest, it describes the scan that is `shown`."""
        job, run, manual = desk.job, desk.queue_run, desk.runner.manual
        if run and run.awaits_sample:
            return cls(_WORDS[State.WAITING], f"{counted(desk.queue.left, 'scan')} in the queue", can_stop=True)
        if desk.busy and not desk.runner.scanning:
            return cls("Rig in use") if desk.runner.borrowed else cls("Getting ready", can_stop=True)
        if manual and manual.active and (manual.moving or not (job or shown)):
            return cls("Moving" if manual.moving else "Hand control")
        if shown and not desk.runner.scanning and not (job and shown.job is job):
            return cls._of_file(shown)
        if not job:
            return cls("Ready")
        status, control = job.status, job.control
        going = not status.state.ended and not control.stop_asked
        state = _WORDS.get(status.state, status.state.title())
        if not status.state.ended and (control.stop_asked or (control.pause_asked and status.state == State.SCANNING)):
            state = "Stopping" if control.stop_asked else "Pausing"
        if status.state == State.FINISHED and desk.runner.scanning:
            state = "Final image"
        finished = status.state == State.FINISHED
        parts = [control.goal.rstrip(".")] if control.goal and (finished or not status.state.ended) else []
        if finished and not control.goal and _had_a_stop_rule(job):
            parts = ["No stop rule was met"]
        parts += [f"Scan {job.turn.number} of {job.turn.count}"] if job.turn else []
        parts += [status.awaited or f"{status.done} of {status.total} readings"] if status.total else []
        if status.total and not status.state.ended and not status.awaited:
            parts += [_time_left(status.remaining_s, desk), *([f"scanning {job.path.name}"] if shown else [])]
        elif status.done:
            parts += [f"{duration(round(status.elapsed_s))} on the bench", job.path.name]
        parts += [f"{counted(desk.queue.left - 1, 'more scan')} in the queue"] if run and desk.queue.left > 1 else []
        share = 1.0 if finished else status.done / max(status.total, 1)
        return cls(state, "  ·  ".join(parts), share, going, control.pause_asked, going)

    @classmethod
    def _of_file(cls, shown: Review) -> Activity:
        if not (scan := shown.scan):
            return cls("Opened", f"{counted(shown.total, 'reading')}  ·  {shown.path.name}", 1.0)
        planned, bench_s = len(scan.arrays["plan"]), scan.bench_time_s
        parts = f"{shown.total} of {planned} readings", f"{duration(round(bench_s))} on the bench", shown.path.name
        return cls(scan.outcome.title(), "  ·  ".join(parts), shown.total / planned if shown.unfinished else 1.0)


def rig_badge(desk: Desk) -> tuple[bool, str, str]:
    """Whether the rig at work is simulated, the word for that, and its name. A queue or a resumed scan has its own."""
    job, manual, rig = desk.job, desk.runner.manual, desk.runner.lent or desk.rig
    if job and desk.runner.scanning and job.devices:
        rig = job.devices.rig
    elif manual and manual.active:
        rig = manual.rig
    return rig.simulated, reality(rig, desk.saved_rig).upper(), rig.name


def _had_a_stop_rule(job: ScanJob) -> bool:
    return (scan := job.snapshot()) is not None and scan.recipe.has_goal


def _time_left(bench_s: float, desk: Desk) -> str:
    simulation = desk.job.devices.rig.simulation if desk.job and desk.job.devices else None
    if not simulation or simulation.speed == 1:
        return f"{duration(round(bench_s))} left"
    sped_up = "full speed" if simulation.speed == "max" else f"{simulation.speed:g}×"
    return f"{duration(round(bench_s))} of bench time left, simulated at {sped_up}"
