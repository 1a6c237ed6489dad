"""Whole scans on the emulated spectrometers, and what comes out of them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import scans
from hypothesis import given
from hypothesis import strategies as st
from pydotthz import DotthzFile
from tds.samples import likeness
from tds.scanning import rig

from maskraster.app import pipeline
from maskraster.app.export.dotthz import save_cube
from maskraster.app.files.scan import Flag
from maskraster.app.files.scanfile import read_scan
from maskraster.app.tds.cube import Cube
from maskraster.app.tds.view import CubeView
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.rig import Instrument
from maskraster.recon import Memory
from maskraster.recon.arrays import InputError
from maskraster.recon.learned import solver as learned
from maskraster.simulators.faults import Fault


def test_the_default_picture_is_the_hidden_pattern_which_the_peak_to_peak_is_not(masked):
    truth = masked.scan.arrays["truth"]
    picture = pipeline.picture_of(masked.dataset, "bayes")
    assert likeness(picture.image, truth) > 0.93
    assert (picture.label.startswith("RMS field, 872."), picture.unit) == (True, "nA")
    values = masked.dataset.measurements
    assert likeness(np.ptp(values.values, axis=1), values.sensing.forward(truth)) < 0.95


def test_a_mirror_takes_out_the_beam_and_gives_the_buried_reflectance(masked, mirror):
    truth = masked.scan.arrays["truth"] / mirror.scan.arrays["truth"]
    picture = masked.picture(CubeView(quantity="amplitude", gate_ps=(871, 876), band_thz=(0.6, 0.7)), mirror)
    through_cover = (1 - (0.6 / 2.6) ** 2) * np.exp(-0.16 * 0.65)
    assert picture.unit == ""
    assert np.median(picture.image / truth) == pytest.approx(through_cover, rel=0.05)
    assert likeness(picture.image, truth) > likeness(masked.picture().image, truth)
    thz, ratio = masked.spectrum(8, 9, (871, 876), mirror)
    assert np.interp(0.65, thz, np.abs(ratio)) == pytest.approx(picture.image[8, 9], rel=0.03)


def test_time_of_flight_against_the_mirror_is_the_covers_round_trip(masked, mirror):
    picture = masked.picture(CubeView(quantity="time-of-flight"), mirror)
    assert np.nanmedian(picture.image) == pytest.approx(2 * 1.6 * 800 / 299.79, abs=0.05)


def test_a_raster_scan_gives_pattern_and_height(raster):
    assert likeness(raster.picture().image, raster.scan.arrays["truth"]) > 0.99
    height = raster.picture(CubeView(quantity="height"))
    assert (height.label, height.unit, height.corner_mm) == ("Height", "µm", (1.5, 0.5))
    assert height.dataset.unit == "ps"
    assert np.ptp(height.image) == pytest.approx(400, rel=0.03)
    assert np.unravel_index(height.image.argmax(), height.image.shape) == (3, 8)


def test_in_transmission_delay_is_optical_thickness(raster):
    turned = Instrument(**raster.scan.rig.detector.model_dump() | {"arrangement": "transmission"})
    scan = replace(raster.scan, rig=changed(raster.scan.rig, detector=turned))
    thickness = Cube(replace(raster.dataset, scan=scan), raster.field).picture(view := CubeView(quantity="height"))
    assert thickness.label == "Optical thickness"
    assert thickness.image == pytest.approx(-2 * raster.picture(view).image)


@pytest.mark.parametrize("quantity", ["gate", "peak", "time-of-flight", "amplitude", "phase", "height"])
def test_every_view_of_a_cube_against_itself_is_one_or_zero(masked, raster, quantity):
    expected = float(quantity in ("gate", "peak", "amplitude"))
    for cube in (masked, raster):
        picture = cube.picture(CubeView(quantity=quantity, gate_ps=cube.field.window_ps), cube)
        known = np.isfinite(picture.image)
        assert known[1:-1, 3:-3].all()  # the beam's dim corners may be too weak to time
        assert picture.image[known] == pytest.approx(expected)
        assert np.isfinite(picture.std[known]).all()


def test_a_lens_turns_picture_and_traces_alike(masked):
    lens = changed(masked.scan.rig, geometry=changed(masked.scan.rig.geometry, inverted=True))
    cube = Cube(replace(masked.dataset, scan=replace(masked.scan, rig=lens), rig=lens), masked.field)
    assert cube.picture().image == pytest.approx(masked.picture().image[::-1, ::-1])
    assert cube.trace(2, 3) == pytest.approx(masked.trace(14, 15))
    assert cube.traces()[2, 3] == pytest.approx(cube.trace(2, 3), abs=1e-5)


@pytest.mark.parametrize("name", ["masked", "raster"])
def test_pydotthz_reads_the_cube_back(name, request, tmp_path):
    cube = request.getfixturevalue(name)
    save_cube(cube, tmp_path / "cube.thz")
    with DotthzFile(tmp_path / "cube.thz") as file:
        image, (rows, cols) = file["Image"], cube.shape
        assert image.datasets["time"][()] == pytest.approx(cube.delays_ps)
        assert image.datasets["dataset"].shape == (cols, rows, 500)
        assert image.datasets["dataset"][7, 2] == pytest.approx(cube.trace(2, 7), abs=1e-5)
        assert (image.metadata["width"], image.metadata["height"], image.metadata["data"]) == (cols, rows, "simulated")
        if name == "raster":
            assert (image.metadata["x_min [mm]"], image.metadata["x_max [mm]"]) == (2, 14)
            assert likeness(image.datasets["delay"][()], image.datasets["height"][()]) < -0.999
        else:
            assert image.metadata["description"] == "Simulated: Car, µ"


def test_the_command_writes_a_view_and_the_cube(masked, folder, tmp_path):
    words = ("--band", "0,5:0,8", "--gate", "871:876", "--method", "bayes", "-o", tmp_path / "a.npy")
    done = scans.command("reconstruct", folder / "mask.scan", *words, "-o", tmp_path / "a.thz")
    assert done.returncode == 0, done.stderr
    view = CubeView(quantity="amplitude", gate_ps=(871, 876), band_thz=(0.5, 0.8))
    assert np.load(tmp_path / "a.npy") == pytest.approx(masked.picture(view).image, rel=0.01)
    assert (tmp_path / "a.thz").exists()


def test_steps_lost_silently_are_caught_in_spite_of_gain_noise(tmp_path):
    def slip(reading):
        if reading.step == 70 and not slips:
            slips.append(job.devices.simulator.inject("stage", Fault.LOST_STEPS))

    slips = []
    job = scans.job(
        tmp_path / "a.scan", rig(gain_noise=0.03), scans.Options(live=False, on_reading=slip), readings="50%"
    )
    assert job.start().wait(200)
    scan = read_scan(job.path)
    assert any(reading.flags & Flag.POSITION_DOUBTFUL for reading in scan.readings)
    assert likeness(pipeline.reconstruct(scan, "bayes").image, scan.arrays["truth"]) > 0.95


def test_mistakes_get_one_message(masked, raster, tmp_path):
    for mistake, words in [
        (lambda: masked.picture(CubeView(gate_ps=(10, 12))), "858 to 882.95 ps"),
        (lambda: masked.picture(CubeView(quantity="phase", band_thz=(500, 900))), "above the traces' 10 THz"),
        (lambda: masked.picture(reference=raster), "must be a mask scan of 17 x 19"),
        (lambda: masked.trace(-1, 0), "outside the 17 x 19 image"),
        (lambda: pipeline.cube(masked.dataset.measurements), "one number a reading"),
        (lambda: save_cube(masked, tmp_path / "cube.png"), ".thz"),
        (lambda: CubeView.parse("colour"), "time-of-flight"),
        (lambda: CubeView.parse(gate="9:8"), "start should come before its end"),
        (lambda: CubeView.parse(band="1-2"), "with a colon"),
    ]:
        with pytest.raises((UserError, InputError), match=words):
            mistake()


@given(st.text("0123456789.,:-einf ", max_size=12))
def test_any_typed_gate_is_a_rising_pair_or_a_user_error(typed):
    try:
        start, end = CubeView.parse(gate=typed).gate_ps
    except UserError:
        return
    assert -np.inf < start <= end < np.inf


def test_traces_that_lag_their_positions_can_be_corrected(masked):
    readings = masked.scan.usable_readings()
    late = [replace(now, trace=before.trace, value=before.value) for before, now in pairwise(readings)]
    lagged = replace(masked.scan, readings=tuple(late))
    before, after = (pipeline.reconstruct(lagged, "bayes", correct=correct) for correct in (False, True))
    assert [finding.kind for finding in before.reconstruction.findings] == ["lag"]
    assert after.reconstruction.findings == ()
    assert likeness(after.image, masked.scan.arrays["truth"]) > 0.9
    with pytest.raises(InputError, match="no fault"):
        pipeline.reconstruct(masked.scan, "bayes", correct=True)


def test_previews_of_traces_go_on_from_one_another(masked, monkeypatch):
    starts, solve = [], learned.solve
    monkeypatch.setattr(
        learned, "solve", lambda problem, live: starts.append(problem.earlier) or solve(problem, live=live)
    )
    dataset, memory = masked.dataset, Memory()
    for count in (150, 152, 154, 156):
        starts.clear()
        shorter = replace(dataset, measurements=dataset.measurements.take(np.arange(count)))
        preview = pipeline.picture_of(shorter, live=True, memory=memory)
    assert starts[0] is not None
    assert likeness(preview.image, masked.scan.arrays["truth"]) > 0.9
