"""Sees a job through to its end from the calling thread, for the command line and for scripts."""

from collections.abc import Callable

from maskraster.app.acquisition.control import Question
from maskraster.app.acquisition.job import ScanJob, Status
from maskraster.config.errors import UserError

_POLL_S = 0.1
_UNANSWERED = {
    "home": "Homing needs consent: give --home (in Python, home=True), or run it where it can ask.",
    "origin": "Its origin must be confirmed by hand, so run it where it can ask.",
    "setting": "That needs the operator, so run it where it can ask.",
    "changed": "Restore them and resume, or start a new scan.",
}


def run_to_end(
    job: ScanJob, ask: Callable[[Question], bool] | None = None, show: Callable[[Status], None] | None = None
) -> Status:
    """Start the job and wait for it. Without `ask` a question ends it. Any exception here, Ctrl-C too, halts it."""
    job.start()
    try:
        while not job.wait(_POLL_S):
            status = job.status
            if show:
                show(status)
            if (question := status.question) and not job.control.stop_asked:
                _answer(job, question, ask)
    except BaseException:
        job.control.halt()
        job.forgo_picture()
        job.wait()
        raise
    if show:
        show(job.status)
    if job.error:
        raise job.error
    return job.status


def _answer(job: ScanJob, question: Question, ask: Callable[[Question], bool] | None) -> None:
    simulated = job.devices is not None and job.devices.rig.simulated
    if ask and not simulated:
        if ask(question):
            job.control.agree(question)
        else:
            job.give_up(UserError(question.cause))
    else:
        job.give_up(UserError(f"{question.cause} {_UNANSWERED.get(question.kind, '')}".strip()))
