"""A recipe in a few words."""

from maskraster.app.common.formatting import duration, pairs_in_words
from maskraster.config.recipe import Recipe
from maskraster.recon.solvers import SOLVERS

METHOD_HINTS = {solver.name: solver.hint for solver in SOLVERS}


def stop_rules(recipe: Recipe) -> list[str]:
    rules = (
        recipe.duration_s and duration(recipe.duration_s),
        recipe.stop_at_psnr_db and f"{recipe.stop_at_psnr_db:g} dB",
        recipe.stop_when_steady and "steady",
        recipe.stop_when_decoded and "QR read",
    )
    return [rule for rule in rules if rule]


def unusual(recipe: Recipe) -> list[str]:
    names = {
        "motion": "{}",
        "order": "{}",
        "settling": "{} settling",
        "method": "{}",
        "sweep_mm_s": "{:g} mm/s",
        "largest_gap_mm": "gaps up to {:g} mm",
    }
    return [
        words.format(value)
        for name, words in names.items()
        if (value := getattr(recipe, name)) != Recipe.model_fields[name].default
    ]


def as_typed(seconds: float | None) -> str | None:
    return None if not seconds else f"{seconds:.10g}s" if seconds % 60 else f"{seconds / 60:.10g}min"


def series_in_words(recipe: Recipe) -> list[str]:
    """With its start, and the further settings that keep one value."""
    parts = []
    if series := recipe.series:
        parts += [f"{len(series.values)} values of {series.setting}"] if series.setting else []
        parts += [f"{series.repeats} repeats"] * (series.repeats > 1)
        parts += [f"every {duration(series.interval_s)}"] if series.interval_s else []
    parts += [f"from {recipe.start[:16].replace('T', ' ')}"] if recipe.start else []
    return parts + [pairs_in_words(recipe.settings)] * bool(recipe.settings)


def in_short(recipe: Recipe) -> str:
    region, kind = recipe.region, "Zoom" if recipe.survey else "Raster"
    parts = [f"{kind} of {region.width_mm:g} × {region.height_mm:g} mm" if region else "Coded mask"]
    parts += [recipe.readings.replace("%", " %")] if recipe.readings else []
    parts += [f"until {' or '.join(rules)}"] if (rules := stop_rules(recipe)) else []
    return ", ".join([*parts, *series_in_words(recipe), *unusual(recipe)])
