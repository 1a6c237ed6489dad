"""Further settings and series, on emulators. Where they stand for a real rig, consent and real time apply."""

import json
from contextlib import contextmanager
from datetime import datetime, timedelta

import numpy as np
import pytest
import scans
from hypothesis import given
from hypothesis import strategies as st
from instant import InstantDetector, InstantStage, own_rig
from instruments import STAGES

import maskraster.app as mr
from maskraster.app.acquisition.control import State
from maskraster.app.acquisition.foreground import run_to_end
from maskraster.app.acquisition.rig_check import check_rig
from maskraster.app.acquisition.series_run import SeriesRun
from maskraster.app.files.scan import Flag
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.recipe import Recipe
from maskraster.config.series import Series
from maskraster.config.typed import moment_of
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.setters import FunctionSetter
from maskraster.simulators.faults import Fault

HEATER = {"driver": "python", "unit": "K", "lowest": 280, "highest": 400}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.series"


def rig(**tables):
    return scans.rig("simulated-series", plate={"rows": 7}).with_settings(**tables)


def own(**settings):
    stage = InstantStage()
    return own_rig(11).with_settings(settings=settings), {"stage": stage, "detector": InstantDetector(stage, 11)}


def scans_of(path):
    return [mr.read_scan(file) for file in sorted(path.glob("*.scan"))]


def kinds(scan):
    return [event.kind for event in scan.events]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("90 95 100", (90, 95, 100)),
        ("90,95,100", (90, 95, 100)),
        ("90, 95,", (90, 95)),
        ("0,5; 1,5", (0.5, 1.5)),
        ("0.5,1.5", (0.5, 1.5)),
        ("0,1:0,3:0,1", (0.1, 0.2, 0.3)),
        ("1 : −1 : 1  5E1", (1, 0, -1, 50)),
        (np.arange(2), (0, 1)),
        ("1,5", "one number or two"),
        ("90GHz", "without a unit"),
        ("0:1:0", "larger step"),
        ("0:1e9:1", "larger step"),
        ("", "together with its values"),
    ],
)
def test_values_as_they_are_typed(typed, values):
    if isinstance(values, str):
        with pytest.raises(UserError, match=values):
            validated(Series, {"setting": "f", "values": typed}, "")
    else:
        assert Series(setting="F", values=typed).values == values


@given(st.text("0123456789.,;: -e=TaZ", max_size=14))
def test_any_typed_text_gives_a_recipe_that_can_be_stored_or_a_message(text):
    for field in ({"series": {"setting": "f", "values": text}}, {"start": text}, {"named_values": text}):
        try:
            recipe = validated(Recipe, field, "")
        except UserError:
            continue
        assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


def test_a_time_of_day_is_the_next_one_and_named_values_keep_their_kind():
    now = datetime(2027, 3, 14, 23, 0).astimezone()
    for typed, hours in (("6:00", 7), ("23.30", 0.5), ("23:00", 24), ("2027-03-15 1:00", 2)):
        assert moment_of(Recipe(start=typed).start, now) - now == timedelta(hours=hours)
    named = Recipe(named_values="Humidity = 40,5; batch=007; operator=A=B").named_values
    assert named == {"humidity": 40.5, "batch": "007", "operator": "A=B"}


