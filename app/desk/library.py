"""Past scans in a folder, each summed up with a thumbnail. Summaries are cached, since each takes a solve."""

import hashlib
import io
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from maskraster.app.common.home import home_folder
from maskraster.app.desk.notices import explain
from maskraster.app.desk.scan.recipes import series_in_words
from maskraster.app.files.scanfile import read_scan
from maskraster.app.files.series import SERIES_SUFFIX, SeriesFolder, is_series

Stamp = tuple[int, int]
_BATCH_S = 0.25
_THUMBNAIL_SIDE = 256


@dataclass(frozen=True)
class Summary:
    stamp: Stamp
    sample: str
    """Empty if it has no name."""
    caption: str
    """When, how much and how it ended, a line each."""
    facts: Sequence[tuple[str, str]] = ()
    unfinished: bool = False
    thumbnail: np.ndarray | None = None
    levels: tuple[float, float] = (0.0, 1.0)
    started: float | None = None
    """In seconds since 1970. None for a scan that is running or cannot be read."""

    @property
    def notes(self) -> str:
        return dict(self.facts).get("Notes", "")

    @cached_property
    def words(self) -> str:
        return " ".join([self.sample, self.caption, self.notes]).casefold()


class Library:
    def __init__(self) -> None:
        self.paths: list[Path] = []
        self.summaries: dict[Path, Summary] = {}
        self.behind = False
        """Whether `catch_up` has more to do."""

    def catch_up(self, folder: Path, running: Path | None) -> None:
        """List the folder, and sum up what is new for a moment, the newest first."""
        self.behind, files = False, scan_files(folder)
        known = {path: summary for path in files if (summary := self.summaries.get(path))}
        if running in files:
            known[running] = Summary(files[running], running.stem, "Running")
        new = [path for path, stamp in files.items() if path not in known or known[path].stamp != stamp]
        deadline = time.monotonic() + _BATCH_S
        while new and time.monotonic() < deadline:
            path = new.pop(0)
            known[path] = summary_of(path, files[path])

        def age(path: Path) -> float:
            """Editing or copying a scan does not make it the newest."""
            return -((known[path].started if path in known else None) or files[path][0] / 1e9)

        # Scans that began within one second follow their numbers.
        self.paths, self.summaries, self.behind = sorted(sorted(files, reverse=True), key=age), known, bool(new)

    def matching(self, search: str) -> list[Path]:
        if not (words := search.casefold().split()):
            return self.paths
        texts = ((path, f"{path.name.casefold()} {summary.words}") for path, summary in self.summaries.items())
        found = {path for path, text in texts if all(word in text for word in words)}
        return [path for path in self.paths if path in found]


def scan_files(folder: Path) -> dict[Path, Stamp]:
    """The newest first, each with its time and size."""
    found = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.lower().endswith((".scan", SERIES_SUFFIX)) and not entry.name.startswith("."):
                with suppress(FileNotFoundError):
                    facts = entry.stat()  # a series' folder changes with the journal of each commit in it
                    found[Path(entry.path)] = facts.st_mtime_ns, facts.st_size
    return dict(sorted(found.items(), key=lambda item: item[1], reverse=True))


def summary_of(path: Path, stamp: Stamp) -> Summary:
    """A file that cannot be read gets a summary that says why."""
    cache = home_folder() / "thumbnails" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:24]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        kept = np.load(io.BytesIO(cache.read_bytes()), allow_pickle=False)
        kept_stamp, sample, caption, facts, unfinished, levels, started = json.loads(kept["texts"].tobytes())
        if tuple(kept_stamp) == stamp:
            return Summary(stamp, sample, caption, facts, unfinished, kept.get("thumbnail"), tuple(levels), started)
    try:
        summary = (_summarise_series if is_series(path) else _summarise)(path, stamp)
    except Exception as error:
        return Summary(stamp, path.stem, "Cannot be read", [("Why", explain(error))])
    with suppress(OSError):
        cache.parent.mkdir(exist_ok=True)
        names = "stamp", "sample", "caption", "facts", "unfinished", "levels", "started"
        texts = json.dumps([getattr(summary, name) for name in names])
        arrays: dict[str, Any] = {} if summary.thumbnail is None else {"thumbnail": summary.thumbnail}
        np.savez(cache, texts=np.frombuffer(texts.encode(), np.uint8), **arrays)
    return summary


def _summarise_series(path: Path, stamp: Stamp) -> Summary:
    """It has the thumbnail and the details of its middle scan."""
    folder = SeriesFolder.read(path)
    finished, count, recipe = folder.finished(), folder.series.count, folder.recipe
    middle = _summarise(folder.scan_path(finished[len(finished) // 2]), stamp) if finished else Summary(stamp, "", "")
    unfinished = len(finished) < count
    marks = ["simulated"] * folder.rig.simulated + [f"{len(finished)} finished"] * unfinished
    lines = folder.created[:16].replace("T", " "), f"Series of {count} scans", ", ".join(marks)
    own = {"Series": ", ".join([f"{len(finished)} of {count} scans", *series_in_words(recipe)]), "Notes": recipe.notes}
    facts = [pair for pair in own.items() if pair[1]] + [
        pair for pair in middle.facts if pair[0] not in (*own, "Scan", "Settings")
    ]
    started = datetime.fromisoformat(folder.created).timestamp()
    return replace(
        middle, sample=recipe.sample, caption="\n".join(lines), facts=facts, unfinished=unfinished, started=started
    )


def _summarise(path: Path, stamp: Stamp) -> Summary:
    from maskraster.app.datasets.dataset import Dataset
    from maskraster.app.export.provenance import scan_facts
    from maskraster.app.mistakes import MISTAKES
    from maskraster.app.pipeline import picture_of

    scan = read_scan(path)
    unfinished = scan.outcome != "finished"
    marks = [*(["simulated"] if scan.rig.simulated else []), *([scan.outcome] if unfinished else [])]
    lines = (scan.started[:16].replace("T", " "), f"{len(scan.usable_readings())} readings", ", ".join(marks))
    thumbnail, levels = None, (0.0, 1.0)
    with suppress(*MISTAKES):
        picture = picture_of(Dataset.of_scan(scan), scan.recipe.method, live=True)
        every = -(-max(picture.image.shape) // _THUMBNAIL_SIDE)
        thumbnail, levels = picture.image[::every, ::every].copy(), picture.levels
    facts = [(fact.label, fact.text) for fact in scan_facts(scan)]
    started = datetime.fromisoformat(scan.started).timestamp()
    return Summary(stamp, scan.recipe.sample, "\n".join(lines), facts, unfinished, thumbnail, levels, started)
