"""For each calibration: what it is for, and its few settings."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from maskraster.app.gui.widgets import Choice, column, form, label
from maskraster.app.imaging.calibration_status import alignment_status, levels_status
from maskraster.config.rig import Rig


class ProcedureForm(QWidget):
    """`fields` maps each setting's name to its caption and its widget."""

    edited = Signal()

    def __init__(
        self, title: str, about: str, status: Callable[[Rig], str], **fields: tuple[str, QDoubleSpinBox | Choice]
    ) -> None:
        super().__init__()
        self.title, self.status = title, status
        self.fields = {name: field for name, (_, field) in fields.items()}
        self.setLayout(column(label(about, "muted", wrap=True), form(dict(fields.values()))))
        for field in self.fields.values():
            (field.activated if isinstance(field, Choice) else field.valueChanged).connect(lambda _: self.edited.emit())

    def settings(self) -> dict[str, Any]:
        return {
            name: field.value if isinstance(field, Choice) else field.value() for name, field in self.fields.items()
        }


def procedure_forms() -> dict[str, ProcedureForm]:
    """By the names that `procedure_named` takes, in the order in which a new rig needs them."""
    openings = Choice(
        {False: "Darker than the sheet (a cold load behind)", True: "Brighter than the sheet (a source behind)"}
    )
    readings = Choice({"353": "353", "700": "700, for a noisy rig", "1400": "1400, for a very noisy rig"})
    return {
        "align": ProcedureForm(
            "Alignment",
            "One scan of a known target gives the origin, the axes' directions, pitch error, backlash, polarity and "
            "resolution. Do it first, and again whenever the plate has been remounted.",
            alignment_status,
            bright_openings=("Openings", openings),
            readings=("Readings", readings),
        ),
        "loads": ProcedureForm(
            "Kelvin",
            "Scans of a cold and a hot load turn a radiometer's images into brightness temperature, and take out "
            "the beam's profile.",
            lambda rig: levels_status(rig, "kelvin"),
            cold_k=("Cold load", _number(77, 0, 1e6, 1, " K")),
            hot_k=("Hot load", _number(295, 0, 1e6, 1, " K")),
        ),
        "mirror": ProcedureForm(
            "Reflectance",
            "Scans of a blank and a mirror turn an illuminated rig's images into reflectance, and take out the "
            "background and the beam's profile.",
            lambda rig: levels_status(rig, "reflectance"),
            mirror_reflectance=("Mirror's reflectance", _number(1, 0.01, 1, 2, "")),
        ),
        "noise": ProcedureForm(
            "Noise",
            "A short measurement on the sample predicts its signal-to-noise ratio, from which scans choose their "
            "speed. It recommends the detector's range, and for a faint scene a better plate.",
            lambda _: "For each new kind of sample",
            wanted_snr_db=("SNR to aim for", _number(25, -20, 80, 0, " dB")),
        ),
    }


def _number(value: float, lowest: float, highest: float, decimals: int, unit: str) -> QDoubleSpinBox:
    box = QDoubleSpinBox(decimals=decimals, minimum=lowest, maximum=highest, suffix=unit)
    box.setKeyboardTracking(False)
    box.setSingleStep(0.01 if highest <= 1 else 1)
    box.setValue(value)
    return box
