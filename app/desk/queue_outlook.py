"""What the queue will take, and what would stop it, found out before the night instead of during it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from maskraster.app.desk.estimate import Pace, estimate
from maskraster.app.desk.notices import explain
from maskraster.app.desk.queue import Entry
from maskraster.app.desk.settings import Setup, reality
from maskraster.app.files.rigs import load_rig
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig


@dataclass
class Outlook:
    seconds: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Both by the key of an entry that has scans left."""
    rigs: dict[Setup, str] = field(default_factory=dict)
    readings: int = 0
    moves_a_real_rig: bool = False


def outlook(entries: Iterable[Entry], seen: Mapping[str, Pace]) -> Outlook:
    found = Outlook()

    @cache
    def rig_of(setup: Setup) -> Rig:
        rig = setup.applied_to(saved := load_rig(setup.rig))
        found.rigs[setup] = f"{rig.name} ({reality(rig, saved).lower()})"
        return rig

    @cache
    def size_of(setup: Setup, recipe: Recipe) -> tuple[int, float]:
        plan = estimate(rig_of(setup), recipe, seen)
        return plan.count, plan.duration_s or 0.0

    for entry in entries:
        try:
            rig_of(entry.setup)
            if entry.left:
                count, seconds = size_of(entry.setup, changed(entry.recipe, sample="", notes=""))
                found.seconds[entry.key] = entry.left * seconds
                found.moves_a_real_rig |= not rig_of(entry.setup).simulated
                found.readings += entry.left * count
        except Exception as error:
            if entry.left:
                found.problems[entry.key] = f"{entry.recipe.sample or 'A queued scan'} cannot run. {explain(error)}"
    return found
