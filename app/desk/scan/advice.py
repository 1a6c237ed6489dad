"""What an operator should know of a plan before starting it: above all, that sweeping would be quicker."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

from maskraster.app.acquisition.goals import has_goal
from maskraster.app.acquisition.planning import Plan, Planner
from maskraster.app.common.formatting import duration, quantity
from maskraster.config.model import changed
from maskraster.drivers.lockin import ladder

_WORTHWHILE_GAIN, _WORTHWHILE_S = 1.4, 10.0
_NEARLY_TOP_SPEED = 0.9
_TIME_CONSTANTS_S = ladder((1, 3), 1e-3, 3e4)
_MOST_SHORTENING = 10.5
"""A long time constant was chosen for a weak signal, which a far shorter one would drown."""


def advice_on(planner: Planner, plan: Plan) -> list[str]:
    recipe, advice = planner.recipe, []
    if has_goal(recipe) and not recipe.readings and not recipe.duration_s and planner.geometry.plate:
        advice.append("A stop rule only shortens a scan. Raise Readings to give it room.")
    if reason := planner.timing.why_not_sweep:
        return advice + [f"{reason}, so the scan will stop at each position."] * (recipe.motion == "continuous")
    if recipe.order == "progressive" and (quicker := " ".join(_quicker_ways(planner, plan))):
        advice.append(quicker)
    return advice


def _quicker_ways(planner: Planner, plan: Plan) -> Iterator[str]:
    def seconds(other: Planner) -> float:
        """For as many readings: sweeps round their count to whole lines."""
        return (swept := other.plan()).duration_s * plan.count / swept.count

    as_many = changed(planner.recipe, motion="continuous", readings=str(plan.count), duration_s=None)
    sweeping, swept_s = replace(planner, recipe=as_many), plan.duration_s
    if not planner.timing.sweeps:
        if not _worthwhile(swept_s := seconds(sweeping), plan.duration_s):
            return  # the detector limits the speed, and the stops do not
        yield f"Continuous motion would take {duration(round(swept_s))} for as many readings."
    hurried = _hurried(sweeping)
    if hurried is not sweeping and _worthwhile(hurried_s := seconds(hurried), swept_s):
        shorter_s = hurried.detector.time_constant_s
        yield (
            f"With a time constant of {quantity(shorter_s, 's')} (Rig page) it would take "
            f"{duration(round(hurried_s))}, with {sqrt(planner.detector.time_constant_s / shorter_s):.1f} times the "
            "noise in a reading."
        )


def _worthwhile(seconds: float, instead_of_s: float) -> bool:
    return instead_of_s > max(_WORTHWHILE_GAIN * seconds, seconds + _WORTHWHILE_S)


def _hurried(sweeping: Planner) -> Planner:
    """With a time constant no shorter than the stage can make use of."""
    detector, own = sweeping.detector, sweeping.detector.time_constant_s
    options = [
        replace(sweeping, detector=replace(detector, time_constant_s=t, settling_s=detector.settling_s * t / own))
        for t in _TIME_CONSTANTS_S
        if own / _MOST_SHORTENING < t < own
    ] + [sweeping]
    top = options[0].timing.sweep.speed
    return next(option for option in reversed(options) if option.timing.sweep.speed >= _NEARLY_TOP_SPEED * top)
