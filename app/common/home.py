"""The program's own folder for this user, and the locks kept in it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from maskraster.config.errors import UserError


def home_folder() -> Path:
    folder = Path(os.environ.get("MASKRASTER_HOME") or user_data_path("maskraster", appauthor=False))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(folder, error) from None
    return folder


@contextmanager
def exclusive(resource: str, refusal: str) -> Iterator[None]:
    """Hold `resource` against every other holder. The system frees it if the program dies."""
    name = hashlib.sha256(os.fsencode(resource)).hexdigest()[:24]
    lock = FileLock(home_folder() / "locks" / name, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(refusal) from None
    except OSError as error:
        raise _unusable(home_folder(), error) from None
    try:
        yield
    finally:
        lock.release()


def _unusable(folder: Path, error: OSError) -> UserError:
    return UserError(f"Cannot use the program's folder {folder}: {error.strerror}. Set MASKRASTER_HOME to another.")
