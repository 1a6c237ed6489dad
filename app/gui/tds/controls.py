"""The View tab: which picture of the cube to show, and what is known of the sample."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLayout, QWidget

from maskraster.app.desk.scan.cube_study import CubeStudy
from maskraster.app.gui.widgets import GAP, Choice, Entry, Remarks, Scrolling, column, form, label, row, with_tip
from maskraster.app.tds.cube import CubePicture
from maskraster.app.tds.view import KINDS

_REFERENCES = {"choose": "Choose a file…"}
_SCOPES = {"pixel": "The clicked pixel", "region": "The region", "image": "The whole image"}
_TIPS = {
    "gate_ps": "Type start:end, or drag the shaded span on the trace. Left empty, it is chosen from the data.",
    "band_thz": "Type start:end, or drag the shaded span on the spectrum. Left empty, it is chosen from the data.",
    "delay_ps": "The delay of the slice in ps. You can also drag the cursor on the trace or the depth slice.",
    "depth_um": "The depth of the slice below the surface, in µm.",
    "index": "The refractive index of each layer from the top, such as 1.6 or 1.6:1.5. Without it, depths are optical.",
    "incidence_deg": "The beam's angle to the sample's normal, in degrees.",
    "thickness_mm": "The slab's thickness in mm, for its index and absorption.",
    "thickness_error_mm": "The standard error of the thickness in mm.",
}
_CHOICES: dict[str, dict[Any, str]] = {
    "quantity": {name: kind.title for name, kind in KINDS.items()},
    "layer": {number: f"No. {number}" for number in range(1, 8)},
    "arrangement": {None: "As recorded", "reflection": "Reflection", "transmission": "Transmission"},
    "polarisation": {None: "s or p?", "s": "s", "p": "p"},
    "backing": {None: "", "air": "Air", "metal": "Metal", "unseen": "Unseen: front face only"},
}


class Controls(QWidget):
    changed = Signal(str, object)
    """A field of the view, and what was typed or picked for it."""
    reference_picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.entries = {name: Entry(tip=tip) for name, tip in _TIPS.items()}
        self.choices = {name: Choice(options, editable=name == "backing") for name, options in _CHOICES.items()}
        self.references, self.scope, self.status = Choice({None: "None"} | _REFERENCES), Choice(_SCOPES), Remarks()
        self.levelled, self.echoes = (
            QCheckBox("Level the surface in the depth slice"),
            QCheckBox("Model a thin slab's echoes"),
        )
        self.echoes.setChecked(True)
        with_tip(self.choices["backing"], "What lies behind the slab in reflection. You can also type its index.")
        entries, choices = self.entries, self.choices
        view: dict[str, QWidget | QLayout] = {
            "Show": choices["quantity"],
            "Gate (ps)": entries["gate_ps"],
            "Band (THz)": entries["band_thz"],
            "Slice at": row(
                entries["delay_ps"], label("ps", "muted"), entries["depth_um"], label("µm", "muted"), gap=4
            ),
            "Layer": row((choices["layer"], 1), label("index", "muted"), (entries["index"], 1), gap=4),
            "Reference": self.references,
            "Curves of": self.scope,
        }
        sample: dict[str, QWidget | QLayout] = {
            "Set-up": choices["arrangement"],
            "Angle (°)": row((entries["incidence_deg"], 1), (choices["polarisation"], 1), gap=4),
            "Thickness": row(
                entries["thickness_mm"], label("±", "muted"), entries["thickness_error_mm"], label("mm", "muted"), gap=4
            ),
            "Backing": choices["backing"],
        }
        parts = form(view), self.levelled, label("Sample", "heading"), form(sample), self.echoes
        self.status.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        self.setLayout(column(Scrolling(column(*parts, (self.status, 1), gap=GAP - 2, margins=(0, GAP + 2, 0, 0)))))
        for name, entry in entries.items():
            entry.editingFinished.connect(partial(self._typed, name))
        for name, choice in choices.items():
            choice.activated.connect(partial(self._picked, name))
        choices["backing"].lineEdit().editingFinished.connect(partial(self._picked, "backing"))  # type: ignore[union-attr]
        self.echoes.clicked.connect(lambda on: self.changed.emit("echoes", on))
        self.references.activated.connect(lambda: self.reference_picked.emit(self.references.value))

    def show_study(self, study: CubeStudy, picture: CubePicture | None) -> None:
        """An empty field shows in grey what is used in its place."""
        view = study.view
        for name, entry in self.entries.items():
            if not entry.isModified():
                numbers = getattr(view, name)
                numbers = () if numbers is None else numbers if isinstance(numbers, tuple) else (numbers,)
                entry.setText(":".join(f"{number:g}" for number in numbers))
        for name, choice in self.choices.items():
            choice.select(getattr(view, name))
        for name, field in (self.entries | self.choices).items():
            field.setEnabled(name not in ("gate_ps", "band_thz", "depth_um", "layer") or name in view.kind.settings)
        self.scope.select(study.scope)
        if picture is None:
            return
        setup, used = picture.cube.setup, picture.view
        own = f"The file's: {setup.reference.name}" if setup.reference else "None"
        chosen = {"chosen": study.reference.dataset.name} if study.reference else {}
        self.references.offer(chosen | {None: own} | _REFERENCES)
        self.references.select("chosen" if chosen else None)
        recorded = f"As recorded: {setup.arrangement}" if setup.arrangement else "Not recorded"
        self.choices["arrangement"].offer(_CHOICES["arrangement"] | {None: recorded})
        for of_images in (self.scope, self.levelled):
            of_images.setEnabled(picture.image.size > 1)
        depth_um = picture.cube.depth_um(view, delay_ps := study.delay_ps(picture))
        standing_in = {
            "gate_ps": "auto {:.1f}:{:.1f}".format(*used.gate_ps or ()),
            "band_thz": "auto {:.2f}:{:.2f}".format(*used.band_thz or ()),
            "delay_ps": f"{delay_ps:.2f}",
            "depth_um": "" if depth_um is None else f"{depth_um:.0f}",
            "incidence_deg": f"{setup.incidence_deg:g}",
            "thickness_mm": f"{setup.thickness_mm:g}" if setup.thickness_mm else "",
            "thickness_error_mm": "1 %",
        }
        for name, text in standing_in.items():
            self.entries[name].setPlaceholderText(text)

    def _typed(self, name: str) -> None:
        if (entry := self.entries[name]).isModified():
            entry.setModified(False)
            self.changed.emit(name, entry.text().strip() or (() if name == "index" else None))

    def _picked(self, name: str, *_: object) -> None:
        self.changed.emit(name, self.choices[name].value)
