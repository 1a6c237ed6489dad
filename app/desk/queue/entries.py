"""Scans that wait their turn. The queue outlives the program."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated, Any
from uuid import uuid4

from pydantic import Field, NonNegativeInt

from maskraster.app.common.home import exclusive
from maskraster.app.desk.queue.kept_settings import QueuedSettings
from maskraster.app.desk.settings import Setup
from maskraster.app.desk.store import Store
from maskraster.app.files.rigs import load_rig
from maskraster.config.errors import UserError
from maskraster.config.model import Model, changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig

MAX_ENTRIES = 2000
MAX_REPEATS = 9999


class Entry(Model):
    key: str = Field(default_factory=lambda: uuid4().hex)
    recipe: Recipe
    setup: Setup
    settings: QueuedSettings | None = None
    """Release 0.1 kept none, so its entries run with those of the rig."""
    repeats: Annotated[int, Field(ge=1, le=MAX_REPEATS)] = 1
    ask_first: bool = False
    """Whether to wait for the operator to change the sample."""
    done: NonNegativeInt = 0
    begun: str | None = None
    """The file of a repeat that has begun and not finished. It is resumed, not taken again."""

    @property
    def left(self) -> int:
        return max(self.repeats - self.done, 0)

    def rig_from(self, saved: Rig) -> Rig:
        """The rig to scan with, given the one that is saved now. It raises `UserError` if that no longer suits."""
        return self.setup.applied_to(self.settings.applied_to(saved) if self.settings else saved)


class _Entries(Model):
    entries: tuple[Entry, ...] = ()


class ScanQueue:
    """Any thread may edit it, also while it runs. It belongs to the console that was opened first."""

    def __init__(self, complain: Callable[[str], None]) -> None:
        self._store = Store(_Entries, "queue.json", complain)
        self.flush = self._store.flush
        self._ownership, self._refusal = ExitStack(), ""
        try:
            self._ownership.enter_context(exclusive("the queue", "Another console has the queue. Add the scan there."))
        except UserError as error:
            self._refusal = str(error)

    def close(self) -> None:
        self.flush()
        self._ownership.close()

    @property
    def entries(self) -> tuple[Entry, ...]:
        return () if self._refusal else self._store.value.entries

    @property
    def left(self) -> int:
        return sum(entry.left for entry in self.entries)

    def next(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.left), None)

    def add(self, recipe: Recipe, setup: Setup, repeats: int = 1) -> Entry:
        """Queue a scan with the settings that its rig's file has now.

        A scan of another sample than the one before it starts with a prompt to change it.
        Raises: `UserError` if the rig cannot be read, or the queue is full or belongs to another console.
        """
        settings = QueuedSettings.of(load_rig(setup.rig))
        with self._store.lock:
            if self._refusal:
                raise UserError(self._refusal)
            if len(self.entries) >= MAX_ENTRIES:
                raise UserError(f"The queue holds at most {MAX_ENTRIES} entries. Clear finished ones, or use repeats.")
            other_sample = bool(self.entries) and self.entries[-1].recipe.sample != recipe.sample
            entry = Entry(
                recipe=recipe.scheduled(), setup=setup, settings=settings, repeats=repeats, ask_first=other_sample
            )
            self._store.change(entries=(*self.entries, entry))
        return entry

    def edit(self, key: str, **changes: Any) -> None:
        self._replace(key, lambda entry: changed(entry, "The queue", **changes))

    def count_one(self, key: str) -> None:
        """One repeat is over, finished or skipped."""
        self._replace(key, lambda entry: changed(entry, done=entry.done + 1, begun=None))

    def move(self, key: str, places: int) -> None:
        with self._store.lock:
            entries = list(self.entries)
            index = [entry.key for entry in entries].index(key)
            entries.insert(max(index + places, 0), entries.pop(index))
            self._store.change(entries=entries)

    def remove(self, key: str) -> None:
        with self._store.lock:
            self._store.change(entries=[entry for entry in self.entries if entry.key != key])

    def clear_finished(self) -> None:
        with self._store.lock:
            self._store.change(entries=[entry for entry in self.entries if entry.left])

    def _replace(self, key: str, edited: Callable[[Entry], Entry]) -> None:
        with self._store.lock:
            self._store.change(entries=[edited(entry) if entry.key == key else entry for entry in self.entries])
