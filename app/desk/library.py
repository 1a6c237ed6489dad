"""Past scans in a folder, each summed up with a thumbnail. Summaries are cached, since each takes a solve."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from maskraster.app.desk.notices import explain
from maskraster.app.files.home import home_folder
from maskraster.app.files.scanfile import read_scan

Stamp = tuple[int, int]


@dataclass(frozen=True)
class Summary:
    stamp: Stamp
    sample: str
    caption: str
    """When, how much and how it ended."""
    details: str
    thumbnail: np.ndarray | None = None


def scan_files(folder: Path) -> dict[Path, Stamp]:
    """The newest first, each with its time and size."""
    found = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.lower().endswith(".scan") and not entry.name.startswith("."):
                with suppress(FileNotFoundError):
                    facts = entry.stat()
                    found[Path(entry.path)] = facts.st_mtime_ns, facts.st_size
    return dict(sorted(found.items(), key=lambda item: item[1], reverse=True))


def summary_of(path: Path, stamp: Stamp) -> Summary:
    """A file that cannot be read gets a summary that says why."""
    cache = home_folder() / "thumbnails" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:24]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        kept = np.load(io.BytesIO(cache.read_bytes()), allow_pickle=False)
        if tuple(kept["stamp"]) == stamp:
            return Summary(stamp, *kept["texts"].tolist(), kept["thumbnail"] if kept["thumbnail"].size else None)
    try:
        summary = _summarise(path, stamp)
    except Exception as error:
        return Summary(stamp, path.stem, "Cannot be read", explain(error))
    with suppress(OSError):
        cache.parent.mkdir(exist_ok=True)
        thumbnail = np.zeros(0) if summary.thumbnail is None else summary.thumbnail
        np.savez(cache, stamp=stamp, texts=[summary.sample, summary.caption, summary.details], thumbnail=thumbnail)
    return summary


def _summarise(path: Path, stamp: Stamp) -> Summary:
    from maskraster.app.dataset import Dataset
    from maskraster.app.files.provenance import as_text, scan_facts
    from maskraster.app.imaging import picture_of
    from maskraster.app.mistakes import MISTAKES

    scan = read_scan(path)
    marks = [f"{len(scan.usable_readings())} readings", *([scan.outcome] if scan.outcome != "finished" else [])]
    when = scan.started[:16].replace("T", " ")
    caption = f"{when}\n{', '.join(marks)}" + ("\nSimulated" if scan.rig.simulated else "")
    thumbnail = None
    with suppress(*MISTAKES):
        picture = picture_of(Dataset.of_scan(scan), scan.recipe.method, live=True)
        thumbnail = None if picture.reconstruction.findings else picture.image
    return Summary(stamp, scan.recipe.sample or path.stem, caption, as_text(scan_facts(scan)), thumbnail)