def test_a_series_homes_once_settles_and_records_each_value(path):
    series = {"vary": {"temperature": [300, 400]}, "repeats": 2, "interval_s": "5min"}
    mr.scan_series(path, rig(), **series, settings={"focus": 5}, named_values={"humidity": 40}, start="22:00")
    taken = scans_of(path)
    assert [(kinds(scan).count("homed"), kinds(scan).count("set")) for scan in taken] == [
        (1, 2),
        (0, 0),
        (0, 1),
        (0, 0),
    ]
    for scan, wanted in zip(taken, (300, 300, 400, 400), strict=True):
        recorded = scan.conditions["settings"]
        assert (
            recorded["temperature"]["value"] == wanted == pytest.approx(recorded["temperature"]["read_back"], abs=0.1)
        )
        assert (recorded["focus"]["read_back"], scan.recipe.named_values) == (5, {"humidity": 40})
        assert np.array_equal(scan.arrays["plan"], taken[0].arrays["plan"])
        assert scans.misfit(scan) < 0.2
    assert [scan.conditions["series"]["time_s"] for scan in taken] == pytest.approx([0, 300, 600, 900], abs=0.5)
    assert np.ptp(taken[2].arrays["truth"]) == pytest.approx(np.ptp(taken[0].arrays["truth"]) / 0.375, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"vary": {"temperature": [300, 401]}}, "cannot be 401 K: the rig allows 280 to 400 K"),
        ({"vary": {"frequency": [1]}}, "It has temperature, focus"),
        ({"vary": {"focus": [1]}, "settings": {"focus": 2}}, "both varied and fixed"),
        ({"interval_s": 5}, "needs several scans"),
        ({"repeats": 2, "rig": {"focus": {"axis": 2}}}, "an axis that moves the scan"),
        ({"repeats": 2, "rig": {"temperature": {"command": "SETP"}}}, "should hold {value}"),
        ({"repeats": 2, "rig": {"temperature": {"address": "com3"}}}, "address of the stage"),
    ],
)
def test_a_wrong_series_is_refused_and_leaves_nothing(path, settings, words):
    with pytest.raises(UserError, match=words):
        mr.scan_series(path, rig(settings=settings.pop("rig", {})), **settings)
    assert not path.exists()


@pytest.mark.parametrize(
    ("stage", "axis"),
    [
        ("zaber-chain", {"driver": "stage", "device": 3, "microstep_um": 0.1}),
        ("apt-rack", {"driver": "stage", "bay": 2} | {"motor": "stepper", "counts_per_mm": 409600, "travel_mm": 25}),
        ("gcs", {"driver": "stage", "axis": "3"}),
        ("grbl", {"driver": "esp", "address": "COM9", "axis": 2}),
    ],
)
def test_a_further_axis_moves_alone_on_every_kind_of_controller(stage, axis):
    tables = {"stage": STAGES[stage] | {"address": "COM3"}, "settings": {"z": axis | {"lowest": 1, "highest": 9}}}
    tables["geometry"] = {"origin_mm": (10, 10)}
    on = changed(scans.rig("esp-sr860", plate={"rows": 7}), **tables)
    assert "problem" not in [result.verdict for result in check_rig(on)]
    with mr.connect(on) as lab:
        lab.go_to(2, 1)
        assert lab.set("z", 7.5) == pytest.approx(7.5, abs=0.01)
        simulator = lab._tools.devices().simulator
        assert simulator.further["z"].value == pytest.approx(7.5, abs=0.01)
        assert lab.read().at_mm == pytest.approx((2, 1), abs=0.01)


@pytest.mark.parametrize("mishap", ["turned", Fault.RESET, Fault.PULLED_CABLE])
def test_readings_since_a_setting_was_last_seen_to_hold_are_taken_again(tmp_path, mishap):
    recipe = Recipe(readings=50, settings={"temperature": 400, "focus": 5}, reconnect_s=5)
    job = mr.ScanJob.new(tmp_path / "a.scan", rig(), recipe, mr.Options(live=False))
    setup = job._setup

    @contextmanager
    def tampered():
        with setup as opened:
            simulator = opened.devices.simulator
            if mishap == "turned":
                simulator.clock.at(60, lambda: simulator.further["temperature"].turn_to(300))
            else:
                simulator.inject("temperature", mishap, 60, 1e-9 if mishap == Fault.PULLED_CABLE else None)
            yield opened

    job._setup = tampered()
    assert run_to_end(job).state == State.FINISHED
    scan = mr.read_scan(job.path)
    assert (len(scan.usable_readings()), kinds(scan).count("set"), kinds(scan).count("homed")) == (50, 3, 1)
    assert any(reading.flags == Flag.POSITION_DOUBTFUL for reading in scan.readings)
    assert scans.misfit(scan) < 0.1


