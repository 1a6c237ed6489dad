"""What the console tells or asks the operator, above whichever page is open."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

_MOST_NOTICES = 2
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notice:
    kind: Literal["info", "question", "error"]
    text: str
    answers: Mapping[str, Callable[[], object]] = field(default_factory=dict, compare=False)
    """A button for each, the likely one first. None of them blocks."""
    jog: Callable[[float, float], None] | None = field(default=None, compare=False)
    """Set while the stage may be moved by hand, by so many millimetres in X and Y."""
    about: object = None
    """Tells apart two questions that have the same words."""


class Board:
    """Notices that stay until they are answered, or until the next scan starts. Any thread may post one."""

    def __init__(self) -> None:
        self.notices: tuple[Notice, ...] = ()

    def complain(self, text: str) -> None:
        self._post(Notice("error", text, {"Dismiss": lambda: self.remove(text)}))

    def tell(self, text: str, **offers: Callable[[], object]) -> None:
        self._post(Notice("info", text, {**offers, "Dismiss": lambda: self.remove(text)}))

    def remove(self, text: str) -> None:
        self.notices = tuple(notice for notice in self.notices if notice.text != text)

    def clear(self) -> None:
        self.notices = ()

    def _post(self, notice: Notice) -> None:
        self.remove(notice.text)
        self.notices = (*self.notices, notice)[-_MOST_NOTICES:]


def explain(error: BaseException) -> str:
    from maskraster.app.mistakes import MISTAKES

    if isinstance(error, MISTAKES):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    _log.error("A fault in the program", exc_info=error)
    return f"A fault in maskraster: {type(error).__name__}: {error}"
