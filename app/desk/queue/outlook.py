"""What the queue will take, and what would stop it, found out before the night instead of during it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from maskraster.app.desk.notices import explain
from maskraster.app.desk.queue.entries import Entry
from maskraster.app.desk.scan.forecast import Forecast, InstrumentInfo, forecast
from maskraster.app.desk.settings import reality
from maskraster.app.files.rigs import load_rig

_NO_PART_IN_A_PLAN = {"recipe": {"sample", "notes"}}


@dataclass
class Outlook:
    rigs: dict[str, str] = field(default_factory=dict)
    """By an entry's key: its rig, and those of its settings that the rig no longer has."""
    seconds: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Both by the key of an entry that has scans left."""
    caveat: str = ""
    """Why the time is only a guess, if it is."""
    readings: int = 0
    moves_a_real_rig: bool = False


def outlook(entries: Iterable[Entry], seen: Mapping[str, InstrumentInfo]) -> Outlook:
    found, saved_rig, plans = Outlook(), cache(load_rig), dict[str, Forecast]()
    for entry in entries:
        try:
            rig = entry.rig_from(saved := saved_rig(entry.setup.rig))
            own = entry.settings.differences(saved) if entry.settings else []
            found.rigs[entry.key] = " · ".join([f"{rig.name} ({reality(rig, saved).lower()})", *own])
            if entry.left:
                alike = entry.model_dump_json(include={"recipe", "setup", "settings"}, exclude=_NO_PART_IN_A_PLAN)
                if alike not in plans:
                    plans[alike] = forecast(rig, entry.recipe, seen)
                plan = plans[alike]
                found.seconds[entry.key] = entry.left * (plan.duration_s or 0.0)
                found.caveat = found.caveat or plan.remark
                found.moves_a_real_rig |= not rig.simulated
                found.readings += entry.left * plan.count * plan.scans
        except Exception as error:
            if entry.left:
                found.problems[entry.key] = f"{entry.recipe.sample or 'A queued scan'} cannot run. {explain(error)}"
    return found
