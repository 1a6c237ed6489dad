"""Shows a running scan on standard error, and puts its questions to the operator."""

import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from maskraster.app.acquisition.control import Question, State
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.job import ScanJob, Status
from maskraster.app.acquisition.scan_setup import AlreadyCompleteError
from maskraster.app.acquisition.series_run import SeriesRun
from maskraster.app.cli.jogging import JOG_HELP, jog_in
from maskraster.app.common.signals import on_being_told_to_end
from maskraster.app.imaging.calibration_status import orientation_remark
from maskraster.drivers.motion import describe
from maskraster.drivers.traffic import logging_traffic

_JOG_POLL_S = 0.02
_LINE_EVERY_S, _WAITING_LINE_EVERY_S = 1.0, 30.0
"""Where standard error is a file or a pipe."""


def run_in_terminal(job: ScanJob, traffic: Path | None, hint: bool = True) -> None:
    on_being_told_to_end(signal.default_int_handler)
    display = _Display(job)
    try:
        with logging_traffic(traffic), display.bar:
            run_to_end(job, display.ask if sys.stdin and sys.stdin.isatty() else None, display.show)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    finally:
        display.sum_up(hint)


def run_series_in_terminal(run: SeriesRun, traffic: Path | None) -> None:
    try:
        run.take(lambda job: run_in_terminal(job, traffic, hint=False))
    except AlreadyCompleteError as complete:
        typer.echo(complete, err=True)
    finally:
        if run.job and run.path.exists():
            done, count = len(run.folder.finished()), run.folder.series.count
            last = run.job.snapshot()
            took = ""
            if done == count and last and (turn := last.conditions.get("series")):
                took = f" after {timedelta(seconds=round(turn['time_s'] + run.job.status.elapsed_s))}"
            name = _quoted(run.path)
            next_step = f"series {name} -o series.nxs" if done == count else f"resume {name}"
            typer.echo(f"{done} of {count} scans finished in {run.path}{took}.\nNext: maskraster {next_step}", err=True)


def _quoted(path: Path) -> str:
    return f'"{path}"' if " " in str(path) else str(path)


class _Display:
    def __init__(self, job: ScanJob) -> None:
        self._job = job
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.bar = Progress(
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("connecting", total=None)
        self._events_told: int | None = None
        self._last_line, self._last_line_at = "", 0.0

    def show(self, status: Status) -> None:
        self._tell_events()
        if not status.total:
            return
        line = f"{status}{self._quality()}"
        self.bar.update(self._task, total=status.total, completed=status.done, description=line)
        every_s = _WAITING_LINE_EVERY_S if status.awaited else _LINE_EVERY_S
        if self.bar.disable and line != self._last_line and time.monotonic() >= self._last_line_at + every_s:
            self._console.print(line)
            self._last_line, self._last_line_at = line, time.monotonic()

    def ask(self, question: Question) -> bool:
        self.bar.stop()
        try:
            return (
                self._jog_to_origin(question) if question.kind == "origin" else typer.confirm(str(question), err=True)
            )
        finally:
            self.bar.start()

    def _jog_to_origin(self, question: Question) -> bool:
        control = self._job.control
        self._console.print(f"{question} {JOG_HELP}.")
        # A fault during a jog withdraws the question, and the scan then asks another.
        while control.question is question:
            typed = typer.prompt("Type a jog, yes or no", err=True).strip().lower()
            if typed in ("y", "yes", "n", "no"):
                return typed[0] == "y"
            if not (step := jog_in(typed)):
                self._console.print(f"That is not a jog. {JOG_HELP}.")
                continue
            control.jog(*step)
            while control.jogging:
                time.sleep(_JOG_POLL_S)
            self._tell_events()
            if control.jogged_to and control.question is question:
                self._console.print(f"The stage is at {describe(control.jogged_to)}.")
        return True

    def sum_up(self, hint: bool) -> None:
        job, status, scan = self._job, self._job.status, self._job.snapshot()
        if status.message and not job.error:
            self._console.print(status.message)
        if not scan or not scan.readings:
            return
        kind = "simulated readings" if scan.rig.simulated else "readings"
        took = timedelta(seconds=round(status.elapsed_s))
        self._console.print(
            f"{status.done}/{status.total} {kind} saved in {job.path}: {status.state} after {took}{self._quality()}."
        )
        if job.live and job.live.picture:
            for finding in job.live.picture.reconstruction.findings:
                self._console.print(finding.message)
        if hint and (remark := orientation_remark(scan.rig)):
            self._console.print(remark)
        name = _quoted(job.path)
        next_step = f"reconstruct {name} -o image.png" if status.state == State.FINISHED else f"resume {name}"
        if hint:
            self._console.print(f"Next: maskraster {next_step}")

    def _quality(self) -> str:
        if not self._job.live or not (picture := self._job.live.picture):
            return ""
        result = picture.reconstruction
        return f", image at about {result.psnr_db:.1f} dB" + (f", code reads {result.text!r}" if result.text else "")

    def _tell_events(self) -> None:
        if not (scan := self._job.snapshot()):
            return
        if self._events_told is None:
            self._events_told = max((i for i, event in enumerate(scan.events) if event.kind == "resumed"), default=0)
        for event in scan.events[self._events_told :]:
            # A lasting fault and the ending are told once, by the question or the summary.
            if event.kind not in ("fault", *State):
                self._console.print(event.message)
        self._events_told = len(scan.events)