@pytest.mark.parametrize("instrument", ["strays", "goes off"])
def test_readings_under_a_doubtful_setting_stay_out_although_the_scan_ends_there(tmp_path, instrument):
    (on, objects), path = own(heater=HEATER), tmp_path / "a.scan"
    stage, set_at = objects["stage"], []

    def read():
        if stage.moves == set_at[-1]:
            return 300
        return 290 if instrument == "strays" else 1 / 0

    functions = {"heater": (lambda _: set_at.append(stage.moves), read)}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match=r"keeps leaving|switched off"):
        if instrument == "goes off":
            patch.setattr(FunctionSetter, "connect", lambda _: switched_off() if stage.moves else "Heater")
        mr.scan(path, on, readings=4, settings={"heater": 300}, functions=functions, **objects)
    before = len(mr.read_scan(path).readings)
    scan = mr.resume(path, home=True, functions={"heater": abs}, **objects)
    assert scan.is_usable.tolist() == [False] * before + [True] * 4


def switched_off():
    raise DeviceError("It is switched off.")


def test_a_series_that_ends_between_two_scans_runs_the_user_s_command(path, monkeypatch):
    (on, objects), heard = own(), []
    monkeypatch.setattr("maskraster.app.acquisition.series_run.notify", lambda *facts: heard.append(facts))
    run = SeriesRun.new(path, on, Recipe(readings=2, series={"repeats": 2}), mr.Options(False, notify="x", **objects))
    with pytest.raises(UserError, match="not a scan file") as failure:
        run.take(lambda job: (run_to_end(job), job.path.write_text("spoilt")))
    assert heard == [("x", "failed", path, str(failure.value))]


def test_a_scan_records_what_was_set_earlier_and_gets_its_wavelength(path):
    on, objects = own(source={"driver": "python", "unit": "GHz", "lowest": 75, "highest": 300}, heater=HEATER)
    calls, plain = [], path.with_suffix(".scan")
    functions = {"source": calls.append, "heater": abs}
    with mr.connect(on.with_settings(waves={"wavelength_mm": 1}), functions=functions, **objects) as lab:
        lab.set("source", 100)
        scan = lab.scan(plain, readings=2, settings={"heater": 300})
        assert scan.rig.waves.wavelength_mm == pytest.approx(2.998, abs=1e-3)
        assert {name: each["value"] for name, each in scan.conditions["settings"].items()} == {
            "source": 100,
            "heater": 300,
        }
        lab.scan_series(path, vary="source=200 150", readings=2)
        with pytest.raises(UserError, match="source is 150 GHz but was 100 GHz"):
            lab.resume(plain, readings=4)
        scan = lab.scan(plain, readings=2, overwrite=True)
        assert scan.rig.waves.wavelength_mm == pytest.approx(1.999, abs=1e-3)
        assert scan.conditions["settings"]["source"] == {
            "value": 150,
            "read_back": None,
            "unit": "GHz",
            "set_earlier": True,
        }
        lab.scan_series(path, repeats=2, readings=2, overwrite=True)
    (path / "0002.scan").unlink()
    mr.resume_series(path, **objects)
    assert [each.rig.waves for each in scans_of(path)] == [scan.rig.waves] * 2
    assert calls == [100, 200, 150]


def test_a_function_that_fails_ends_the_series_and_it_resumes_where_it_was(path):
    calls, (on, objects) = [], own(heater=HEATER)

    def heat(kelvin):
        calls.append(kelvin)
        if len(calls) == 2:
            raise OSError("no answer")

    with pytest.raises(UserError, match="heater failed: OSError: no answer"):
        mr.scan_series(path, on, vary="heater=300:320:10", readings=4, functions={"heater": heat}, **objects)
    assert len(scans_of(path)) == 1
    with pytest.raises(UserError, match="set by a Python function"):
        mr.resume_series(path, **objects)
    series = mr.resume_series(path, functions={"heater": (heat, lambda: calls[-1] + 0.01)}, **objects)
    assert calls == [300, 310, 310, 320]
    assert [(point.value, point.read_back) for point in series.points] == [(300, None), (310, 310.01), (320, 320.01)]
    with pytest.raises(UserError, match="is complete"):
        mr.resume_series(path, **objects)


