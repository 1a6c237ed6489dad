"""What an unattended scan needs: room on the disk, a computer that stays awake, and a way to call for help."""

import os
import shutil
import subprocess
import threading
from contextlib import AbstractContextManager
from pathlib import Path

from maskraster.config.errors import UserError

_BYTES_A_READING = 150
_SPARE_BYTES = 5_000_000


def require_disk_space(path: Path, readings: int, samples_a_trace: int = 0, more_bytes: int = 0) -> None:
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    needed = int(1.2 * readings * (_BYTES_A_READING + 8 * samples_a_trace)) + more_bytes + _SPARE_BYTES
    if (free := shutil.disk_usage(path.parent).free) < needed:
        raise UserError(
            f"The {'series' if more_bytes else 'scan'} needs about {needed / 1e6:.0f} MB, "
            f"but {path.parent.absolute()} has {free / 1e6:.0f} MB free. "
            "Free some space or choose another place."
        )


def staying_awake() -> AbstractContextManager[object]:
    from wakepy import keep

    # A computer with no power manager to ask does not doze off either.
    return keep.running(on_fail="pass")


def notify(command: str, event: str, path: Path, message: str) -> None:
    """Start the user's command. The facts go in its environment, so no text of a scan is ever run."""
    facts = {"MASKRASTER_EVENT": event, "MASKRASTER_FILE": str(path.absolute()), "MASKRASTER_MESSAGE": message}
    process = subprocess.Popen(command, shell=True, env=os.environ | facts, stdin=subprocess.DEVNULL)
    threading.Thread(target=process.wait, name="user's command", daemon=True).start()
