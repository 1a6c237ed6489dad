"""Python's thread switch interval. Beside a busy solver, every exchange with an instrument waits that long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SWITCH_INTERVAL_S = 0.001
"""On Windows, CPython rounds it down to whole milliseconds, so with less a waiting thread spins instead of sleeping."""
_HALF_STEP_S = 0.5e-6
"""CPython truncates the interval to microseconds, and would take one off some of the values that it reports."""

_lock = threading.Lock()
_users = 0
_usual_s = 0.0


@contextmanager
def quick_switching() -> Iterator[None]:
    """Shorten the interval. It belongs to the whole process, so the last of several users restores it."""
    global _users, _usual_s
    with _lock:
        if not _users:
            _usual_s = sys.getswitchinterval() + _HALF_STEP_S
            sys.setswitchinterval(min(_usual_s, SWITCH_INTERVAL_S))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                sys.setswitchinterval(_usual_s)
