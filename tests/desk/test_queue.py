import json
import shutil
from pathlib import Path

import pytest
import scans
from gui.benches import standing

from maskraster.app import read_scan, save_rig
from maskraster.app.common.home import home_folder
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import Prompts
from maskraster.app.desk.queue.outlook import outlook
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.config.recipe import Recipe


@pytest.fixture
def desk(tmp_path):
    save_rig(scans.rig(), tmp_path / "rig.toml")
    desk = Desk()
    desk.choose_rig(str(tmp_path / "rig.toml"))
    yield desk
    desk.halt()
    desk.close()


def add(desk, sample, repeats=1, readings=8):
    return desk.queue.add(Recipe(sample=sample, readings=readings, method="wiener"), desk.settings.setup, repeats)


def run(desk):
    desk.run_queue()
    scans.wait_until(lambda: not desk.busy)


def files(desk):
    return sorted(desk.settings.scan_folder.glob("*.scan"))


def notice(desk, words):
    return scans.wait_until(lambda: next((n for n in Prompts(desk).current() if words in n.text), None))


def edit_rig(desk, **tables):
    rig = desk.saved_rig
    desk.adopt_rig(changed(rig, **{name: changed(getattr(rig, name), **new) for name, new in tables.items()}))


def test_an_entry_keeps_how_it_measures_and_follows_where_things_are(desk):
    edit_rig(desk, stage={"speed_mm_s": 4.0}, detector={"time_constant_s": 0.003})
    first = add(desk, "same")
    edit_rig(desk, detector={"time_constant_s": 0.01, "coupling": "dc"}, stage={"speed_mm_s": 8.0})
    add(desk, "same")
    edit_rig(
        desk,
        detector={"address": "GPIB0::9::INSTR"},
        stage={"address": "COM7", "highest_mm": [-5, -5], "speed_mm_s": 6.0},
        geometry={"origin_mm": (-164, -165)},
    )
    assert "Time constant 3 ms" in outlook(desk.queue.entries, {}).rigs[first.key]
    run(desk)
    taken = [read_scan(path) for path in files(desk)]
    assert [scan.instruments["detector"]["time_constant_s"] for scan in taken] == [0.003, 0.01]
    assert [scan.rig.detector.settings.get("coupling") for scan in taken] == [None, "dc"]
    assert [scan.instruments["stage"]["speed_mm_s"] for scan in taken] == [4, 6]
    for scan in taken:
        assert (scan.rig.stage.address, scan.rig.detector.address) == ("COM7", "GPIB0::9::INSTR")
        assert (scan.rig.geometry.origin_mm, scan.instruments["stage"]["highest"]) == ((-164, -165), [-5, -5])


@pytest.mark.parametrize(
    ("change", "words"),
    [({"simulation": None}, "simulated to real"), ({"detector": {"driver": "3446x"}}, "sr830 to 3446x")],
)
def test_an_entry_does_not_run_on_a_rig_that_has_become_another(desk, change, words):
    add(desk, "old")
    desk.adopt_rig(changed(desk.saved_rig, **change))
    run(desk)
    assert words in desk.board.notices[0].text
    assert files(desk) == []


def test_a_begun_entry_keeps_within_travel_limits_that_were_set_since(desk):
    with standing() as (rig, _):
        desk.adopt_rig(rig)
        add(desk, "long", readings=300)
        desk.run_queue()
        notice(desk, "Home it now").answers["Home now"]()
        scans.wait_until(lambda: desk.job.status.done)
        desk.stop()
        scans.wait_until(lambda: not desk.busy)
        edit_rig(desk, stage={"highest_mm": [-160, -160]}, geometry={"origin_mm": (-190, -190)})
        run(desk)
    assert "to -160.00 mm" in desk.board.notices[0].text


def test_another_time_constant_does_not_forget_how_fast_the_stage_is(desk):
    with standing() as (rig, _):
        desk.adopt_rig(rig)
        desk.connect_manually(rig)
        scans.wait_until(lambda: desk.settings.seen)
        desk.runner.manual.close()
        desk.runner.manual.wait()
    edit_rig(desk, detector={"time_constant_s": 0.01}, stage={"highest_mm": [-5, -5]})
    entry = add(desk, "slower", readings=65)
    known, unknown = (outlook([entry], seen) for seen in (desk.settings.seen, {}))
    assert known.seconds[entry.key] < unknown.seconds[entry.key] / 10
    assert "an emulated detector" in known.caveat


NEWER = {"sweep_mm_s", "largest_gap_mm", "settings", "named_values", "start", "series", "survey"}


