"""A rig that stays connected makes no move that nobody agreed to, and none to a place that it cannot know."""

from contextlib import closing
from dataclasses import replace

import pytest
import scans
from gui.benches import standing
from instant import InstantDetector, InstantStage, own_rig

import maskraster.app as mr
from maskraster.app.desk.desk import Desk
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.recipe import Recipe
from maskraster.drivers.errors import PositionLostError, ReplyError
from maskraster.drivers.setters import AxisSetter
from maskraster.simulators.faults import Fault


def fail_once(device, method, error):
    def fail(*_, **__):
        delattr(device, method)
        raise error

    setattr(device, method, fail)


def connected(stage, rig=None, **options):
    return mr.connect(rig or own_rig(11), stage=stage, detector=InstantDetector(stage, 11), **options)


def without_switches():
    stage = InstantStage()
    info = replace(stage.connect(), can_home=False)
    stage.connect = lambda: info
    return stage, own_rig(11).with_settings(geometry={"origin_mm": None})


def test_a_move_is_not_tried_again_once_a_broken_link_has_cost_the_origin():
    stage, rig = without_switches()

    def break_the_link(_):
        for method in ("start_move", "resynchronise"):
            fail_once(stage, method, ReplyError("No reply."))

    with connected(stage, rig) as lab:
        lab.jog(5, 5)
        lab.set_origin()
        with pytest.raises(UserError, match="no origin"):
            lab.line((1, 0), (2, 0), 1, break_the_link)
    assert stage.at == (6, 5)


def test_consent_to_home_ends_with_the_first_move_of_a_stage_that_was_found_homed():
    with connected(stage := InstantStage(), home=True) as lab:
        fail_once(stage, "start_move", PositionLostError("It hit something."))
        for words in ("hit something", "Home it first"):
            with pytest.raises(UserError, match=words):
                lab.jog(1)
    assert stage.moves == 0


def test_a_simulated_rig_gives_no_consent_for_a_real_one():
    with standing() as (rig, simulator), mr.connect("simulated", speed="max") as lab:
        lab.jog(1)
        lab.rig = rig
        rest_s = simulator.bench.at_rest_since()
        with pytest.raises(UserError, match="Home it first"):
            lab.jog(1)
        assert simulator.bench.at_rest_since() == rest_s


def test_a_further_axis_homes_unasked_only_once_whatever_changes_in_its_table(monkeypatch):
    homings, home = [], AxisSetter.home
    monkeypatch.setattr(AxisSetter, "home", lambda axis: homings.append(home(axis)))
    focus = {"focus": {"speed_mm_s": 20}}
    with standing("simulated-series", settings=focus) as (rig, simulator), mr.connect(rig, home=True) as lab:
        lab.set("focus", 2)
        axis = lab._tools.devices().settings["focus"].axis
        lab.change(settings={"focus": {"highest": 9, "settling_s": 0.01, "tolerance": 0.02}})
        assert lab.set("focus", 3) == pytest.approx(3, abs=0.02)
        held = lab._tools.devices().settings["focus"]
        assert (held.axis, held.spec.highest) == (axis, 9)
        simulator.inject("stage", Fault.RESET)
        lab.change(settings={"focus": {"speed_mm_s": 10}})
        with pytest.raises(UserError, match="needs consent"):
            lab.set("focus", 4)
    assert len(homings) == 1


def test_extending_a_scan_with_another_sample_mounted_costs_it_no_reading(tmp_path):
    stage, asked, path = InstantStage(), [], tmp_path / "a.scan"
    detector = InstantDetector(stage, 11)

    def ask(question):
        asked.append(question)
        return question.kind == "home"

    with mr.connect(own_rig(11), stage=stage, detector=detector, ask=ask) as lab:
        before = lab.scan(path, readings=70)
        detector._values.reverse()
        with pytest.raises(UserError, match="sample or the alignment has changed"):
            lab.resume(path, readings=90)
        assert [question.kind for question in asked] == ["home", "changed"]
        assert "another sample" in asked[0].cause
        detector._values.reverse()
        assert lab.resume(path, readings=90).usable_readings()[:70] == before.usable_readings()


def test_steps_lost_just_before_a_stop_are_found_on_resuming(tmp_path):
    stage, path = InstantStage(), tmp_path / "a.scan"
    detector = InstantDetector(stage, 11)
    move, true = stage.start_move, detector._values

    def slip(*given):
        if stage.moves == 40:
            detector._values = true[1:] + true[:1]
        move(*given)

    stage.start_move, stage.home = slip, lambda: setattr(detector, "_values", true)
    with mr.connect(own_rig(11), stage=stage, detector=detector, ask=lambda asked: asked.kind == "home") as lab:
        lab.scan(path, readings=60)
        taken = lab.resume(path, readings=62).usable_readings()
    assert [each.value for each in taken] == [true[round(each.row)][round(each.col)] for each in taken]


def test_a_zoom_needs_the_hand_set_origin_of_its_survey_or_the_operator_s_word_in_a_new_count(tmp_path):
    (stage, rig), wide, fine = without_switches(), tmp_path / "wide.scan", tmp_path / "fine.scan"
    zoom = {"survey": wide, "region": "1x1", "step": 1}
    with connected(stage, rig, ask=bool) as lab:
        lab.scan(wide, region="2x2", step=1)
        lab.jog(5, 5)
        lab.set_origin()
        with pytest.raises(UserError, match=r"no longer hold.*X 0\.000 mm, Y 0\.000 mm"):
            lab.scan(fine, **zoom)
        assert (fine.exists(), stage.at) == (False, (5, 5))
        lab.go_to(0, 0, stage_axes=True)
        lab.set_origin()
        assert lab.scan(fine, **zoom).outcome == "finished"
    stage.at = Point(3, 3)
    with connected(stage, rig, ask=bool) as lab:
        assert lab.scan(fine, overwrite=True, **zoom).conditions["origin"]["at_mm"] == [3, 3]


def test_a_click_goes_nowhere_once_the_origin_has_been_set_elsewhere():
    with closing(Desk()) as desk:
        desk.adopt_rig(scans.rig(geometry={"origin_mm": None}))
        desk.start(Recipe(region={"width_mm": 1, "height_mm": 1, "step_mm": 1}))
        scans.wait_until(lambda: not desk.busy)
        scan, manual = desk.job.snapshot(), desk.connect_manually(desk.rig)
        for command in (lambda: desk.move_to(scan, (1, 1)), manual.set_origin, lambda: desk.move_to(scan, (1, 1))):
            command()
            scans.wait_until(lambda: not manual.moving)
        assert manual.status.position == pytest.approx((1, 1), abs=0.02)
        assert "no longer hold" in desk.board.notices[-1].text
