"""Keeps files, devices, solvers and slow imports off the event loop."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from maskraster.app.desk.notices import explain

BREATH_MS = 2
"""Between the steps of work that must stay on the event loop. With no delay Qt would run them back to back."""


class _Request(NamedTuple):
    work: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Callable[[str], object]


class Background(QObject):
    """One piece of work at a time. Of those asked for meanwhile, only the newest follows."""

    _ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: _Request | None = None
        self._next: _Request | None = None
        self._outcome: tuple[bool, Any] = (False, None)
        self._wanted = True
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def run(self, work: Callable[[], Any], done: Callable[[Any], object], failed: Callable[[str], object]) -> None:
        """`done` gets the result, or `failed` a message for the operator, on the event loop."""
        self._next = _Request(work, done, failed)
        if not self._running:
            self._start_next()

    def cancel(self) -> None:
        """Nothing asked for so far reports back."""
        self._next, self._wanted = None, False

    def _start_next(self) -> None:
        self._running, self._next, self._wanted = self._next, None, True
        if self._running:
            threading.Thread(target=self._work, args=(self._running.work,), name="console work").start()

    def _work(self, work: Callable[[], Any]) -> None:
        try:
            self._outcome = True, work()
        except Exception as error:
            self._outcome = False, explain(error)
        with suppress(RuntimeError):  # the window may have closed meanwhile
            self._ended.emit()

    def _deliver(self) -> None:
        request, wanted, (succeeded, result) = self._running, self._wanted, self._outcome
        assert request
        self._outcome = (False, None)
        self._start_next()
        if wanted:
            (request.done if succeeded else request.failed)(result)
