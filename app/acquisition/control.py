"""The operator's side of a running scan: its state, Pause, Stop and Halt, and the questions it waits on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from maskraster.config.geometry import Point
from maskraster.drivers.errors import HaltedError

HOMING_PROMPT = "Home it now? It moves to its switches, so clear its way."


class State(StrEnum):
    CONNECTING = "connecting"
    HOMING = "homing"
    CHECKING = "checking"
    """Reading earlier positions again, to see whether sample and alignment are unchanged."""
    DELAYED = "waiting to start"
    """For its start time, or for its turn in a series."""
    SETTLING = "settling"
    """A further setting is on its way to its value."""
    SCANNING = "scanning"
    PAUSED = "paused"
    WAITING = "waiting"
    """For the answer to a question."""
    RECONNECTING = "reconnecting"
    FINISHED = "finished"
    STOPPED = "stopped"
    HALTED = "halted"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self in (State.FINISHED, State.STOPPED, State.HALTED, State.FAILED)


@dataclass(frozen=True, eq=False)
class Question:
    kind: Literal["home", "origin", "fault", "changed", "setting"]
    cause: str
    prompt: str

    def __str__(self) -> str:
        return f"{self.cause} {self.prompt}".strip()


class StopRequested(Exception):
    """Unwinds to the engine's loop."""


class Control:
    """Any thread may command; the engine's thread obeys at `checkpoint`, `pause_if_asked` and `ask`."""

    def __init__(self, on_question: Callable[[Question], None]) -> None:
        self._on_question = on_question
        self.state = State.CONNECTING
        self.question: Question | None = None
        self.halted = threading.Event()
        """Also the event that ends the engine's sleeps."""
        self.ending = threading.Event()
        """Set by Stop and by Halt. It ends the waits before a scan."""
        self.awaited = ""
        """What the scan is delayed or settling for."""
        self.pause_asked = False
        self.stop_asked = False
        self.goal: str | None = None
        """Why the scan has what it came for before the end of its plan."""
        self.halt_stage: Callable[[], None] | None = None
        self.jogged_to: Point | None = None
        self._jogs: list[Point] = []
        self._changed = threading.Condition()

    def pause(self) -> None:
        """Hold after the current reading."""
        self.pause_asked = True

    def resume(self) -> None:
        """Go on after a pause. It answers no question."""
        with self._changed:
            self.pause_asked = False
            self._changed.notify_all()

    def agree(self, question: Question) -> None:
        """Say yes to this very question. Stop says no."""
        with self._changed:
            if self.question is question:
                self.question = None
                self._changed.notify_all()

    def jog(self, x_mm: float, y_mm: float) -> None:
        """Move the stage by this much, while the scan waits for a manual origin."""
        with self._changed:
            if self.question and self.question.kind == "origin":
                self._jogs.append(Point(x_mm, y_mm))
                self._changed.notify_all()

    @property
    def jogging(self) -> bool:
        return bool(self._jogs)

    def stop(self) -> None:
        """End after the current reading."""
        with self._changed:
            self.stop_asked = True
            self.ending.set()
            self._changed.notify_all()

    def halt(self) -> None:
        """Stop the stage now, and end."""
        # The flag goes first: the engine looks at it after anything that clears the stage's own latch.
        self.halted.set()
        if self.halt_stage:
            self.halt_stage()
        self.stop()

    @property
    def interrupted(self) -> bool:
        """Whether a long motion should end early."""
        return self.pause_asked or self.stop_asked or self.goal is not None

    def raise_if_halted(self) -> None:
        if self.halted.is_set():
            raise HaltedError("The scan was halted.")

    def checkpoint(self) -> None:
        self.raise_if_halted()
        if self.stop_asked:
            raise StopRequested

    def pause_if_asked(self) -> bool:
        """Whether there was a pause."""
        self.checkpoint()
        if not self.pause_asked:
            return False
        with self._changed:
            before, self.state = self.state, State.PAUSED
            self._changed.wait_for(lambda: self.stop_asked or not self.pause_asked)
            self.state = before
        self.checkpoint()
        return True

    def ask(self, question: Question, jog: Callable[[Point], Point] | None = None) -> None:
        """Return once the operator agrees. `jog` moves the stage by a step, and returns where it is then."""
        self.checkpoint()
        self.question, self.state = question, State.WAITING
        self._on_question(question)
        try:
            while self.question or self._jogs:
                with self._changed:
                    self._changed.wait_for(lambda: self.stop_asked or self._jogs or not self.question)
                self.checkpoint()
                if jog and self._jogs:
                    self.jogged_to = jog(self._jogs[0])
                    del self._jogs[0]
        finally:
            self.question = None
            self._jogs.clear()
        self.checkpoint()
