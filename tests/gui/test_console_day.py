"""What an operator does around a scan: before it, after it, and when the program ends."""

import sys

import numpy as np
import pytest
import scans
from gui.driving import buttons
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from maskraster.app import read_scan
from maskraster.app.common.formatting import duration
from maskraster.app.gui.theme import theme
from maskraster.config.recipe import Recipe, Region
from maskraster.simulators.scenes import QR_TEXT

MARKUP = "<b>Zange</b> & <img src=x> für Müller"


def shown_readings(operator):
    return len(operator.viewer.picture.dataset.measurements) if operator.viewer.picture else 0


def test_the_form_holds_every_setting_of_a_recipe(operator):
    recipe = Recipe(
        sample="s",
        notes="two\nlines",
        readings="12.5%",
        duration_s=90,
        order="random",
        settling="full",
        region=Region(x_mm=1, y_mm=-2, width_mm=3, height_mm=4.5, step_mm=0.25),
        method="tv",
        seed=7,
        stop_at_psnr_db=25,
        stop_when_steady=True,
        stop_when_decoded=True,
        reconnect_s=600,
    )
    for wanted in (recipe, Recipe(motion="continuous")):
        operator.form.show_recipe(wanted)
        assert operator.form.recipe() == wanted


def test_a_wrong_recipe_says_why_and_starts_nothing(operator):
    operator.type(operator.form.readings, "lots")
    operator.press("Start")
    operator.see("it should be a count (353)")
    assert operator.desk.job is None and not operator.desk.busy

    operator.type(operator.form.readings, "12,5 %")
    operator.see("40 readings")


def test_a_continuous_scan_says_what_it_chose_and_takes_the_time_promised(open_console):
    operator = open_console(scans.rig("simulated"))
    operator.pick(operator.form.method, "wiener")
    operator.pick(operator.form.order, "Random")
    operator.pick(operator.form.motion, "Continuous")
    operator.see("Time constant 30 ms")
    assert not operator.form.order.isEnabled()
    promised_s = operator.page.next_scan.estimate.duration_s

    job = operator.scan()
    assert read_scan(job.path).recipe.motion == "continuous"
    assert job.status.elapsed_s == pytest.approx(promised_s, rel=0.15)


def test_a_scan_that_misses_its_stop_rule_says_so(operator):
    operator.form.show_recipe(Recipe(stop_at_psnr_db=90, method="wiener"))
    operator.see("may end it sooner")
    operator.scan("12")
    operator.see("No stop rule was met")


def test_a_scan_is_named_inspected_replayed_extended_and_exported(operator, tmp_path):
    operator.desk.remember(folder=str(tmp_path / "Meßdaten für heute"))
    operator.type(operator.form.sample, MARKUP)
    operator.pick(operator.form.method, "direct")
    path = operator.scan("30%").path
    assert path.name.endswith("_001_b-Zange-b-img-src-x-für-Müller.scan")
    assert operator.viewer.title.text() == MARKUP
    assert all(label.textFormat() == Qt.TextFormat.PlainText for label in operator.console.findChildren(QLabel))

    view, image = operator.viewer.canvas.main, operator.viewer.picture.image
    QTest.mouseMove(view.viewport(), view.mapFromScene(view.box.mapViewToScene(QPointF(5.5 * 1.24, 2.5 * 1.24))))
    operator.see(f"x 6.82, y 3.1 mm · Image {view.layer.text(image[2, 5])}")

    operator.side.tabs.setCurrentWidget(operator.side.details)
    operator.wait(lambda: "Drift that cannot be separated" in operator.side.details.toPlainText())

    inspector = operator.side.inspector
    operator.side.tabs.setCurrentWidget(inspector)
    operator.press("Region statistics")
    operator.viewer.canvas.marks.region.setPos(0, 0)
    operator.viewer.canvas.marks.region.setSize((2.48, 2.48))
    assert inspector.figures["Mean"].text() == view.layer.text(image[:2, :2].mean())
    operator.press("Line profile")
    assert np.isfinite(inspector.profile_line.yData).all()
    own = view.layer.levels
    operator.type(inspector.low, str(float(inspector.high.text()) - 0.5).replace(".", ","))
    assert own[0] < view.layer.levels[0] < own[1]
    operator.press("Auto")
    assert view.layer.levels == own

    operator.viewer.replay.slider.setValue(20)
    operator.wait(lambda: shown_readings(operator) == 20)
    operator.pick(operator.viewer.method, "Method: wiener")
    operator.wait(lambda: operator.viewer.picture.reconstruction.method == "wiener")

    for kind, name in ((1, "values.npy"), (2, "readings.csv")):
        operator.viewer.export.kinds.aboutToShow.emit()
        operator.viewer.export.kinds.actions()[kind].trigger()
        operator.choose_file(tmp_path / name)
        operator.see(f"Saved {tmp_path / name}")
    assert np.array_equal(np.load(tmp_path / "values.npy"), operator.viewer.picture.reconstruction.image)
    assert len((tmp_path / "readings.csv").read_text().splitlines()) == 1 + 97

    job = operator.desk.job
    next(action for action in operator.viewer.replay.amounts.actions() if action.text() == "To 40 %").trigger()
    operator.wait(lambda: operator.desk.job is not job)
    operator.wait_for_the_end()
    assert len(read_scan(path).usable_readings()) == shown_readings(operator) == 129


