from dataclasses import replace

import numpy as np
import pytest
from gui.driving import PATIENCE_MS
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from tds.samples import likeness
from tds.scanning import REGION, rig, scanned

from maskraster.app import pipeline
from maskraster.app.gui.tds.panel import TdsPanel


class Strip:
    def __init__(self, qtbot, cube):
        self.qtbot, self.cube, self.panel, self.pictures = qtbot, cube, TdsPanel(), []
        qtbot.addWidget(self.panel)
        self.panel.resize(900, 200)
        self.panel.show()
        self.panel.picture_ready.connect(self.pictures.append)
        self.panel.show_picture(cube.picture())
        self.wait(self.panel.trace_plot.region.isVisible)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def shows(self, words):
        self.wait(lambda: words in self.pictures[-1].label)
        return self.pictures[-1]

    def type(self, field, text):
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def pick(self, choice, value):
        choice.select(value)
        choice.activated.emit(choice.currentIndex())


@pytest.fixture
def strip(qtbot, masked):
    return Strip(qtbot, masked)


def test_dragging_the_gate_onto_the_cover_hides_the_pattern(strip):
    plot, truth = strip.panel.trace_plot, strip.cube.scan.arrays["truth"]
    assert likeness(strip.pictures[-1].image, truth) > 0.9
    start, end = (plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(ps, 0))) for ps in (873.5, 865))
    QTest.mouseMove(plot.viewport(), start)
    QTest.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=start)
    for x in np.linspace(start.x(), end.x(), 6):
        QTest.qWait(20)  # pyqtgraph drops moves that come too quickly
        QTest.mouseMove(plot.viewport(), QPoint(round(x), start.y()))
    QTest.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=end)
    strip.wait(lambda: strip.pictures[-1].view.gate_ps == strip.panel.view.gate_ps)
    assert np.mean(strip.pictures[-1].view.gate_ps) == pytest.approx(865, abs=0.5)
    assert likeness(strip.pictures[-1].image, truth) < 0.8  # what remains is the beam, brightest at the car


def test_the_view_holds_for_the_next_cube_until_it_is_cleared(strip):
    strip.pick(strip.panel.quantity, "phase")
    strip.wait(strip.panel.spectrum_plot.region.isVisible)
    strip.panel.spectrum_plot.region.setRegion((1.0, 1.25))
    strip.shows("Phase, 1.00–1.25 THz")
    newer = pipeline.picture_of(replace(strip.cube.dataset, name="newer"), "bayes", live=True)
    strip.panel.show_picture(newer)
    strip.wait(lambda: strip.pictures[-1].cube is newer.cube)
    assert strip.pictures[-1].view.band_thz == (1.0, 1.25)
    strip.type(strip.panel.band, "")
    strip.shows("Phase, 0.")


def test_a_clicked_pixel_shows_its_trace_and_spectrum(strip):
    strip.panel.select_pixel(3, 11)
    strip.wait(lambda: "Row 3, column 11" in strip.panel.status.text())
    assert strip.panel.trace.getData()[1] == pytest.approx(strip.cube.trace(3, 11))
    thz, decibels = strip.panel.spectrum.getData()
    assert thz[decibels.argmax()] == pytest.approx(0.5, abs=0.15)


def test_a_reference_normalises_and_a_wrong_one_is_dropped(strip, tmp_path):
    strip.panel.use_reference(scanned(tmp_path / "mirror.scan", rig(scene="mirror"), readings=20))
    assert strip.shows("ratio").unit == ""
    assert strip.panel.references.currentText() == "mirror"
    strip.panel.use_reference(scanned(tmp_path / "spot.scan", rig(scene="mirror"), region=REGION, readings=3))
    strip.wait(lambda: "must be a mask scan" in strip.panel.status.text())
    strip.shows("RMS field, ")
    assert strip.panel.references.currentText() == "None"


@pytest.mark.parametrize(("typed", "complaint"), [("soon", "with a colon"), ("1:2", "outside the traces")])
def test_a_bad_gate_is_explained_and_the_image_goes_on(strip, typed, complaint):
    strip.type(strip.panel.gate, typed)
    strip.wait(lambda: complaint in strip.panel.status.text())
    strip.panel.show_picture(newest := strip.cube.picture())
    strip.wait(lambda: strip.pictures[-1] is newest)