def test_the_queue_of_release_0_1_opens_whole_and_runs():
    stored = Path(shutil.copy(Path(__file__).with_name("queue-0.1.json"), home_folder() / "queue.json"))
    desk = Desk()
    opened = [
        entry.model_dump(mode="json", exclude={"settings": True, "recipe": NEWER}) for entry in desk.queue.entries
    ]
    assert opened == json.loads(stored.read_bytes())["entries"]
    desk.run_queue()
    notice(desk, "Put “Leaf”").answers["Scan it"]()
    scans.wait_until(lambda: not desk.busy)
    desk.close()
    assert [read_scan(path).recipe.sample for path in files(desk)] == ["Käfer", "Leaf"]
    assert desk.queue.left == 0


def test_repeats_run_on_and_another_sample_is_asked_for(desk):
    add(desk, "first", repeats=2)
    add(desk, "second")
    desk.run_queue()
    prompt = notice(desk, "Put “second” in place")
    assert [path.stem[11:] for path in files(desk)] == ["001_first", "002_first"]
    prompt.answers["Scan it"]()
    scans.wait_until(lambda: not desk.busy)
    assert [read_scan(path).outcome for path in files(desk)] == ["finished"] * 3
    assert desk.queue.left == 0


def test_halt_at_the_prompt_holds_the_queue(desk):
    desk.queue.edit(add(desk, "only").key, ask_first=True)
    desk.run_queue()
    notice(desk, "Put “only”")
    desk.halt()
    scans.wait_until(lambda: not desk.busy)
    assert (files(desk), desk.queue.left) == ([], 1)


def test_a_restart_goes_on_with_the_scan_that_was_cut_short(desk):
    desk.set_up(speed=20.0)
    add(desk, "long", repeats=2, readings=14)
    desk.run_queue()
    scans.wait_until(lambda: desk.job and desk.job.status.done)
    desk.close()
    (begun,) = files(desk)
    assert read_scan(begun).outcome == "stopped"

    again = Desk()
    Prompts(again).offer_interrupted()
    (offer,) = again.board.notices
    assert offer.text == "The queue was interrupted, and has 2 scans left."
    offer.answers["Run queue"]()
    scans.wait_until(lambda: not again.busy)
    assert files(again)[0] == begun
    assert [len(read_scan(path).usable_readings()) for path in files(again)] == [14, 14]
    again.close()


def test_an_entry_that_cannot_run_is_found_before_the_first_scan(desk):
    add(desk, "fine")
    add(desk, "greedy", readings="9999x")
    run(desk)
    assert "greedy cannot run" in desk.board.notices[0].text
    assert files(desk) == []


def test_the_whole_queue_must_fit_the_disk(desk, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 10_000_000}))
    add(desk, "many", repeats=9000)
    run(desk)
    assert "10 MB free" in desk.board.notices[0].text
    assert files(desk) == []


def test_a_second_console_leaves_the_queue_alone(desk):
    add(desk, "mine")
    desk.queue.flush()
    second = Desk()
    assert second.queue.left == 0
    with pytest.raises(UserError, match="Another console has the queue"):
        add(second, "theirs")
    second.close()
    assert "mine" in (home_folder() / "queue.json").read_text()


def test_a_dry_run_never_starts_the_real_scans_in_the_queue(desk):
    with standing() as (rig, _):
        desk.adopt_rig(rig)
        add(desk, "real")
        desk.set_up(dry_run=True)
        run(desk)
    assert "for a real rig" in desk.board.notices[0].text
    assert files(desk) == []


def test_a_hand_set_origin_is_asked_for_once_for_each_sample(desk):
    with standing(stage={"home_switches": False}, geometry={"origin_mm": None}) as (rig, _):
        desk.adopt_rig(rig)
        add(desk, "first", repeats=2, readings=4)
        add(desk, "second", readings=4)
        desk.run_queue()
        notice(desk, "Your answer holds").answers["Set the origin here"]()
        notice(desk, "Put “second”").answers["Scan it"]()
        assert len(files(desk)) >= 2
        scans.wait_until(lambda: "second" in desk.job.path.name)
        question = notice(desk, "origin mark")
        assert not desk.job.wait(0.3)
        question.answers["Stop the scan"]()
        scans.wait_until(lambda: not desk.busy)
    assert desk.queue.left == 1


def test_entries_are_moved_skipped_and_cleared(desk):
    first, second, third = (add(desk, name) for name in "abc")
    desk.queue.move(third.key, -1)
    desk.queue.count_one(first.key)
    assert desk.queue.next().key == third.key
    desk.queue.clear_finished()
    desk.queue.remove(third.key)
    assert [entry.key for entry in desk.queue.entries] == [second.key]


@pytest.mark.parametrize("content", [b"{", b"\xff\xfe", json.dumps({"entries": [], "from_the_future": 1}).encode()])
def test_an_unreadable_queue_is_kept_and_told_of(content):
    (home_folder() / "queue.json").write_bytes(content)
    desk = Desk()
    assert desk.queue.entries == ()
    assert "queue.unreadable" in desk.board.notices[0].text
    assert (home_folder() / "queue.unreadable").read_bytes() == content
    desk.close()
