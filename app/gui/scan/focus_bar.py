"""Under a complex or refocused image: the part to show, and the focus."""

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.focus import slider_span_mm
from maskraster.app.desk.scan.viewed_scan import ViewedScan
from maskraster.app.gui.widgets import STRETCH, Choice, Entry, button, holder, label, row, with_tip
from maskraster.app.mistakes import MISTAKES

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

_STEPS_PER_MM, _ARROW_PX = 10, 44
_PARTS = {None: "Amplitude", "phase": "Phase", "real": "Real part", "imaginary": "Imaginary part"}


class FocusBar(QWidget):
    moved = Signal()
    """The image must be drawn again."""

    def __init__(self, desk: Desk, viewed: ViewedScan) -> None:
        super().__init__()
        self._desk, self._viewed = desk, viewed
        self._picture: Picture | None = None
        self.part = with_tip(Choice(_PARTS), "The part of the complex image to show, measure and export")
        self.part.setFixedWidth(self.part.fontMetrics().horizontalAdvance("Imaginary part") + _ARROW_PX)
        self.wavelength = Entry("Wavelength (mm)", "Give it to refocus the image across the gap")
        self.slider = with_tip(QSlider(Qt.Orientation.Horizontal), "The gap from the sample. Let go for the full image")
        self.slider.setPageStep(_STEPS_PER_MM)
        self.gap = label(role="muted")
        self.gap.setFixedWidth(self.gap.fontMetrics().horizontalAdvance("−000.0 mm"))
        self.find_gap = button("Find", lambda: self._set(gap_mm="auto"), tip="Find the gap from the readings")
        self.keep = button("Save with the rig", self._keep, tip="Later scans use this gap and this sample's phase")
        self._focus = holder(row(label("Focus"), (self.slider, 1), self.gap, self.find_gap, self.keep))
        self.setLayout(row(self.part, self.wavelength, (self._focus, 100), STRETCH))
        self.part.activated.connect(self._pick_part)
        self.wavelength.returnPressed.connect(lambda: self._set(wavelength_mm=self.wavelength.number))
        self.slider.valueChanged.connect(self._slide)
        self.slider.sliderReleased.connect(self._slide)
        self.hide()

    def show_picture(self, picture: Picture | None) -> None:
        """The picture as it was solved, and not its sketch."""
        self._picture, gap_mm = picture, picture.gap_mm if picture else None
        is_complex = picture is not None and picture.is_complex
        self.setVisible(is_complex or gap_mm is not None)
        self.part.setVisible(is_complex)
        self.wavelength.setVisible(gap_mm is None)
        self._focus.setVisible(gap_mm is not None)
        if picture and gap_mm is not None:
            wanted_mm = self._viewed.focus.wanted_mm(self._viewed.subject)
            self.gap.setText(f"{gap_mm if wanted_mm is None else wanted_mm:.1f} mm")
            self.keep.setEnabled(wanted_mm in (None, gap_mm))
            if wanted_mm in (None, gap_mm) and not self.slider.isSliderDown():
                with QSignalBlocker(self.slider):
                    self.slider.setRange(*(round(end * _STEPS_PER_MM) for end in slider_span_mm(picture)))
                    self.slider.setValue(round(gap_mm * _STEPS_PER_MM))

    def _pick_part(self) -> None:
        self._viewed.focus.part = self.part.value
        self.moved.emit()

    def _slide(self) -> None:
        gap_mm = self.slider.value() / _STEPS_PER_MM
        if self.slider.isSliderDown():
            self._viewed.focus.held_mm = gap_mm
            self.moved.emit()
        else:
            self._set(gap_mm=gap_mm)

    def _set(self, **settings: Any) -> None:
        try:
            if self._picture and self._viewed.subject:
                self._viewed.focus.set(self._viewed.subject, self._picture, **settings)
        except MISTAKES as error:
            self._desk.board.complain(str(error))
        self.moved.emit()

    def _keep(self) -> None:
        try:
            if self._picture:
                self._desk.board.tell(f"Saved the gap in {self._desk.keep_gap(self._picture).name}.")
        except MISTAKES as error:
            self._desk.board.complain(str(error))
