"""Under a scan that is not running: replay its convergence, resume or extend it, or zoom into it."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QMenu, QSlider, QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.scan.review import Review
from maskraster.app.gui.widgets import button, label, row, with_tip
from maskraster.recon.limits import READINGS_TO_PREVIEW

_REPLAY_FRAMES = 60


class ReplayBar(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._review: Review | None = None
        self.play = button("Replay", self._rewind, tip="Watch the image converge again")
        self.play.setCheckable(True)
        self.slider = with_tip(QSlider(Qt.Orientation.Horizontal), "The image from the first so many readings")
        self.count = label(role="muted")
        self.resume = button("Resume", lambda: self._go_on(None), tip="Take the readings that are still missing")
        self.extend = button("Extend  ▾", tip="Add readings to this scan")
        self.zoom = button("Zoom scan", tip="Draw a box on the image, and scan it with finer steps")
        self.zoom.setCheckable(True)
        self.amounts = QMenu(self.extend)
        self.extend.setMenu(self.amounts)
        self.amounts.triggered.connect(lambda action: self._go_on(action.data()))
        self.slider.valueChanged.connect(self._slide)
        self.slider.sliderPressed.connect(lambda: self.play.setChecked(False))
        self.setLayout(row(self.play, self.slider, self.count, self.resume, self.extend, self.zoom))

    def refresh(self, review: Review | None, drawn: bool) -> None:
        """`drawn` says that the image on show is the one last asked for."""
        if review is not self._review:
            self._review = review
            self._take(review)
        self.resume.setEnabled(not self._desk.busy)
        self.extend.setEnabled(not self._desk.busy)
        if review and drawn and self.play.isChecked():
            self.slider.setValue(review.count + max(review.total // _REPLAY_FRAMES, 1))
            self.play.setChecked(review.count < review.total)

    def _take(self, review: Review | None) -> None:
        self.setVisible(review is not None)
        self.play.setChecked(False)
        if review:
            with QSignalBlocker(self.slider):
                self.slider.setRange(min(READINGS_TO_PREVIEW, review.total), review.total)
                self.slider.setPageStep(max(review.total // 10, 1))
                self.slider.setValue(review.count)
            self._slide(review.count)
            self.count.setFixedWidth(self.count.fontMetrics().horizontalAdvance(f"{review.total} of {review.total} "))
            self.resume.setVisible(review.unfinished)
            self.extend.setVisible(review.scan is not None and not review.unfinished)
            self.amounts.clear()
            for amount, caption in review.extensions().items():
                self.amounts.addAction(caption).setData(amount)

    def _slide(self, count: int) -> None:
        if review := self._review:
            review.count = count
            self.count.setText(f"{count} of {review.total}")

    def _rewind(self) -> None:
        if self.play.isChecked() and self.slider.value() == self.slider.maximum():
            self.slider.setValue(self.slider.minimum())

    def _go_on(self, readings: str | None) -> None:
        if self._review:
            self._desk.resume(self._review.path, readings)
