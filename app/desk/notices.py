"""What the console tells or asks the operator, above whichever page is open."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

_MOST_NOTICES = 3
_MENTION_S = 5.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notice:
    kind: Literal["quiet", "caution", "info", "question", "error"]
    text: str
    answers: Mapping[str, Callable[[], object]] = field(default_factory=dict, compare=False)
    """A button for each, the likely one first. None of them blocks."""
    jog: Callable[[float, float], None] | None = field(default=None, compare=False)
    """Set while the stage may be moved by hand, by so many millimetres in X and Y."""
    about: object = None
    """Tells apart two questions that have the same words."""
    holds_up: bool = False
    """Whether work waits for the answer."""


class Turns:
    """Notices share one place. The newest has it, except that nothing pushes aside one that holds work up."""

    def __init__(self) -> None:
        self.waiting: list[Notice] = []
        """The first is on show."""

    def keep_up(self, notices: Sequence[Notice]) -> None:
        kept = [notice for notice in self.waiting if notice in notices]
        new = [notice for notice in reversed(notices) if notice not in kept]
        if new or kept[:1] != self.waiting[:1]:
            kept = sorted(new + kept, key=lambda notice: not notice.holds_up)
        self.waiting = kept

    def turn(self) -> None:
        self.waiting = self.waiting[1:] + self.waiting[:1]


class Board:
    """Notices that stay until they are answered, or until the next scan starts. Any thread may post one."""

    def __init__(self) -> None:
        self._posted: tuple[tuple[Notice, float], ...] = ()

    @property
    def notices(self) -> list[Notice]:
        return [notice for notice, until in self._posted if time.monotonic() < until]

    def complain(self, text: str) -> None:
        self._post(Notice("error", text, {"Dismiss": lambda: self.remove(text)}))

    def tell(self, text: str, **offers: Callable[[], object]) -> None:
        self._post(Notice("info", text, {**offers, "Dismiss": lambda: self.remove(text)}))

    def mention(self, text: str) -> None:
        """Good news, which goes by itself."""
        self._post(Notice("info", text), time.monotonic() + _MENTION_S)

    def remove(self, text: str) -> None:
        self._posted = tuple(posted for posted in self._posted if posted[0].text != text)

    def clear(self) -> None:
        self._posted = ()

    def _post(self, notice: Notice, until: float = math.inf) -> None:
        others = (posted for posted in self._posted if posted[0] != notice and time.monotonic() < posted[1])
        self._posted = (*others, (notice, until))[-_MOST_NOTICES:]


class WarningHandler(logging.Handler):
    """Posts each warning of reading and writing files on the board, where it stays until it is dismissed."""

    def __init__(self, board: Board) -> None:
        super().__init__(logging.WARNING)
        self._board = board

    def emit(self, record: logging.LogRecord) -> None:
        self._board.tell(record.getMessage())


def explain(error: BaseException) -> str:
    from maskraster.app.mistakes import MISTAKES

    if isinstance(error, MISTAKES):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    _log.error("A fault in the program", exc_info=error)
    return f"A fault in maskraster: {type(error).__name__}: {error}"
