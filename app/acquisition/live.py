"""Reconstructs the newest readings in a thread of its own. It never delays a scan, and its failure never ends one."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Picture
from maskraster.app.pipeline import picture_of
from maskraster.config.waves import WaveSetup
from maskraster.recon import Memory
from maskraster.recon.limits import READINGS_TO_PREVIEW

_SHORTEST_REST_S = 0.05
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    """One point of the convergence curve."""

    readings: int
    time_s: float
    psnr_db: float
    method: str


class LiveWorker:
    def __init__(self, snapshot: Callable[[], Scan], name: str, on_picture: Callable[[Picture], None]) -> None:
        self._snapshot, self._name, self._on_picture = snapshot, name, on_picture
        self.picture: Picture | None = None
        self.history: list[Progress] = []
        self.failure: str | None = None
        """Why the newest readings gave no picture."""
        self.method: str | None = None
        """Set it to preview by another method than the recipe's."""
        self.waves: WaveSetup | None = None
        """Set it to focus otherwise than the rig says."""
        self._memory = Memory()
        self._stale = self._busy = self._closing = self._hurry = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="live reconstruction", daemon=True)
        self._thread.start()

    def refresh(self) -> None:
        with self._changed:
            self._stale = True
            self._changed.notify_all()

    def catch_up(self) -> None:
        with self._changed:
            self._hurry = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._stale and not self._busy)
            self._hurry = False

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def update(self, scan: Scan, live: bool) -> None:
        try:
            dataset = replace(Dataset.of_scan(scan, self._name), given_waves=self.waves)
            picture = picture_of(dataset, self.method or scan.recipe.method, live, self._memory)
        except Exception as error:
            _log.debug("No picture", exc_info=True)
            self.failure = str(error) or type(error).__name__
            return
        result = picture.reconstruction
        count = len(picture.dataset.measurements)
        point = Progress(count, scan.bench_time_s, result.psnr_db, result.method)
        self.history = [*(earlier for earlier in self.history if earlier.readings < count), point]
        self.picture, self.failure = picture, None
        self._on_picture(picture)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stale or self._closing)
                if self._closing:
                    return
                self._stale, self._busy = False, True
            started = time.perf_counter()
            if len((scan := self._snapshot()).readings) >= READINGS_TO_PREVIEW:
                self.update(scan, live=True)
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                # Resting leaves the processor to the scan and the console.
                rest_s = max((time.perf_counter() - started) / 2, _SHORTEST_REST_S)
                self._changed.wait_for(lambda: self._closing or self._hurry, rest_s)
