"""Python's thread switch interval. Beside a busy solver, every exchange with an instrument waits that long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from maskraster.recon.threads import SharedSetting

SWITCH_INTERVAL_S = 0.001
"""On Windows, CPython rounds it down to whole milliseconds, so with less a waiting thread spins instead of sleeping."""
_HALF_STEP_S = 0.5e-6
"""CPython truncates the interval to microseconds, and would take one off some of the values that it reports."""


@SharedSetting
@contextmanager
def quick_switching() -> Iterator[None]:
    """Shorten the interval while any scan needs it."""
    usual_s = sys.getswitchinterval() + _HALF_STEP_S
    sys.setswitchinterval(min(usual_s, SWITCH_INTERVAL_S))
    yield
    sys.setswitchinterval(usual_s)
