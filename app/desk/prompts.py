"""What the desk waits for or offers, in the operator's words."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.library import scan_files
from maskraster.app.desk.notices import Notice
from maskraster.app.files.scan_writer import sole_writer
from maskraster.app.files.scanfile import read_header, read_scan
from maskraster.app.files.series import SeriesFolder, is_series
from maskraster.app.imaging.calibration_status import alignment_status, orientation_remark
from maskraster.config.errors import UserError

if TYPE_CHECKING:
    from maskraster.app.acquisition.control import Question
    from maskraster.app.acquisition.job import ScanJob

_YES = {
    "home": "Home now",
    "origin": "Set the origin here",
    "fault": "Go on",
    "changed": "Go on anyway",
    "setting": "It is set",
}
_LONGEST_QUOTE = 200


class Prompts:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._code_declined: tuple[Path, str] | None = None

    def current(self) -> list[Notice]:
        desk, job, run = self._desk, self._desk.job, self._desk.queue_run
        notices = list(desk.board.notices)
        if run and run.awaits_sample and run.entry:
            sample = f"“{run.entry.recipe.sample[:_LONGEST_QUOTE]}”" if run.entry.recipe.sample else "the next sample"
            answers = {"Scan it": run.sample_is_in_place, "Hold the queue": desk.stop}
            text = f"Put {sample} in place. The queue waits."
            notices.append(Notice("question", text, answers, about=run.entry.key, holds_up=True))
        if job and desk.runner.scanning and not job.control.stop_asked:
            if question := job.control.question:
                notices.append(self._question(job, question))
            elif offer := self._code_offer(job):
                notices.append(offer)
        return notices

    def rig_status(self) -> Notice:
        """What fills the notices' place while there are none: how far the chosen rig is aligned."""
        rig = self._desk.rig
        if remark := orientation_remark(rig):
            return Notice("caution", f"{remark} The Calibrate page does the same.")
        if rig.simulated and not rig.calibration.alignment:
            return Notice("quiet", "The instruments are simulated, so nothing real moves.")
        return Notice("quiet", f"{alignment_status(rig)}.")

    def offer_interrupted(self) -> None:
        """After a start of the program. It reads files."""
        desk = self._desk
        if desk.queue.left and not desk.busy:
            begun = any(entry.done or entry.begun for entry in desk.queue.entries if entry.left)
            text = (
                f"The queue {'was interrupted, and has' if begun else 'has'} {counted(desk.queue.left, 'scan')} left."
            )
            desk.board.tell(text, **{"Run queue": desk.run_queue})
        queued, own = {entry.begun for entry in desk.queue.entries}, desk.settings.unfinished
        for path in [*([Path(own)] if own else []), *list(scan_files(desk.settings.scan_folder))[:1]]:
            with suppress(UserError):
                if str(path) not in queued and self._offer(path, str(path) == own):
                    break
        if not desk.busy:
            desk.remember(unfinished=None)

    def _offer_series(self, path: Path, own: bool) -> bool:
        with sole_writer(path):
            folder = SeriesFolder.read(path)
            done, begun = len(folder.finished()), folder.numbers()
            was_cut_off = bool(begun) and read_header(folder.scan_path(begun[-1])).get("outcome") == "interrupted"
        if self._desk.busy or done == folder.series.count or not (own or was_cut_off):
            return False
        text = f"{path.name} was interrupted after {done} of {folder.series.count} scans."
        self._desk.board.tell(text, Resume=lambda: self._desk.resume(path))
        return True

    def _offer(self, path: Path, own: bool) -> bool:
        if is_series(path):
            return self._offer_series(path, own)
        with sole_writer(path):
            scan = read_scan(path, traces=False)
        if self._desk.busy or scan.outcome == "finished" or (scan.outcome != "interrupted" and not own):
            return False
        text = (
            f"{path.name} was interrupted after {len(scan.usable_readings())} of {len(scan.arrays['plan'])} readings."
        )
        self._desk.board.tell(text, Resume=lambda: self._desk.resume(path))
        return True

    def _question(self, job: ScanJob, question: Question) -> Notice:
        text = f"{question} Your answer holds for this sample." if question.kind == "origin" else str(question)
        answers = {_YES[question.kind]: lambda: job.control.agree(question), "Stop the scan": self._desk.stop}
        kind = "error" if question.kind == "fault" else "question"
        jog = job.control.jog if question.kind == "origin" else None
        return Notice(kind, text, answers, jog, question, holds_up=True)  # type: ignore[arg-type]

    def _code_offer(self, job: ScanJob) -> Notice | None:
        text = job.live.picture.reconstruction.text if job.live and job.live.picture else None
        if text is None or job.control.goal or job.control.state.ended or self._code_declined == (job.path, text):
            return None

        def finish() -> None:
            job.control.goal = "The code was read."
            job.control.resume()

        def decline() -> None:
            self._code_declined = job.path, text

        quote = " ".join(text.split())[:_LONGEST_QUOTE]
        return Notice("info", f"The code reads “{quote}”.", {"Stop here": finish, "Scan on": decline}, about=job.path)


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"