def test_the_library_finds_compares_and_explains(operator):
    operator.pick(operator.form.method, "wiener")
    for sample, readings in (("coarse", "30"), ("fine", "90")):
        operator.type(operator.form.sample, sample)
        operator.scan(readings)
    broken = operator.desk.settings.scan_folder / "cut.scan"
    broken.write_bytes(operator.desk.job.path.read_bytes()[:5000])

    page = operator.turn_to("Library")
    operator.wait(lambda: len(page.library.summaries) == 3 == len(page.model.paths))
    assert [summary.thumbnail is not None for summary in map(page.library.summaries.get, page.model.paths)] == [
        False,
        True,
        True,
    ]
    page.view.setCurrentIndex(page.model.index(0))
    assert "cut short" in page.card.details.toPlainText()
    page.search.setText("COARSE")
    assert [path.name[11:] for path in page.model.paths] == ["001_coarse.scan"]

    page.search.setText("simulated")
    page.view.selectAll()
    operator.press("Compare two")
    operator.wait(lambda: "Difference" in operator.viewer.canvas.layers and operator.viewer.canvas.second.isVisible())
    layers = operator.viewer.canvas.layers
    assert layers["Image"].levels == layers["Other scan"].levels
    assert np.array_equal(layers["Difference"].values, layers["Image"].values - layers["Other scan"].values)
    fine, coarse = page.model.paths
    operator.see(f"{fine.name} beside {coarse.name}")

    operator.page.open(coarse)
    operator.see(f"30 of 30 readings · {duration(round(read_scan(coarse).readings[-1].time_s))} on the bench")
    operator.turn_to("Library")
    page.view.setCurrentIndex(page.model.index(1))
    operator.press("Edit")
    page.card.notes.setPlainText(MARKUP)
    operator.type(page.card.sample, "rough")
    rough = coarse.with_name(coarse.name.replace("coarse", "rough"))
    operator.wait(lambda: page.model.paths == [fine, rough] and MARKUP in page.card.details.toPlainText())
    operator.wait(lambda: operator.console.footer.detail.text().endswith(rough.name))

    page.card.places["binned-scans"].trigger()
    operator.wait(lambda: page.model.paths == [fine])
    operator.pick(page.folder, "Bin")
    operator.wait(lambda: [path.name for path in page.model.paths] == [rough.name])
    operator.press("Undo")
    operator.see("0 scans in")
    assert read_scan(rough).recipe.notes == MARKUP


def test_the_tab_key_goes_down_the_form_and_no_caption_is_clipped(operator):
    form, footer, visited = operator.form, operator.console.footer, []
    operator.pick(form.mode, "Raster, focused spot")
    operator.wait(form.region["x_mm"].isVisible)
    form.sample.setFocus()
    for _ in range(11):
        QTest.keyClick(operator.console.focusWidget(), Qt.Key.Key_Tab)
        visited.append(operator.console.focusWidget())
    region = [form.region[name] for name in ("width_mm", "height_mm", "x_mm", "y_mm", "step_mm")]
    assert visited == [form.notes, form.mode, *region, form.duration, form.quality, form.readings, form.stopping.toggle]
    footer.pause.setText("Continue")
    assert footer.pause.sizeHint().width() <= footer.pause.width()


def test_closing_during_a_scan_asks_and_the_next_start_offers_it(open_console, monkeypatch):
    operator, finals = open_console(scans.rig()), []
    operator.pick(operator.form.method, "wiener")
    operator.type(operator.form.sample, "overnight")
    job = operator.start("120", speed=15.0)
    operator.wait(lambda: job.status.done)
    job.control.pause()
    operator.see("Paused")
    monkeypatch.setattr(job.live, "update", lambda scan, live: live or finals.append(scan))
    operator.console.close()
    operator.press("Keep scanning")
    assert operator.console.isVisible() and not job.control.stop_asked

    operator.desk.remember(theme="dark")
    operator.press("Advanced")
    operator.console.close()
    operator.press("Stop and close")
    operator.wait(lambda: not operator.console.isVisible())
    operator.desk.close()
    assert not finals

    operator = open_console()
    assert (theme.dark, operator.form.sample.text(), operator.form.order.isVisible()) == (True, "overnight", True)
    operator.see(f"{job.path.name} was interrupted after {job.status.done} of 120 readings")
    operator.desk.set_up(speed="max")
    operator.press("Resume")
    operator.see("120 of 120 readings")
    operator.wait_for_the_end()
    assert read_scan(job.path).outcome == "finished"


