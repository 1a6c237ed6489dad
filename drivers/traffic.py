"""The log of every byte sent to and received from the instruments, for support."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maskraster.config.errors import UserError

TRAFFIC = logging.getLogger("maskraster.traffic")


@contextmanager
def logging_traffic(path: Path | None) -> Iterator[None]:
    """Append the traffic to this file while the block runs. None logs nothing."""
    if path is None:
        yield
        return
    if path.suffix.lower() == ".scan":
        raise UserError(f"The traffic log is text, and would damage {path}. Give it a name such as traffic.log.")
    try:
        handler = logging.FileHandler(path, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write the traffic log {path}: {error.strerror}. Choose another place.") from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    level = TRAFFIC.level
    TRAFFIC.addHandler(handler)
    TRAFFIC.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        TRAFFIC.setLevel(level)
        TRAFFIC.removeHandler(handler)
        handler.close()
