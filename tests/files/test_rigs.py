import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskraster.app.export.plates import save_plate
from maskraster.app.files.rigs import load_rig, plate_of, preset_names, rig_path, save_rig
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.recipe import Recipe, count_of
from maskraster.recon.plates import make_plate

MINIMAL = '[stage]\ndriver = "grbl"\naddress = "COM3"\n[detector]\ndriver = "sr830"\naddress = "COM4"\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rig.toml"


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_is_saved_and_read_back_unchanged(path, name):
    save_rig(load_rig(name), path)
    assert load_rig(path) == load_rig(name)


def test_saving_keeps_the_comments(path):
    path.write_text(rig_path("simulated").read_text())
    rig = load_rig(path)
    rig = changed(rig, geometry=changed(rig.geometry, origin_mm=(-50, -51), swap_axes=True))
    save_rig(rig, path)
    assert load_rig(path) == rig
    assert "# 41 x 43 pixels" in path.read_text()


def test_a_plate_file_is_found_beside_the_rig_and_stays_relative(path):
    save_plate(make_plate(5), path.with_name("plate.csv"), 1.0)
    path.write_text('[plate]\nfile = "plate.csv"\n' + MINIMAL)
    assert plate_of(load_rig(path)) == make_plate(5)
    save_rig(load_rig(path), path)
    assert 'file = "plate.csv"' in path.read_text()


def test_notepad_s_mark_and_capitals_change_nothing(path):
    path.write_text(MINIMAL)
    clean = load_rig(path)
    path.write_text(MINIMAL.replace("[stage]", "[Stage]").replace('driver = "grbl"', 'Driver = "GRBL"'), "utf-8-sig")
    assert load_rig(path) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[plate]\npitch_mm = 1,24\n" + MINIMAL, "line 2.*decimals take a point"),
        ("[plate]\npitch = 1.24\n" + MINIMAL, "did you mean pitch_mm"),
        ("[plate]\npitch_mm = -1\n" + MINIMAL, "plate.pitch_mm is -1.*greater than 0"),
        ("[plate]\npitch_mm = nan\n" + MINIMAL, "finite"),
        ("[plate]\nrows = 41\nRows = 5\n" + MINIMAL, "rows twice"),
        ("", "stage is missing"),
    ],
)
def test_a_mistake_is_named(path, text, message):
    path.write_text(text)
    with pytest.raises(UserError, match=message):
        load_rig(path)


@given(st.text(max_size=60))
def test_any_text_gives_a_rig_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("rig") / "rig.toml"
    path.write_text(text + "\n" + MINIMAL, "utf-8")
    try:
        assert load_rig(path).stage.driver == "grbl"
    except UserError as error:
        assert "rig" in str(error)


@pytest.mark.parametrize(("typed", "count"), [(353, 353), ("20%", 353), ("20 %", 353), ("12,5%", 220), ("2X", 3526)])
def test_amounts_as_people_type_them(typed, count):
    assert count_of(Recipe(readings=typed).readings, 1763) == count


@pytest.mark.parametrize("typed", ["0", "0%", "-5", "0.2", "many", "1,000", ""])
def test_an_amount_that_is_none_or_ambiguous_is_refused(typed):
    with pytest.raises(UserError, match="a count"):
        validated(Recipe, {"readings": typed}, "The recipe")
