"""A rig that stays connected. Emulators on loopback stand in for real instruments, so that consent is needed."""

import csv
import io

import numpy as np
import pytest
import scans
from gui.benches import standing
from instant import InstantDetector, InstantStage, own_rig
from PIL import Image
from typer.testing import CliRunner

import maskraster.app as mr
from maskraster.app.cli import progress
from maskraster.app.cli.jogging import jog_in
from maskraster.app.cli.main import app
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe
from maskraster.simulators.faults import Fault

QUICK = {"time_constant_s": 0.003, "slope_db": 12}


def homings(*taken):
    return [sum(event.kind == "homed" for event in scan.events) for scan in taken]


def test_the_stage_homes_once_through_scans_and_changes(tmp_path):
    with standing(detector=QUICK) as (rig, simulator), mr.connect(rig, home=True) as lab:
        first = lab.scan(tmp_path / "a.scan", readings=9)
        lab.change(detector={"sensitivity_v": 1e-6}, stage={"highest_mm": (-100, -100)})
        assert lab.read().trouble == "Overloaded"
        with pytest.raises(UserError, match="nearest steps"):
            lab.change(detector={"sensitivity_v": 0.3})
        with pytest.raises(UserError, match="to -100 mm"):
            lab.go_to(70, 0)
        lab.change(detector={"sensitivity_v": 1})
        lab.go_to(3 * 1.24, 1.24)
        assert simulator.bench.position() == pytest.approx((1, 3), abs=0.05)
        second = lab.scan(tmp_path / "b.scan", region="2x1", step=1)
        extended = lab.resume(tmp_path / "a.scan", readings=12)
        with pytest.raises(UserError, match="Another scan or program"):
            mr.plan(rig)
        assert homings(first, second, extended) == [1, 0, 1]
        lab.close()
        assert mr.plan(rig, readings=5).count == 5
    with pytest.raises(UserError, match="closed"):
        lab.read()


def test_a_restart_between_scans_needs_consent_again(tmp_path):
    with standing(detector=QUICK) as (rig, simulator), mr.connect(rig, home=True) as lab:
        lab.scan(tmp_path / "a.scan", readings=3)
        simulator.inject("stage", Fault.RESET)
        rest_s = simulator.bench.at_rest_since()
        with pytest.raises(UserError, match=r"lost its position.*consent"):
            lab.scan(tmp_path / "b.scan", readings=3)
        with pytest.raises(UserError, match="Home it first"):
            lab.jog(1)
        assert simulator.bench.at_rest_since() == rest_s
        assert homings(lab.scan(tmp_path / "b.scan", readings=3, home=True)) == [1]


def test_lost_steps_that_a_scan_found_are_remembered_although_the_controller_saw_nothing(tmp_path):
    with standing(detector=QUICK) as (rig, simulator), mr.connect(rig, home=True) as lab:

        def slip(reading):
            if reading.step == 40:
                simulator.inject("stage", Fault.LOST_STEPS)

        with pytest.raises(UserError, match="lost steps"):
            lab.scan(tmp_path / "a.scan", readings=70, on_reading=slip)
        with pytest.raises(UserError, match="lost steps"):
            lab.scan(tmp_path / "b.scan", readings=3)


@pytest.mark.parametrize("preset", ["esp-sr860", "gcs-keithley2000"])
def test_a_dry_run_keeps_its_bench_and_gives_the_controller_its_speed_back(tmp_path, preset):
    with mr.connect(scans.rig(preset, plate={"rows": 7}, simulation={"radiometer": {"system_k": 1}})) as lab:
        job_scans = [lab.scan(tmp_path / "a.scan", sweep_mm_s=1, readings=20)]
        simulator = lab._tools.devices().simulator
        assert {round(motor.speed_mm_s, 1) for motor in simulator.controllers[0].motors.values()} == {8.3}
        job_scans.append(lab.scan(tmp_path / "b.scan", region="6x4", step=1, scene="scissors", motion="step"))
        assert homings(*job_scans) == [1, 0]
        assert scans.misfit(job_scans[1]) < 0.15


def test_the_front_panel_is_free_between_scans_and_keeps_its_own_filter(tmp_path):
    with mr.connect(scans.rig(plate={"rows": 7})) as lab:
        lock_in = lab._tools.devices().simulator.detector
        own = lock_in.time_constant_s
        first = lab.scan(tmp_path / "a.scan")
        assert first.instruments["detector"]["time_constant_s"] != own == lock_in.time_constant_s
        lock_in.press_key("ICPL", 1)
        assert lab.scan(tmp_path / "b.scan").instruments["detector"]["settings"]["coupling"] == "dc"
        lab.read()
        lock_in.press_key("ICPL", 0)
        assert lab.read().detector.settings["coupling"] == "ac"


