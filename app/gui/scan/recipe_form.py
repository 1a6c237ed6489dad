"""The fields of a recipe."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from maskraster.app.desk.scan.recipes import METHOD_HINTS, as_typed, series_in_words, stop_rules, unusual
from maskraster.app.gui.scan.series_form import SeriesForm
from maskraster.app.gui.widgets import GAP, Choice, Entry, Fold, column, form, holder, label, row, with_tip
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.recipe import Recipe, Region, Survey

_AMOUNTS = {"": "Automatic", "10%": "10 %", "20%": "20 %", "50%": "50 %", "100%": "100 %", "3x": "3 full passes"}
_ORDERS = {
    "auto": "Automatic",
    "progressive": "Progressive",
    "raster": "Row by row",
    "random": "Random",
    "equal": "Equal spacing",
    "adaptive": "Adaptive",
    "adaptive-sequential": "Adaptive, one by one",
}
_FIRST_REGION = Region(width_mm=40, height_mm=40, step_mm=1)


class RecipeForm(QWidget):
    changed = Signal()

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.sample, self.notes = Entry("Name"), QPlainTextEdit(tabChangesFocus=True)
        self.notes.setFixedHeight(30)
        self.mode = Choice({False: "Coded mask", True: "Raster, focused spot"})
        self.readings = with_tip(
            Choice(_AMOUNTS, editable=True),
            "A count (353), a share of the pixels (20%) or full passes (3x). "
            "Automatic follows the time or the quality below, or else the noise. A count is read at rest.",
        )
        self.region = {name: Entry() for name in Region.model_fields}
        self.survey: Survey | None = None
        """Set while the next scan is to be a zoom."""
        self._before_zoom: dict[Entry, str] = {}
        self._was_raster = False
        self.duration = Entry("such as 20min", "Take the best image that fits this time: 90s, 20min or 2h")
        self.quality = Entry("PSNR in dB", "Stop when the image is estimated to be this good")
        self.steady, self.decoded = QCheckBox("When it no longer improves"), QCheckBox("When a QR code is read")
        self.order, self.method = Choice(_ORDERS), Choice(list(METHOD_HINTS), hints=METHOD_HINTS)
        self.motion = with_tip(
            Choice({"auto": "Automatic", "step": "Stop at each position", "continuous": "Continuous"}),
            "Continuous reads while the stage sweeps a net of diagonals. Automatic takes the quicker way.",
        )
        self.settling = Choice({"modelled": "Short, modelled", "full": "Wait it out"})
        self.speed = Entry("automatic", "Of each axis during a sweep")
        self.gap = Entry("automatic", "For an adaptive raster: no round defect of this diameter is missed")
        self.seed = Entry("0", "Of the random order")
        self.reconnect = Entry("ask at a fault", "After a fault, keep reconnecting for this long, and go on unattended")

        x, y, width, height, step = self.region.values()
        size = row(width, label("×", "muted"), height, gap=4)
        self._raster = holder(form({"Size (mm)": size, "From x, y": row(x, y), "Step (mm)": step}))
        self.stopping = Fold("Stop early", self.steady, self.decoded)
        self.series = SeriesForm()
        rare = {"Motion": self.motion, "Order": self.order, "Settling": self.settling, "Method": self.method}
        sizes = {"Speed (mm/s)": self.speed, "Gap (mm)": self.gap, "Seed": self.seed, "Retry for": self.reconnect}
        self.advanced = Fold("Advanced", form(rare | sizes))
        common = form({"Sample": self.sample, "Notes": self.notes, "Mode": self.mode})
        amount = form({"Time": self.duration, "Quality": self.quality, "Readings": self.readings})
        self.setLayout(
            column(common, self._raster, amount, column(self.stopping, self.series, self.advanced, gap=0), gap=GAP - 2)
        )

        self.show_recipe(recipe)
        self.notes.textChanged.connect(self._edited)
        for field in self.findChildren(QLineEdit):
            field.textChanged.connect(self._edited)
        for choice in self.findChildren(QComboBox):
            choice.currentIndexChanged.connect(self._edited)
        for box in (self.steady, self.decoded):
            box.toggled.connect(self._edited)

    def recipe(self) -> Recipe:
        """Raises `UserError` for a field that is wrong."""
        settings: dict[str, Any] = {
            "sample": self.sample.text().strip(),
            "notes": self.notes.toPlainText().strip(),
            "readings": self.readings.value.strip() or None,
            "duration_s": self.duration.number,
            "order": self.order.value if self.order.isEnabled() else "auto",
            "sweep_mm_s": self.speed.number if self.speed.isEnabled() else None,
            "largest_gap_mm": self.gap.number if self.gap.isEnabled() else None,
            "motion": self.motion.value,
            "settling": self.settling.value,
            "region": self._region_fields if self.mode.value else None,
            "survey": self.survey if self.mode.value else None,
            "method": self.method.value,
            "seed": self.seed.number or 0,
            "stop_at_psnr_db": self.quality.number,
            "stop_when_steady": self.steady.isChecked(),
            "stop_when_decoded": self.decoded.isChecked(),
            "reconnect_s": self.reconnect.number,
        }
        return validated(Recipe, settings | self.series.settings(), "The recipe")

    def show_recipe(self, recipe: Recipe) -> None:
        self.sample.setText(recipe.sample)
        self.notes.setPlainText(recipe.notes)
        self.mode.select(recipe.region is not None)
        self.readings.select(recipe.readings or "")
        self.show_region(recipe.region or _FIRST_REGION)
        for field, seconds in ((self.duration, recipe.duration_s), (self.reconnect, recipe.reconnect_s)):
            field.show_value(as_typed(seconds))
        self.speed.show_value(recipe.sweep_mm_s)
        self.gap.show_value(recipe.largest_gap_mm)
        self.quality.show_value(recipe.stop_at_psnr_db)
        self.steady.setChecked(recipe.stop_when_steady)
        self.decoded.setChecked(recipe.stop_when_decoded)
        for name in ("order", "motion", "settling", "method"):
            getattr(self, name).select(getattr(recipe, name))
        self.series.show_recipe(recipe)
        self.seed.show_value(recipe.seed or None)
        self._edited()

    @property
    def _region_fields(self) -> dict[str, str]:
        return {name: field.number for name, field in self.region.items() if field.number}

    @property
    def typed_region(self) -> Region | None:
        """None while a field is wrong."""
        try:
            return validated(Region, self._region_fields, "The region")
        except UserError:
            return None

    def show_region(self, region: Region) -> None:
        for name, size in region:
            self.region[name].show_value(size)

    def begin_zoom(self, survey: Survey, sample: str, region: Region) -> None:
        self._before_zoom = {field: field.text() for field in (self.sample, *self.region.values())}
        self._was_raster, self.survey = self.mode.value, survey
        self.sample.setText(sample)
        self.mode.select(True)
        self.show_region(region)
        self._edited()

    def end_zoom(self) -> None:
        """The form is as it was before, ready for the next survey."""
        if self.survey:
            self.survey = None
            for field, text in self._before_zoom.items():
                field.setText(text)
            self.mode.select(self._was_raster and self.mode.value)
            self._edited()

    def summarise(self, recipe: Recipe) -> None:
        """A folded setting that is in force shows in its title."""
        self.stopping.summarise(", ".join(stop_rules(changed(recipe, duration_s=None, stop_at_psnr_db=None))))
        self.series.summarise(", ".join([*series_in_words(recipe), *recipe.named_values]))
        self.advanced.summarise(", ".join(unusual(recipe)))

    def _edited(self) -> None:
        self._raster.setVisible(self.mode.value)
        self.order.setEnabled(self.motion.value != "continuous")
        self.speed.setEnabled(self.motion.value == "continuous")
        self.gap.setEnabled(self.mode.value and self.order.isEnabled() and self.order.value in ("auto", "adaptive"))
        self.seed.setEnabled(self.order.isEnabled() and self.order.value == "random")
        self.changed.emit()
