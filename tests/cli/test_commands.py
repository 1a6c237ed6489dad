import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from scans import COMMAND, command, rig

import maskraster.app as mr
from maskraster.app.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command line in this process, in a folder that holds a small rig. Gives its exit code and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    mr.save_rig(rig(), "small.toml")

    def run(line, *words):
        monkeypatch.setattr(sys, "argv", ["maskraster", *line.split(), *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, *capsys.readouterr()

    return run


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_from_scan_to_image_and_through_the_exported_table(run):
    code, out, err = run("scan --rig small.toml --readings 40% --sample Käfer -o run.scan")
    assert (code, out) == (0, "")
    assert "129/129 simulated readings saved" in err
    assert run("reconstruct run.scan -o image.npy -o image.png --uncertainty std.npy")[0] == 0
    assert correlation(np.load("image.npy"), mr.read_scan("run.scan").arrays["truth"]) > 0.95
    assert 0 < np.load("std.npy").mean() < np.load("image.npy").std()

    assert run("export run.scan -o readings.csv")[0] == run("mask 17 -o plate.csv")[0] == 0
    assert len(np.genfromtxt("readings.csv", delimiter=",", names=True)) == 129
    assert run("reconstruct readings.csv --plate plate.csv -o again.npy")[0] == 0
    assert correlation(np.load("again.npy"), np.load("image.npy")) > 0.995

    facts = json.loads(run("info run.scan --json")[1])
    assert (facts["sample"], facts["simulated"], facts["readings"], facts["outcome"]) == (
        "Käfer",
        True,
        129,
        "finished",
    )
    assert run("resume run.scan --readings 50% --speed max")[0] == 0
    assert "Readings: 162" in run("info run.scan")[1]


def test_a_plan_lists_positions_in_order(run):
    run("mask 41 -o plate.csv")
    assert run("plan --plate plate.csv --readings 177 -o positions.csv")[0] == 0
    table = np.genfromtxt("positions.csv", delimiter=",", names=True)
    assert np.array_equal(np.c_[table["row"], table["col"]], mr.positions_for(177))


def test_a_raster_region_as_people_type_it(run):
    assert run("scan --rig small.toml --region 4X3+1,5+2 --step 0,5mm -o run.scan")[0] == 0
    region = mr.read_scan("run.scan").recipe.region
    assert (region.x_mm, region.y_mm, region.shape) == (1.5, 2, (7, 9))


def test_a_real_rig_has_a_dry_run_and_a_traffic_log(run, tmp_path):
    assert run("scan --rig zaber-3446x --dry-run --speed max --readings 5 --traffic wire.log -o run.scan")[0] == 0
    assert mr.read_scan("run.scan").rig.simulated
    assert "move abs" in (tmp_path / "wire.log").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan --rig nowhere -o run.scan", "no rig file or preset 'nowhere'"),
        ("scan --rig absent.toml -o run.scan", "Cannot open the GRBL controller at no-such-port"),
        ("scan --rig absent.toml --scene car -o run.scan", "is a real rig"),
        ("scan --scene nothing -o run.scan", "nothing"),
        ("scan --readings lots -o run.scan", "a count"),
        ("scan --readings 500x -o run.scan", "past the limit"),
        ("scan --speed fast -o run.scan", "speed is 'fast', but it should be a valid number or it should be 'max'."),
        ("scan --method magic -o run.scan", "magic"),
        ("scan --order spiral -o run.scan", "progressive"),
        ("scan --region 30x20 -o run.scan", "a region and a step"),
        ("scan --region 300x200 --step 0.1 -o run.scan", "past the limit"),
        ("scan -o missing/run.scan", "does not exist"),
        ("scan -o run.png", "ends in .scan"),
        ("scan --traffic run.scan -o run.scan", "The traffic log is text"),
        ("resume run.scan", "run.scan"),
        ("info small.toml", "not a scan file"),
        ("mask 40 -o plate.csv", "Choose one of 3, 5, 7"),
        ("mask 100001 -o plate.csv", "past the limit"),
        ("reconstruct readings.csv -o readings.csv", "is an input"),
        ("reconstruct readings.csv -o image.npy", "--plate"),
        ("reconstruct readings.csv --rig small.toml -o image.npy", "outside"),
        ("reconstruct readings.csv -o image.npy --uncertainty ./image.npy", "same name"),
        ("reconstruct readings.csv -o image.npy --uncertainty std.thz", "std.thz is not one"),
        ("scan --region 30x20 --step 1e-320 -o run.scan", "step_mm"),
        ("scan --rig ~no-such-user/rig.toml -o run.scan", "no rig file"),
        ("reconstruct readings.csv -o image.bmp", ".png"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(run, tmp_path, line, message):
    (tmp_path / "readings.csv").write_text("row,col,value\n0,0,1\n1,99,2\n")
    (tmp_path / "absent.toml").write_text(
        '[stage]\ndriver = "grbl"\naddress = "no-such-port"\n[detector]\ndriver = "sr830"\naddress = "no-such-port-2"'
    )
    before = set(tmp_path.iterdir())
    code, _, err = run(line)
    assert code == 1
    assert message in err
    assert len(err.splitlines()) == 1
    assert set(tmp_path.iterdir()) == before


def test_a_program_folder_that_cannot_be_made_is_named(run, monkeypatch):
    monkeypatch.setenv("MASKRASTER_HOME", "small.toml/home")
    code, _, err = run("scan --rig small.toml -o run.scan")
    assert (code, "Set MASKRASTER_HOME" in err) == (1, True)


def test_output_redirected_in_a_windows_code_page_survives_any_sample_name(run):
    run("scan --rig small.toml --readings 5 --sample 試料 -o run.scan")
    shown = command("info", "run.scan", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert (shown.returncode, "Readings: 5" in shown.stdout) == (0, True)


def test_help_loads_no_heavy_library():
    loaded = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in loaded
    assert not [name for name in ("numpy", "pydantic", "PySide6") if name in loaded]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal for one process")
def test_ctrl_c_halts_the_stage_and_the_scan_can_be_resumed(tmp_path):
    path, wire = tmp_path / "run.scan", tmp_path / "wire.log"
    words = [*COMMAND, "scan", "--rig", "simulated-bright", "--traffic", wire, "-o", path]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "readings saved" in line and not line.startswith("0/"))
        process.terminate()
        assert "Next: maskraster resume" in process.stderr.read()
    assert process.returncode == 130
    assert mr.read_scan(path).outcome == "halted"
    assert "b'!'" in wire.read_text()


def test_a_real_picture_comes_out_the_right_way_round(run, outside_data):
    from PIL import Image

    picture = outside_data / "scenes" / "millisar_pliers.png"
    assert run("scan --readings 20% --speed max -o run.scan --scene", picture)[0] == 0
    image, scene = mr.reconstruct("run.scan").image, np.asarray(Image.open(picture).convert("F").resize((43, 41)))
    assert correlation(image, scene) > 0.8 > max(correlation(image, np.flip(scene, axis)) for axis in (0, 1, None))


def test_a_rig_out_of_alignment_is_sent_to_calibrate_and_not_to_correct(run):
    mr.save_rig(rig("simulated", plate={"rows": 29}), "sound.toml")
    mr.save_rig(rig("simulated", plate={"rows": 29}, geometry={"origin_mm": (-162.5, -162.5)}), "off.toml")
    said = {}
    for name in ("sound", "off"):
        assert run(f"scan --rig {name}.toml --readings 30% -o {name}.scan")[0] == 0
        said[name] = run(f"reconstruct {name}.scan -o {name}.npy")[2]
    assert "calibrate align" in said["off"]
    assert "calibrate align" not in said["sound"]
    assert all("--correct" not in text and "PSNR" in text for text in said.values())
