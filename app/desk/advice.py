"""What an operator should know of a plan before starting it: above all, that sweeping would be quicker."""

from dataclasses import replace

from maskraster.app.acquisition.goals import has_goal
from maskraster.app.acquisition.planning import Plan, Planner
from maskraster.app.files.wording import duration, quantity
from maskraster.config.model import changed
from maskraster.drivers.lockin import ladder

_WORTHWHILE_GAIN, _WORTHWHILE_S = 1.4, 10.0
_NEARLY_TOP_SPEED = 0.9
_TIME_CONSTANTS_S = ladder((1, 3), 1e-3, 3e4)


def advice_on(planner: Planner, plan: Plan) -> list[str]:
    recipe, advice = planner.recipe, []
    if has_goal(recipe) and not recipe.readings and not recipe.duration_s and not recipe.region:
        advice.append("A stop rule only shortens a scan. Raise Readings to give it room.")
    if reason := planner.pace.why_not_sweep:
        return advice + [f"{reason}, so the scan will stop at each position."] * (recipe.motion == "continuous")
    if recipe.order == "progressive" and (quicker := _quicker_by_sweeping(planner, plan)):
        advice.append(quicker)
    return advice


def _quicker_by_sweeping(planner: Planner, plan: Plan) -> str | None:
    as_many = changed(planner.recipe, motion="continuous", readings=str(plan.count), duration_s=None)
    sweeping = replace(planner, recipe=as_many)
    quickest = _at_top_speed(sweeping)

    def time_if_quicker(other: Planner, than_s: float) -> tuple[str | None, float]:
        seconds = (swept := other.plan()).duration_s * plan.count / swept.count
        worthwhile = than_s > max(_WORTHWHILE_GAIN * seconds, seconds + _WORTHWHILE_S)
        return (duration(round(seconds)), seconds) if worthwhile else (None, than_s)

    swept, best_s = time_if_quicker(sweeping, plan.duration_s)
    hurried, _ = time_if_quicker(quickest, best_s)
    first = f"Continuous motion would take {swept} for as many readings." if swept else ""
    if not hurried:
        return first
    shorter = f"time constant of {quantity(quickest.detector.time_constant_s, 's')} (Rig page)"
    subject = "With a" if swept or planner.pace.sweeps else "Continuous, with a"
    return f"{first} {subject} {shorter} it would take {hurried}, each reading being noisier.".strip()


def _at_top_speed(sweeping: Planner) -> Planner:
    """With the longest time constant that does not hold the stage back."""
    detector = sweeping.detector
    options = [
        replace(sweeping, detector=replace(detector, time_constant_s=t, settling_s=detector.settling_s * t / own))
        for t in _TIME_CONSTANTS_S
        if t < (own := detector.time_constant_s)
    ] + [sweeping]
    top = options[0].pace.sweep.speed
    return next(option for option in reversed(options) if option.pace.sweep.speed >= _NEARLY_TOP_SPEED * top)
