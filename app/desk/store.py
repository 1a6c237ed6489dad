"""A model kept in a file of the user's own folder."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import BaseModel, ValidationError

from maskraster.app.common.atomic import replacing
from maskraster.app.common.home import home_folder
from maskraster.config.errors import UserError
from maskraster.config.model import changed


class Store[M: BaseModel]:
    """`value` changes at once; the file follows from a thread of its own."""

    def __init__(self, model: type[M], name: str, complain: Callable[[str], None]) -> None:
        self._path, self._complain = home_folder() / name, complain
        self._writer = ThreadPoolExecutor(1, name)
        self.lock = threading.RLock()
        self.value = self._written = self._read(model)

    def change(self, **changes: Any) -> None:
        with self.lock:
            self.value = changed(self.value, **changes)
            self._writer.submit(self._write)

    def flush(self) -> None:
        self._writer.submit(self._write).result()

    def _read(self, model: type[M]) -> M:
        try:
            return model.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return model()
        except ValidationError:
            kept = self._path.replace(self._path.with_suffix(".unreadable"))
            self._complain(f"{self._path} is damaged or from a newer maskraster. It is kept as {kept.name}.")
            return model()

    def _write(self) -> None:
        if (value := self.value) != self._written:
            try:
                with replacing(self._path) as partial:
                    partial.write_text(value.model_dump_json(indent=1), "utf-8")
                self._written = value
            except UserError as error:
                self._complain(str(error))