def test_a_value_that_is_never_reached_takes_no_reading(path):
    on, objects = own(heater=HEATER | {"timeout_s": 0.05})
    with pytest.raises(UserError, match="still reads 295 K instead of 300 K"):
        mr.scan_series(path, on, vary="heater=300", functions={"heater": (abs, lambda: 295)}, **objects)
    assert (objects["stage"].moves, path.exists()) == (0, False)


def test_a_stored_series_never_names_the_function_to_run(path):
    on, objects = own(heater=HEATER | {"function": "math:sqrt"})
    mr.scan_series(path, on, vary="heater=300 310", readings=2, **objects)
    (path / "0002.scan").unlink()
    with pytest.raises(UserError, match="resume it with --rig"):
        mr.resume_series(path, **objects)
    assert len(mr.resume_series(path, rig=on, **objects)) == 2


def test_consent_is_asked_before_the_wait_and_nothing_else_happens_until_the_start(path):
    on, objects = own(angle={"driver": "hand", "lowest": 0, "highest": 90})
    objects["stage"].homed, asked = False, []
    due = (datetime.now() + timedelta(seconds=1.3)).replace(microsecond=0)

    def ask(question):
        asked.append((question.cause, datetime.now() >= due, objects["stage"].moves))
        return True

    mr.scan_series(path, on, vary="angle=0 30", start=due, readings=3, ask=ask, **objects)
    assert asked == [
        ("The stage has not been homed.", False, 0),
        ("Set angle to 0.", True, 0),
        ("Set angle to 30.", True, 3),
    ]
    assert datetime.fromisoformat(scans_of(path)[0].started) >= due.astimezone()


@pytest.mark.parametrize("command", ["stop", "halt"])
def test_a_wait_ends_at_once_on_command(path, command):
    on, objects = own()
    run = SeriesRun.new(
        path, on, Recipe(readings=2, series={"repeats": 2, "interval_s": "1h"}), mr.Options(False, **objects)
    )

    def watch(status):
        if status.state == State.DELAYED:
            assert str(status).startswith("Scan 2 of 2: It starts in")
            getattr(run.job.control, command)()

    assert not run.take(lambda job: run_to_end(job, show=watch))
    assert [scan.outcome for scan in scans_of(path)] == ["finished"]


def test_halt_stops_a_further_axis(tmp_path):
    slow = rig(simulation={"speed": 20.0, "mechanics": {"speed_mm_s": 0.02}}, geometry={"origin_mm": None})
    job = mr.ScanJob.new(tmp_path / "a.scan", slow, Recipe(settings={"focus": 9}), mr.Options(live=False)).start()
    axis = scans.wait_until(lambda: job.devices).simulator.further["focus"]
    scans.wait_until(lambda: axis.moving)
    job.control.halt()
    assert job.wait(5) and job.status.state == State.HALTED
    assert axis.goal_mm + axis.slip_mm > 4


def test_a_series_is_renamed_binned_and_guarded_as_one_item(tmp_path):
    (on, objects), path = own(), tmp_path / "2027-03-14_007_scan.series"
    mr.scan_series(path, on, repeats=2, readings=2, **objects)
    with pytest.raises(UserError, match="exists already"):
        mr.scan_series(path, on, repeats=2, readings=2, **objects)
    path = mr.edit_scan(path, sample="Leaf")
    assert (path.name, scans_of(path)[1].recipe.sample) == ("2027-03-14_007_Leaf.series", "Leaf")
    mr.scan_series(path, on, repeats=3, readings=2, overwrite=True, **objects)
    assert len(mr.read_series(tmp_path / "binned-scans" / path.name)) == 2
    for content, words in (("{", "damaged"), (json.dumps({"format": 2}), "newer")):
        (path / "series.json").write_text(content)
        with pytest.raises(UserError, match=words):
            mr.read_series(path)
