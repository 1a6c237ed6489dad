"""Episodes for training, from lessons that other processes draw meanwhile."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import count
from multiprocessing import get_context

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from maskraster.recon.learned.training.episode import SCENES_PER_SCAN, Episode, LoadedLesson
from maskraster.recon.learned.training.lesson import draw_lesson

LIFE = (9, 19)
"""The range of steps after which an episode ends."""
_EPISODES = 16
"""They take turns, so that successive updates see different scans and different stages of a solve."""
_USES = 12
"""Preparing a scan costs more than an update, so it comes with scenes for this many episodes."""


def episodes(seed: list[int], scans: int, width: int, workers: int, device: torch.device) -> Generator[Episode]:
    """The episode for each update, with `scans` scans in each. Training never waits for new lessons, but reuses old."""
    rng, lessons = np.random.default_rng(seed), deque[LoadedLesson](maxlen=_EPISODES * max(scans, 4))
    running: dict[int, tuple[Episode, int]] = {}
    with ProcessPoolExecutor(workers, get_context("spawn"), _one_thread) as pool:
        ordered = (pool.submit(draw_lesson, [*seed, n], _USES * SCENES_PER_SCAN) for n in count())
        pending = {next(ordered) for _ in range(2 * workers)}
        while True:
            done, pending = wait(pending, 0 if len(lessons) >= scans else None, FIRST_COMPLETED)
            lessons.extend(LoadedLesson(future.result(), device) for future in done)
            pending |= {next(ordered) for _ in done}
            if len(lessons) < scans:
                continue
            slot = int(rng.integers(_EPISODES))
            if slot not in running or running[slot][0].age >= running[slot][1]:
                size = lessons[rng.integers(len(lessons))].size
                alike = [lesson for lesson in lessons if lesson.size == size]
                chosen = [alike[index] for index in rng.integers(len(alike), size=scans)]
                running[slot] = Episode(rng, chosen, width), int(rng.integers(*LIFE))
            yield running[slot][0]


def _one_thread() -> None:
    threadpool_limits(1)
