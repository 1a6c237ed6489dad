"""A series' images, curve and export, in Python, on the command line and in the console."""

import csv

import h5py
import numpy as np
import pytest
import scans
from gui.conftest import open_console  # noqa: F401 - a fixture
from scipy import ndimage
from silx.io import nxdata
from typer.testing import CliRunner

import maskraster.app as mr
from maskraster.app.cli import progress
from maskraster.app.cli.main import app
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import Prompts
from maskraster.app.imaging.measuring import shift_between
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe
from maskraster.simulators.scenes import load_scene

RIG = scans.rig("simulated-series", plate={"rows": 7})


def run(*words):
    done = CliRunner().invoke(app, list(map(str, words)))
    assert done.exit_code == 0, done.exception
    return done


def test_the_commands_take_a_series_and_give_its_curve_and_one_nexus_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "on_being_told_to_end", lambda _: None)
    mr.save_rig(RIG, "rig.toml")
    how = [
        "--region",
        "6x4",
        "--step",
        "1",
        "--stepped",
        "--set",
        "focus=5",
        "--value",
        "operator=Ann",
        "--repeats",
        "2",
    ]
    done = run("scan", "--rig", "rig.toml", "--vary", "temperature=400:320:40", *how, "-o", "a.series")
    assert "6 of 6 scans finished" in done.stderr
    (tmp_path / "a.series/0006.scan").unlink()
    assert "1 of the series' scans are not finished" in run("series", "a.series", "--method", "wiener").stderr
    assert "6 of 6 scans finished" in run("resume", "a.series").stderr
    assert "temperature 320 K (read back 3" in run("info", "a.series/0006.scan").stdout
    run("series", "a.series", "--average", "--at", "2:1:4:3", "-o", "a.csv", "-o", "a.nxs", "--images", "a.npy")

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()[:-1]))
    assert [(row["temperature"], row["scans"]) for row in rows] == [("400", "2"), ("360", "2"), ("320", "2")]
    truths = [mr.read_scan(f"a.series/000{number}.scan").arrays["truth"] for number in (1, 3, 5)]
    wanted = [truth[1:4, 2:5].mean() for truth in truths]
    assert [float(row["value"]) for row in rows] == pytest.approx(wanted, abs=0.05 * np.ptp(wanted))
    with h5py.File("a.nxs") as file:
        plot = nxdata.get_default(file)
        assert plot.is_stack or plot.is_image
        assert (plot.signal.shape, plot.axes[0][()].tolist()) == ((3, 5, 7), [400, 360, 320])
        assert np.array_equal(plot.signal[2], np.load("a-0003.npy"))
        assert nxdata.NXdata(file["entry/curve"]).errors.shape == (3,)
        assert (file["entry/named_values/operator"][()], len(file["entry/scans"])) == (b"Ann", 6)
    with pytest.raises(UserError, match="is a series"):
        mr.reconstruct("a.series")


def test_averaged_repeats_lower_the_noise_and_say_so_honestly(tmp_path):
    rig = scans.rig("simulated-indoor", plate={"rows": 7}, detector={"time_constant_s": 0.3})
    single = mr.scan_series(tmp_path / "a.series", rig, repeats=4, readings="100%", method="bayes")
    (together,) = mr.read_series(tmp_path / "a.series", "bayes", average=True)
    truth, first = mr.read_scan(tmp_path / "a.series/0001.scan").arrays["truth"], single[0]
    alone, pooled = (np.std(picture.image - truth) for picture in (first, together))
    assert pooled < 0.8 * alone
    assert 0.6 < together.error_rms / pooled < 1.7
    assert np.all(np.diff(single.axis.values) > 30)


def test_a_shift_between_two_images_is_told_from_a_change_of_contrast_focus_or_noise():
    rng = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(load_scene("car")[::4, ::4], 1)
    noisy = [scene + rng.normal(0, level, scene.shape) for level in (0.01, 0.01, 0.5)]
    assert shift_between(noisy[0], 3 * np.roll(noisy[1], (1, -2), (0, 1)) + 7) == (1, -2)
    for other in (2 * noisy[1], noisy[2], ndimage.gaussian_filter(scene, 4), 0 * scene, np.nan * scene):
        assert shift_between(noisy[0], other) is None
    assert shift_between(np.ones((1, 1)), np.ones((1, 1))) is None


