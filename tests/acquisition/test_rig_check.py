import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from itertools import takewhile
from types import SimpleNamespace

import pytest
from instruments import DETECTORS, STAGES, rig, served
from scans import COMMAND, command

from maskraster.app.acquisition.connection import open_devices
from maskraster.app.acquisition.rig_check import check_rig
from maskraster.app.cli import simulate
from maskraster.app.files.rigs import dry_run_of, load_rig, preset_names, save_rig
from maskraster.config.model import changed
from maskraster.simulators.faults import Fault

QUICK = DETECTORS["sr830-gpib"] | {"time_constant_s": 1e-4}


@contextmanager
def real(detector=QUICK, **settings):
    """A rig that is real as far as the program knows, with emulators at its addresses."""
    with served(rig(STAGES["gcs"], detector, speed=50.0, **settings)) as sim:
        yield sim, changed(sim.rig, simulation=None, plate={"rows": 11})


def complaints(on):
    return {finding.subject: finding.text for finding in check_rig(on) if finding.verdict != "ok"}


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_dry_runs_without_a_problem(name):
    findings = list(check_rig(dry_run_of(load_rig(name))))
    assert [finding for finding in findings if finding.verdict == "problem" or finding.subject == "Range"] == []
    assert {"Stage", "X travel", "Y travel", "Detector", "Reading"} <= {finding.subject for finding in findings}


def test_a_sound_rig_passes_and_nothing_moves_or_is_powered():
    with real(radiometer={}) as (sim, on):
        assert complaints(on) == {}
        assert sim.bench.at_rest_since() <= 0
        assert not any(motor.enabled for motor in sim.controllers[0].motors.values())


def test_travel_is_compared_with_the_plates_needs():
    with real(radiometer={}, mechanics={"travel_mm": 30.0}) as (_, on):
        assert list(complaints(on)) == ["X travel"]
        assert "Put the origin's X between 0 and 15.1 mm" in complaints(on)["X travel"]
        assert "needs 52.1 mm, but the stage goes from 0 to 30 mm" in complaints(changed(on, plate={}))["X travel"]


def test_soft_limits_that_a_stage_without_switches_would_trip_are_a_problem():
    with served(rig(STAGES["grbl"] | {"boot_s": 0.0}, QUICK, {}, speed=50.0, radiometer={})) as sim:
        controller, on = sim.controllers[0], changed(sim.rig, simulation=None, plate={"rows": 11})
        controller.connected = lambda: None  # a board that keeps running when its port is opened
        assert list(complaints(on)) == ["Position"]
        controller.table |= {20: 1, 22: 1}
        found = complaints(changed(on, geometry={"y_sense": -1}))
    assert list(found) == ["Position", "X travel"]
    assert "needs 0.0 to 14.9 mm, but the stage goes from -200 to 0 mm" in found["X travel"]


@pytest.mark.parametrize(
    ("detector", "radiometer", "fault", "subject", "remedy"),
    [
        ({}, {"volts_per_kelvin": 1e-3}, None, "Reading", "larger range"),
        ({}, {"volts_per_kelvin": 1e-7}, None, "Range", "smaller one"),
        ({}, {"system_k": 0.0}, None, "Reading", "never varies"),
        ({}, {}, Fault.LOST_REFERENCE, "Reading", "chopper"),
        ({"phase_deg": 75.0}, {}, None, "Phase", "Set the phase"),
    ],
)
def test_the_reading_is_judged(detector, radiometer, fault, subject, remedy):
    with real(QUICK | detector, radiometer=radiometer) as (sim, on):
        if fault:
            sim.inject("detector", fault)
        found = complaints(on)
    assert list(found) == [subject] and remedy in found[subject]


def test_one_failure_does_not_hide_another(tmp_path):
    with real(radiometer={}) as (sim, on):
        sim.inject("detector", Fault.OVERLOAD)
        found = complaints(
            changed(on, plate={"rows": 40}, stage={"driver": "gcs", "address": str(tmp_path / "absent")})
        )
    assert "40 rows" in found["Plate"] and "Cannot open" in found["Stage"] and "overloaded" in found["Reading"]


def test_a_rig_in_use_is_left_alone():
    with real() as (sim, on), open_devices(on):
        heard = list(sim.controllers[0].received)
        assert all("is using" in text for text in map(complaints(on).get, ("Stage", "Detector")))
        assert list(sim.controllers[0].received) == heard


def test_the_command_fails_for_a_problem_and_logs_the_traffic(tmp_path):
    with real(radiometer={"volts_per_kelvin": 1e-3}) as (_, on):
        save_rig(on, tmp_path / "rig.toml")
        done = command("check", "--rig", tmp_path / "rig.toml", "--traffic", tmp_path / "traffic.log")
    assert done.returncode == 1 and not done.stderr
    assert "C-884" in done.stdout and "overloaded" in done.stdout and "1 to fix" in done.stdout
    assert "*IDN?" in (tmp_path / "traffic.log").read_text()


@pytest.mark.parametrize("name", ["apt-34401a", "grbl-sr830", "teraflash"])
def test_what_simulate_prints_is_a_rig_that_reaches_its_emulators(name, tmp_path, monkeypatch, capsys):
    identities = []

    def connect_meanwhile(seconds):
        (tmp_path / "rig.toml").write_text(capsys.readouterr().out)
        pasted = load_rig(tmp_path / "rig.toml")
        assert not pasted.simulated
        with open_devices(pasted) as devices:
            identities.extend([devices.stage_info.identity, devices.detector_info.identity])
        raise KeyboardInterrupt

    monkeypatch.setattr(simulate, "time", SimpleNamespace(sleep=connect_meanwhile))
    simulate.simulate(name, speed=20.0)
    assert len(identities) == 2 and all(identities)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process alone")
def test_simulate_serves_any_client_until_ctrl_c():
    with subprocess.Popen(
        [*COMMAND, "simulate", "--rig", "esp-sr860"],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as serving:
        try:
            printed = tomllib.loads("".join(takewhile(lambda line: "Ctrl-C" not in line, serving.stdout)))
            port = int(printed["stage"]["address"].rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port), timeout=30) as link:
                link.sendall(b"VE?\r")
                assert link.recv(100).startswith(b"ESP301")
            assert "TCPIP::127.0.0.1::" in printed["detector"]["address"]
            serving.send_signal(signal.SIGINT)
            assert serving.wait(60) == 0
        finally:
            serving.kill()
