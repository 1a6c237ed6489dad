"""The fields of a recipe that make it a series, delay its start, or record further values."""

from typing import Any

from maskraster.app.common.formatting import pairs_in_words
from maskraster.app.desk.scan.recipes import as_typed
from maskraster.app.gui.widgets import Choice, Entry, Fold, form, with_tip
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig

_NOTHING = {None: "Nothing"}


class SeriesForm(Fold):
    def __init__(self) -> None:
        vary = with_tip(Choice(_NOTHING), "One of the further settings that the rig's file names under [settings]")
        values = Entry(tip="Such as 90 95 100, or FROM:TO:STEP")
        repeats = Entry("1", "Scans at each value")
        interval = Entry("such as 10min", "From the start of one scan to the start of the next")
        start = Entry("now", "Such as 22:00, or 2027-03-14 06:30. Homing is asked for at once")
        fixed = Entry("such as focus=2.5", "Further settings that keep one value. Separate them with ;")
        named = Entry("such as humidity=40", "Your own values, which are only recorded. Separate them with ;")
        rows = {"Vary": vary, "Values": values, "Repeats": repeats, "Interval": interval, "Start at": start}
        super().__init__("Series", form(rows | {"Set": fixed, "Record": named}))
        self.vary, self.values, self.repeats, self.interval = vary, values, repeats, interval
        self.start, self.fixed, self.named = start, fixed, named
        self._hints: dict[str, str] = {}
        vary.currentIndexChanged.connect(self._follow)

    def offer(self, rig: Rig) -> None:
        self._hints = {name: f"{spec.lowest:g} to {spec.shown(spec.highest)}" for name, spec in rig.settings.items()}
        self.vary.offer(
            _NOTHING | {name: f"{name} ({spec.unit})".removesuffix(" ()") for name, spec in rig.settings.items()}
        )
        self._follow()

    def settings(self) -> dict[str, Any]:
        """As typed, for the recipe to check."""
        varied = {"setting": self.vary.value, "values": self.values.text()} if self.vary.value else {}
        repeats = self.repeats.number if self.repeats.number != "1" else None
        series = varied | {
            name: typed for name, typed in (("repeats", repeats), ("interval_s", self.interval.number)) if typed
        }
        texts = {"settings": self.fixed.text(), "named_values": self.named.text()}
        return texts | {"series": series or None, "start": self.start.text().strip() or None}

    def show_recipe(self, recipe: Recipe) -> None:
        series = recipe.series
        self.vary.select(series and series.setting)
        self.values.setText(" ".join(f"{value:.12g}" for value in series.values) if series else "")
        self.repeats.show_value(series.repeats if series and series.repeats > 1 else None)
        self.interval.show_value(as_typed(series.interval_s if series else None))
        self.start.show_value(recipe.start and recipe.start[:16].replace("T", " "))
        self.fixed.setText(pairs_in_words(recipe.settings))
        self.named.setText(pairs_in_words(recipe.named_values))
        self._follow()

    def _follow(self) -> None:
        self.values.setEnabled(self.vary.value is not None)
        self.values.setPlaceholderText(self._hints.get(self.vary.value, ""))
