import shlex

import pytest
import scans
from typer.testing import CliRunner

from maskraster.app import calibrate, load_rig, save_rig
from maskraster.app.cli.main import app
from maskraster.app.files.rigs import rig_path
from maskraster.config.errors import UserError
from maskraster.config.model import changed


def run(*words):
    return CliRunner().invoke(app, ["calibrate", *map(str, words)], catch_exceptions=False)


def test_a_result_is_shown_first_and_saved_later_from_its_scan(tmp_path):
    save_rig(scans.rig(), path := tmp_path / "rig.toml")
    path.write_text(before := "# Mine\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    shown = run("align", "--rig", path, "--readings", 130)
    assert "Backlash" in shown.stdout
    assert path.read_text(encoding="utf-8") == before

    again = run("align", "--rig", path, *shlex.split(shown.stderr.split("add: ")[1]))
    assert again.stdout == shown.stdout
    assert load_rig(path).calibration.alignment
    assert path.read_text(encoding="utf-8").startswith("# Mine")


def test_a_preset_is_copied_and_never_changed(tmp_path):
    before = rig_path("simulated").read_bytes()
    with pytest.raises(UserError, match="presets"):
        run("noise", "--save")
    run("noise", "--positions", 16, "--snr", 40, "--speed", "max", "-o", tmp_path / "mine.toml")
    mine = load_rig(tmp_path / "mine.toml")
    assert mine.detector.settings["time_constant_s"] > 0.3
    assert mine.simulation == load_rig("simulated").simulation
    assert rig_path("simulated").read_bytes() == before
    with pytest.raises(UserError, match="exists already"):
        run("noise", "-o", tmp_path / "mine.toml")


def test_a_real_rig_is_not_touched_without_consent(tmp_path):
    absent = {"address": str(tmp_path / "no-such-port")}
    real = changed(scans.rig(stage=absent, detector=absent), simulation=None)
    save_rig(real, tmp_path / "real.toml")
    with pytest.raises(UserError, match="needs consent"):
        run("align", "--rig", tmp_path / "real.toml")
    told = []
    with pytest.raises(UserError, match="not started"):
        calibrate("loads", real, ready=lambda instruction: bool(told.append(instruction)))
    assert "cold load" in told[0]
    with pytest.raises(UserError, match="no-such-port"):
        run("align", "--rig", tmp_path / "real.toml", "--in-place")


def test_a_simulation_never_calibrates_a_real_rig(tmp_path):
    real = changed(scans.rig(), simulation=None)
    save_rig(real, path := tmp_path / "real.toml")
    proposal = calibrate("noise", scans.rig(), positions=16, folder=tmp_path)
    with pytest.raises(UserError, match="is a real rig"):
        proposal.save(path)
    with pytest.raises(UserError, match="simulated scan cannot calibrate a real rig"):
        calibrate("noise", real, scans=list(tmp_path.glob("*.scan")))
    assert load_rig(path) == real


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["loads", "--hot", 20, "--cold", 77], "hotter"),
        (["mirror", "--reflectance", 95], "mirror_reflectance"),
        (["loads", "--from", "one.scan"], "cold load, then hot load"),
        (["target", "-o", "target.png"], r"\.svg or \.dxf"),
    ],
)
def test_a_mistake_is_named(words, reason):
    with pytest.raises(UserError, match=reason):
        run(*words)