def test_each_scan_of_a_frequency_sweep_is_solved_at_its_own_wavelength(tmp_path):
    source = {"driver": "python", "unit": "GHz", "lowest": 75, "highest": 330}
    rig = scans.rig("simulated-coherent", plate={"rows": 7}, settings={"frequency": source})
    mr.scan_series(tmp_path / "a.series", rig, vary="frequency=100 300", readings=20)
    low, high = (mr.read_scan(tmp_path / f"a.series/000{number}.scan") for number in (1, 2))
    assert [scan.rig.waves.wavelength_mm for scan in (low, high)] == pytest.approx([2.998, 0.999], abs=1e-3)
    assert "homed" not in [event.kind for event in high.events]
    assert np.std(
        [one.channels - other.channels for one, other in zip(low.readings, high.readings, strict=True)]
    ) > 0.2 * np.std([one.channels for one in low.readings])
    assert mr.read_series(tmp_path / "a.series", "wiener").images().shape == (2, 7, 9)


def test_time_domain_images_share_one_view(tmp_path):
    rig = scans.rig("simulated-tds", detector={"range_ps": 40, "averages": 2})
    series = mr.scan_series(tmp_path / "a.series", rig, repeats=2, region="3x2", step=1)
    assert series[0].view == series[1].view
    (together,) = mr.read_series(tmp_path / "a.series", average=True, view=mr.CubeView(quantity="peak"))
    assert (together.view.quantity, len(together.dataset.measurements)) == (
        "peak",
        2 * len(series[0].dataset.measurements),
    )


def test_a_queued_series_goes_on_after_the_console_was_closed(tmp_path):
    mr.save_rig(RIG, tmp_path / "rig.toml")
    (desk := Desk()).choose_rig(str(tmp_path / "rig.toml"))
    desk.set_up(speed=500.0)
    desk.queue.add(Recipe(readings=4, method="wiener", series={"repeats": 2, "interval_s": 400}), desk.settings.setup)
    desk.run_queue()
    scans.wait_until(lambda: desk.job and desk.job.status.awaited)
    desk.close()
    (again := Desk()).set_up(speed="max")
    Prompts(again).offer_interrupted()
    (offer,) = again.board.notices
    offer.answers["Run queue"]()
    scans.wait_until(lambda: not again.busy)
    again.close()
    (path,) = again.settings.scan_folder.iterdir()
    assert (mr.read_series(path).axis.values, again.queue.left) == (pytest.approx([0, 400], abs=3), 0)


def test_the_console_takes_a_series_and_shows_it_as_one_item(open_console, tmp_path):  # noqa: F811
    operator = open_console(RIG)
    form = operator.form.series
    operator.press("Series", form)
    operator.pick(form.vary, "temperature (K)")
    operator.type(form.values, "300 500")
    operator.see("the rig allows 280 to 400 K")
    for field, typed in ((form.values, "340 400"), (form.repeats, "2"), (form.fixed, "focus=5")):
        operator.type(field, typed)
    operator.pick(operator.form.method, "wiener")
    operator.see("4 scans of")
    operator.start()
    operator.see("has 4 of its 4 scans")
    operator.press("Open", operator.console.banners)
    operator.wait(lambda: (page := operator.console.pages.get("Library")) and page.series and page.series.graph)
    page = operator.console.pages["Library"]
    view = page.series
    operator.press("Average the repeats")
    operator.wait(lambda: view.graph and view.graph["scans"].tolist() == [2, 2] and view.export.isEnabled())
    before = view.graph["value"]
    view.marks.region.setPos(3, 3)
    assert not np.array_equal(view.graph["value"], before)
    view.slider.setValue(0)
    operator.see("temperature 340 K, scans 1 and 2")
    assert np.array_equal(view.image.layer.values, view.study.series.slide(0).image)
    view.export.menu().actions()[0].trigger()
    operator.choose_file(tmp_path / "all.nxs")
    operator.see("Saved")
    operator.press("Library", view)
    operator.wait(
        lambda: [each.caption.splitlines()[1] for each in page.library.summaries.values()] == ["Series of 4 scans"]
    )