def test_a_queue_runs_from_its_page_and_calls_the_operators_command(operator, tmp_path):
    told = tmp_path / "told.txt"
    settings = operator.turn_to("Settings")
    script = f"import os; print(os.environ['MASKRASTER_EVENT'], file=open(r'{told}', 'a'), flush=True)"
    operator.type(settings.notify, f'"{sys.executable}" -c "{script}"')
    operator.press("Log every exchange")
    operator.turn_to("Scan")
    operator.type(operator.form.readings, "6")
    operator.form.notes.setPlainText("coated\nside up")
    operator.press("Add to the queue")

    page = operator.turn_to("Queue")
    page.repeats.setValue(2)
    operator.press("Ask for the sample first")
    operator.see("2 scans left")
    assert page.table.index(0, 2).data() == "coated side up"
    operator.press("Run queue")
    operator.press("Scan it")
    operator.wait(lambda: told.exists() and told.read_text().split() == ["finished"] * 2)
    assert "$H" in operator.desk.traffic_path.read_text(encoding="utf-8")
    operator.press("Clear finished")
    operator.see("The queue is empty")


def test_a_code_is_shown_as_it_decodes_with_an_offer_to_stop(open_console):
    operator = open_console(scans.rig("simulated", plate={"rows": 41}, simulation={"scene": "qr"}))
    job = operator.start("100%", speed=1000.0)
    operator.wait(lambda: job.status.done > 350)
    job.control.pause()
    operator.see(f"QR code: {QR_TEXT}")
    assert "Probability" in operator.viewer.canvas.layers
    operator.press("Stop here")
    operator.wait_for_the_end()
    assert read_scan(job.path).outcome == "finished" and job.status.done < job.status.total


def test_readings_that_lag_are_explained_beside_their_image_and_can_be_corrected(operator, tmp_path):
    rng, (rows, cols) = np.random.default_rng(0), np.indices((12, 12))
    scene, patterns = np.hypot(rows - 4, cols - 6) < 4, rng.integers(0, 2, (200, 12, 12))
    readings = np.roll((patterns * scene).sum(axis=(1, 2)), 1) + rng.normal(0, 0.05, 200)
    np.savez(tmp_path / "lagged.npz", patterns=patterns, readings=readings)

    operator.page.open(tmp_path / "lagged.npz")
    operator.see("The readings lag the positions by 1 step")
    assert operator.viewer.canvas.isVisible()
    operator.press("Apply the correction")
    operator.wait(lambda: operator.viewer.picture and operator.viewer.picture.dataset.corrections)
    assert np.corrcoef(operator.viewer.picture.image.ravel(), scene.ravel())[0, 1] > 0.9
    assert not buttons(operator.console, "Apply the correction")


def test_a_change_of_theme_reaches_every_page_and_leaves_the_numbers_on_an_axis_alone(operator):
    hidden = operator.turn_to("Settings")
    operator.turn_to("Scan")
    graph = operator.side.monitor.convergence
    graph.setXRange(0, 0.007)
    before = graph.backgroundBrush().color()
    theme.choose("light" if theme.dark else "dark")
    operator.wait(lambda: graph.backgroundBrush().color() != before and operator.console.updatesEnabled())
    axis = graph.getAxis("bottom")
    assert axis.scale * axis.autoSIPrefixScale == 1
    for field in (hidden.notify, operator.form.sample):
        picture = field.grab().toImage()
        assert picture.pixelColor(picture.width() - 6, picture.height() // 2) == theme.colour("field")


def test_turning_to_a_page_gives_the_keys_to_none_of_its_fields(operator):
    page = operator.turn_to("Settings")
    assert not page.isAncestorOf(operator.console.focusWidget())


def test_every_page_fits_a_small_screen_with_halt_in_view(operator):
    operator.desk.board.complain("A long message. " * 200)
    for page in ("Queue", "Library", "Rig", "Calibrate", "Settings"):
        operator.turn_to(page)
    operator.see("A long message")
    needed = operator.console.minimumSizeHint()
    assert needed.width() <= 1366 and needed.height() <= 680
    assert buttons(operator.console.header, "HALT")
