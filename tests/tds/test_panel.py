from dataclasses import replace

import numpy as np
import pytest
from gui.driving import PATIENCE_MS
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from tds.samples import likeness
from tds.scanning import REGION, rig, scanned

from maskraster.app import pipeline
from maskraster.app.gui.image_view import ImageView
from maskraster.app.gui.scan.marks import Marks
from maskraster.app.gui.tds.panel import TdsPanel
from maskraster.app.gui.widgets import column, holder, row
from maskraster.app.tds.cube import cube_of


class Graphs:
    def __init__(self, qtbot, cube):
        self.qtbot, self.cube, self.pictures, self.image = qtbot, cube, [], ImageView()
        self.marks = Marks(self.image)
        self.panel = panel = TdsPanel(self.image, self.marks)
        self.controls = panel.controls
        self.window = holder(row(column(row(self.image, panel.beside), panel.below), panel.controls))
        qtbot.addWidget(self.window)
        self.window.resize(1200, 500)
        self.window.show()
        panel.picture_ready.connect(self.pictures.append)
        panel.show_picture(cube.picture())
        self.settle()

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        self.wait(lambda: self.panel.settled)
        return self.pictures[-1]

    def type(self, name, text):
        field = self.controls.entries[name]
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        return self.settle()

    def pick(self, choice, value):
        choice.select(value)
        choice.activated.emit(choice.currentIndex())
        return self.settle()


@pytest.fixture
def graphs(qtbot, masked):
    return Graphs(qtbot, masked)


def test_dragging_the_gate_onto_the_cover_hides_the_pattern(graphs):
    plot, truth = graphs.panel.trace.plot, graphs.cube.scan.arrays["truth"]
    assert likeness(graphs.pictures[-1].image, truth) > 0.9
    start, end = (plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(ps, 0))) for ps in (873.5, 865))
    QTest.mouseMove(plot.viewport(), start)
    QTest.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=start)
    for x in np.linspace(start.x(), end.x(), 6):
        QTest.qWait(20)  # pyqtgraph drops moves that come too quickly
        QTest.mouseMove(plot.viewport(), QPoint(round(x), start.y()))
    QTest.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=end)
    picture = graphs.settle()
    assert np.mean(picture.view.gate_ps) == pytest.approx(865, abs=0.5)
    assert likeness(picture.image, truth) < 0.8  # what remains is the beam, brightest at the car
    assert likeness(picture.truth, truth) < 0.8


def test_the_view_holds_for_the_next_cube_until_it_is_cleared(graphs):
    graphs.pick(graphs.controls.choices["quantity"], "phase")
    graphs.panel.spectrum.plot.region.setRegion((1.0, 1.25))
    assert graphs.settle().label == "Phase, 1.00–1.25 THz"
    newer = pipeline.picture_of(replace(graphs.cube.dataset, name="newer"), "bayes", live=True)
    graphs.panel.show_picture(newer)
    assert graphs.settle().cube is newer.cube
    assert graphs.pictures[-1].view.band_thz == (1.0, 1.25)
    assert graphs.type("band_thz", "").label.startswith("Phase, 0.")


def test_pixel_line_cursors_and_read_outs_follow_one_another(qtbot, raster):
    graphs = Graphs(qtbot, cube_of(raster.dataset, "wiener", live=True))
    panel = graphs.panel
    panel.select_pixel(3, 11)
    graphs.pick(graphs.controls.choices["quantity"], "slice")
    assert panel.trace.read_out.text() == "Trace, x 13, y 4 mm"
    assert panel.trace.curve.getData()[1] == pytest.approx(raster.trace(3, 11))
    thz, decibels = panel.spectrum.curve.getData()
    assert thz[decibels.argmax()] == pytest.approx(0.5, abs=0.15)
    assert panel.cut.cut.pixels.tolist() == [[3, col] for col in range(13)]

    graphs.type("index", "1,6")
    assert graphs.type("depth_um", "800").label == "Envelope, 800 µm deep"
    removed_ps = raster.removed_delays_ps()[3]
    assert panel.cut.delay.value() == pytest.approx(panel.cursor.value() + removed_ps[11])
    panel.cut.picked.emit(3, 2, raster.field.surface_ps + removed_ps[2])
    assert graphs.settle().view.delay_ps == pytest.approx(raster.field.surface_ps, abs=0.01)
    assert (panel.trace.read_out.text(), panel.is_sketch) == ("Trace, x 4, y 4 mm", False)
    panel.cut.pointed.emit((1.0, 870 + removed_ps[2], ""))
    assert panel.trace.read_out.text().startswith("870.00 ps")

    graphs.pick(graphs.controls.scope, "region")
    graphs.marks.region.setPos(1.5, 0.5)
    graphs.marks.region.setSize((2, 1))
    graphs.settle()
    assert panel.trace.curve.getData()[1] == pytest.approx(raster.traces()[0, :2].mean(axis=0), abs=1e-4)


def test_a_reference_normalises_and_a_wrong_one_is_explained(graphs, tmp_path):
    graphs.panel.use_reference(scanned(tmp_path / "mirror.scan", rig(scene="mirror"), readings=20))
    assert (graphs.settle().unit, graphs.controls.references.currentText()) == ("", "mirror")
    assert "ratio" in graphs.pictures[-1].label
    graphs.panel.use_reference(scanned(tmp_path / "spot.scan", rig(scene="mirror"), region=REGION, readings=3))
    assert graphs.settle().label.startswith("RMS field, ")
    assert "must be a mask scan" in graphs.controls.status.text


def test_a_bad_gate_is_explained_and_the_image_goes_on(graphs):
    for typed, complaint in [("soon", "with a colon"), ("1:2", "outside the traces")]:
        graphs.type("gate_ps", typed)
        assert complaint in graphs.controls.status.text
        graphs.panel.show_picture(newest := graphs.cube.picture())
        assert graphs.settle().image is newest.image
