"""Names for files that nobody wants to name."""

import re
from datetime import date
from pathlib import Path

from maskraster.config.errors import UserError

BIN, CALIBRATIONS = "binned-scans", "calibration-scans"
"""Folders beside the scans."""
_LONGEST = 48


def file_stem(text: str) -> str:
    """Safe on every file system and in a shell. Letters of any script stay."""
    return re.sub(r"[\W_]+", "-", text).strip("-")[:_LONGEST].rstrip("-")


def next_scan_path(folder: Path, sample: str) -> Path:
    """Date, the day's running number and sample, so that names sort by time: 2027-03-14_007_pliers.scan."""
    today = date.today().isoformat()
    taken = (path for place in (folder, folder / BIN) for path in place.glob(f"{today}_*"))
    numbers = (re.match(rf"{today}_(\d+)", path.name) for path in taken)
    number = max((int(found[1]) for found in numbers if found), default=0) + 1
    return folder / f"{today}_{number:03}_{file_stem(sample) or 'scan'}.scan"


def made_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make the folder {folder}: {error.strerror}. Choose another in Settings.") from None
    return folder
