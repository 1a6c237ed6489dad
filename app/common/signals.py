"""Being told to end must stop the stage, as Ctrl-C does."""

import signal
from collections.abc import Callable
from types import FrameType


def on_being_told_to_end(handler: Callable[[int, FrameType | None], object]) -> None:
    """A signal that the caller's shell ignores, as under nohup, stays ignored."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
