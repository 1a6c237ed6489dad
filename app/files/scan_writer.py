"""Appends to a scan file from a thread of its own, so that commits overlap the next move."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from maskraster.app.common.atomic import replacing
from maskraster.app.common.home import exclusive
from maskraster.app.files import scanfile
from maskraster.app.files.scan import Event, Flag, Reading, Scan
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe

MAX_UNSAVED = 256
"""Readings that may wait for a commit before the scan is held up."""
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space",
    sqlite3.SQLITE_BUSY: "Close the other program that has the file open",
    sqlite3.SQLITE_READONLY: "Check that the file is still in its place, and that you may write to it and its folder",
    sqlite3.SQLITE_CANTOPEN: "Check that the drive is connected, and that you may write to the file's folder",
}


class StorageError(UserError):
    """A commit failed. What it held stays in memory until `retry` succeeds."""


def cause_and_remedy(error: sqlite3.Error) -> str:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return f"{error}. {_REMEDIES.get(primary_code, 'Check that the drive is connected and has free space')}"


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def sole_writer(path: Path) -> AbstractContextManager[None]:
    return exclusive(os.path.normcase(path.resolve()), f"Another scan or program is writing {path}.")


def create_scan_file(path: Path, scan: Scan) -> None:
    """The file appears whole or not at all."""
    with replacing(path) as partial:
        try:
            with closing(scanfile.connect(partial)) as connection, connection:
                connection.executescript(f"PRAGMA journal_mode = MEMORY; BEGIN; {scanfile.SCHEMA}")
                for statement in scanfile.initial_statements(scan):
                    connection.execute(*statement)
        except sqlite3.Error as error:
            raise UserError(f"Cannot write {path}: {cause_and_remedy(error)}.") from None


class ScanWriter:
    """`scan` changes at once, for the engine; `snapshot` and `on_saved` give only what is on disk."""

    def __init__(self, path: Path, scan: Scan, on_saved: Callable[[Sequence[Reading]], None]) -> None:
        self.path, self.scan, self._on_saved = path, scan, on_saved
        self.saved, self.saved_usable = len(scan.readings), len(scan.usable_readings())
        self._waiting: list[scanfile.Statement] = []
        self._failure: str | None = None
        self._closing = False
        self._changed = threading.Condition()
        self._connection = scanfile.connect(path)
        # A write-ahead log would leave a copy of the main file alone incomplete.
        self._connection.executescript("PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL")
        self._thread = threading.Thread(target=self._commit_as_they_come, name="scan file")
        self._thread.start()

    def snapshot(self) -> Scan:
        with self._changed:
            scan = self.scan
            return replace(scan, readings=scan.readings[: self.saved], events=scan.events[:], arrays=dict(scan.arrays))

    def append(self, reading: Reading) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or len(self.scan.readings) - self.saved < MAX_UNSAVED)
            self._queue(scanfile.reading_statement(len(self.scan.readings), reading))
            self.scan.readings.append(reading)

    def flag(self, indices: Iterable[int], flags: Flag) -> None:
        """Flag earlier readings, all in one commit. Their rows stay as they were taken."""
        with self._changed:
            flagged = np.fromiter(indices, int)
            self.saved_usable -= int(self.scan.is_usable[flagged[flagged < self.saved]].sum())
            self.scan.readings.flag(flagged, flags)
            for index in flagged.tolist():
                self._queue(scanfile.flag_statement(index, flags))

    def log(self, kind: str, message: str) -> None:
        event = Event(timestamp(), kind, message)
        self.scan.events.append(event)
        self._queue(scanfile.event_statement(event))

    def set_array(self, name: str, array: np.ndarray) -> None:
        with self._changed:
            self.scan.arrays[name] = array
            self._queue(scanfile.array_statement(name, array))

    def set_plan(self, plan: np.ndarray, recipe: Recipe) -> None:
        with self._changed:
            self.scan.recipe = recipe
            self._queue(scanfile.header_statement("recipe", recipe.model_dump(mode="json")))
            self.set_array("plan", plan)

    def begin(self, started: str) -> None:
        """Once all that the scan waited for has come."""
        with self._changed:
            self.scan.started = started
            self._queue(scanfile.header_statement("started", started))

    def add_conditions(self, conditions: dict[str, Any]) -> None:
        with self._changed:
            self.scan.conditions = self.scan.conditions | conditions
            self._queue(scanfile.header_statement("conditions", self.scan.conditions))

    def set_outcome(self, outcome: str) -> None:
        self.scan.outcome = outcome
        self._queue(scanfile.header_statement("outcome", outcome))

    def check(self) -> None:
        if self._failure:
            raise StorageError(
                f"Cannot write {self.path}: {self._failure}, then resume the scan. Its {self.saved} readings are safe."
            )

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or not self._waiting)
        self.check()

    def retry(self) -> None:
        with self._changed:
            self._failure = None
            self._changed.notify_all()
        self.flush()

    def close(self) -> None:
        try:
            self.retry()
        finally:
            with self._changed:
                self._closing = True
                self._changed.notify_all()
            self._thread.join()
            self._connection.close()

    def _queue(self, statement: scanfile.Statement) -> None:
        with self._changed:
            self._waiting.append(statement)
            self._changed.notify_all()

    def _commit_as_they_come(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or (self._waiting and not self._failure))
                if self._closing:
                    return
                batch, count = self._waiting[:], len(self.scan.readings)
            failure = self._commit(batch)
            with self._changed:
                self._failure = failure
                if not failure:
                    readings = self.scan.readings[self.saved : count]
                    self.saved, self.saved_usable = count, self.saved_usable + int(np.sum(readings.table["flags"] == 0))
                    self._on_saved(readings)
                    if readings.store:
                        readings.store.let_go(count, scanfile.trace_loader(self.path, self.scan.started))
                    del self._waiting[: len(batch)]
                self._changed.notify_all()

    def _commit(self, batch: list[scanfile.Statement]) -> str | None:
        try:
            with scanfile.COMMITTING, self._connection:
                scanfile.migrate(self._connection)
                for statement in batch:
                    self._connection.execute(*statement)
        except sqlite3.Error as error:
            return cause_and_remedy(error)
        return None