def test_a_labs_own_objects_connect_once_and_a_hand_set_origin_holds_for_its_sample(tmp_path):
    stage, calls, asked = InstantStage(), [], []
    detector = InstantDetector(stage, 11)
    for device in (stage, detector):
        device.connect = lambda connect=device.connect: calls.append("connect") or connect()
        device.close = lambda: calls.append("close")
    rig = own_rig(11).with_settings(geometry={"origin_mm": None})
    with mr.connect(rig, stage=stage, detector=detector, ask=lambda question: not asked.append(question.kind)) as lab:
        with pytest.raises(UserError, match="no origin yet"):
            lab.go_to(1, 1)
        lab.scan(tmp_path / "a.scan", readings=3, sample="one")
        lab.go_to(2, 1)
        again = lab.scan(tmp_path / "b.scan", readings=3, sample="one")
        assert asked == ["origin"]
        assert all(reading.commanded == (reading.col, reading.row) for reading in again.readings)
        lab.scan(tmp_path / "c.scan", readings=3, sample="two")
    assert (asked, calls) == (["origin"] * 2, ["connect"] * 2 + ["close"] * 2)


def test_a_laser_is_switched_on_by_the_first_connection_alone():
    with mr.connect(scans.rig("simulated-tds", detector={"switch_on": True, "averages": 1})) as lab:
        lab._tools.devices().simulator.detector.sources["LASER"] = False
        with pytest.raises(UserError, match="laser is off"):
            lab.change(detector={"averages": 2})


def test_a_lock_in_gives_amplitude_and_phase_and_a_line_gives_a_width(tmp_path):
    scene = np.zeros((40, 40), np.uint8)
    scene[:, 16:24] = 255
    Image.fromarray(scene).save(tmp_path / "bar.png")
    rig = scans.rig(detector={"phase_deg": 30.0} | QUICK, simulation={"scene": str(tmp_path / "bar.png")})
    with mr.connect(rig) as lab:
        lab.scan(tmp_path / "a.scan", region="19x19", step=1, readings=2)
        reading = lab.read()
        assert reading.amplitude == pytest.approx(abs(reading.value) / np.cos(np.radians(30)), rel=0.01)
        assert reading.phase_deg % 180 == pytest.approx(150, abs=0.5)
        assert lab.line((2, 5), (17, 5), 0.5).width == pytest.approx(4, abs=0.2)
        at = lab.stage_mm
        for end, step, words in (((500, 5), 1, "cannot reach"), ((2, 5), 1, "different ends"), ((9, 5), 1e-6, "most")):
            with pytest.raises(UserError, match=words):
                lab.line((2, 5), end, step)
        assert lab.stage_mm == at


def test_the_command_works_the_rig_by_hand_and_saves_what_was_set(tmp_path):
    mr.save_rig(scans.rig("simulated-tds", detector={"averages": 2, "begin_ps": 700}), path := tmp_path / "rig.toml")
    line, trace = tmp_path / "line.csv", tmp_path / "trace.csv"
    steps = ["read", "detector begin_ps=850", "go 2:1,5", "X+1", "origin", f"line 0:0:2:0 1 {line}", f"trace {trace}"]
    done = CliRunner().invoke(app, ["hand", "--rig", str(path), *steps, "save"])
    assert done.exit_code == 0, done.exception
    assert "none in the window" in done.stdout.splitlines()[0]
    assert [row["x_mm"] for row in csv.DictReader(line.read_text().splitlines()[:-1])] == ["0", "1", "2"]
    assert trace.read_text().startswith("delay_ps,field\n850,")
    saved = mr.load_rig(path)
    assert (saved.geometry.origin_mm, saved.detector.begin_ps) == (pytest.approx((-162, -163.5)), 850)
    refused = CliRunner().invoke(app, ["hand", "--rig", str(path), "go 1:1", "line 0:0:1:1 1 x.doc"])
    assert "x.doc" in str(refused.exception)
    assert "The stage is at" not in refused.output


@pytest.mark.parametrize(
    ("typed", "jog"), [("x+1", (1, 0)), ("Y − 0,5 mm", (0, -0.5)), ("x-.5 y+2", (-0.5, 2)), ("x1", None), ("y", None)]
)
def test_jogs_as_they_are_typed(typed, jog):
    assert jog_in(typed) == jog


def test_the_command_line_jogs_to_a_manual_origin(tmp_path, monkeypatch, capsys):
    stage, keyboard = InstantStage(), io.StringIO("x+2\nsideways\ny-5\ny+1\nyes\n")
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    monkeypatch.setattr(progress, "on_being_told_to_end", lambda _: None)
    rig, options = own_rig(11).with_settings(geometry={"origin_mm": None}), {"detector": InstantDetector(stage, 11)}
    job = mr.ScanJob.new(tmp_path / "a.scan", rig, Recipe(readings=1), mr.Options(False, stage=stage, **options))
    progress.run_in_terminal(job, None)
    told = capsys.readouterr().err
    assert all(words in told for words in ("not a jog", "end of its travel", "X 2.000 mm, Y 1.000 mm"))
    (reading,) = mr.read_scan(job.path).readings
    assert reading.commanded == (2 + reading.col, 1 + reading.row)
