"""What an operator should know of a plan before starting it: what was chosen, and what slows it down."""

from dataclasses import replace

from maskraster.app.acquisition.choice import chosen, in_words
from maskraster.app.acquisition.planning import Plan, Planner
from maskraster.app.common.formatting import duration
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe

_WORTHWHILE_GAIN, _WORTHWHILE_S = 1.4, 10.0


def advice_on(planner: Planner, plan: Plan) -> list[str]:
    """`planner` is the one that `choice.chosen` gave."""
    recipe, timing = planner.recipe, planner.timing
    advice = [in_words(planner, plan.positions)]
    if recipe.has_goal:
        advice.append("The stop rule may end it sooner.")
    if timing.sweeps:
        if not planner.detector.free_filters and timing.response.averaging_s * timing.step.speed > _WORTHWHILE_GAIN:
            advice.append("The rig's time constant sets this speed. Clear it to let each scan choose.")
    elif planner.adaptive and recipe.region and not timing.why_not_sweep:
        swept_s = chosen(replace(planner, recipe=Recipe(region=recipe.region, motion="continuous"))).plan().duration_s
        if swept_s < plan.duration_s:
            advice.append(f"Sweeping every pixel would take only {duration(round(swept_s))}.")
    elif recipe.order == "progressive" and not timing.why_not_sweep:
        as_many = changed(recipe, motion="continuous", readings=plan.count, duration_s=None)
        swept_s = chosen(replace(planner, recipe=as_many)).plan().duration_s
        if plan.duration_s > max(_WORTHWHILE_GAIN * swept_s, swept_s + _WORTHWHILE_S):
            advice.append(f"Continuous motion would take {duration(round(swept_s))} for as many readings.")
    return advice
