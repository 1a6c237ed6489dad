"""The Python interface as a notebook uses it."""

import inspect
import sys
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scans import rig
from tds import scanning

import maskraster.app as mr
from maskraster import recon
from maskraster.config.errors import UserError


@pytest.mark.parametrize("package", [mr, recon], ids=["app", "recon"])
def test_every_export_can_be_completed_and_is_documented(package):
    assert set(dir(package)) >= set(package.__all__) > {"reconstruct"}
    for name in package.__all__:
        offered = getattr(package, name)
        if inspect.isfunction(offered):
            assert "Parameters" in offered.__doc__, name
            assert all(parameter in offered.__doc__ for parameter in inspect.signature(offered).parameters), name
            assert "Returns" in offered.__doc__ or offered.__annotations__["return"] is None, name
        elif inspect.isclass(offered):
            assert not offered.__doc__.startswith(f"{name}("), name


def test_scans_pictures_and_cubes_are_short_in_words_and_show_a_figure(tmp_path):
    scan = mr.scan(tmp_path / "mask.scan", rig(), readings=60, sample="Käfer")
    cube = mr.cube(scanning.scanned(tmp_path / "tds.scan", scanning.rig(), readings=30), "wiener")
    picture = mr.reconstruct(scan, "wiener")
    assert repr(scan) == "<Scan of 'Käfer': 60 simulated readings for (17, 19), finished>"
    for shown in (scan, picture, cube, cube.picture()):
        assert len(repr(shown)) < 200
        assert 300 < Image.open(BytesIO(shown._repr_png_())).width < 800
    assert len(repr([picture.reconstruction, picture.dataset.measurements])) < 200


def test_a_scan_shows_its_progress_under_the_cell(tmp_path, monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle))
    display = SimpleNamespace(display=lambda bundle, raw, display_id: shown.append(bundle) or handle)
    shell = SimpleNamespace(kernel=None)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell, display=display))
        mr.scan(tmp_path / "run.scan", rig(), readings=40)
    assert '<progress value="1.000"></progress> 40/40 readings saved, finished' in shown[-2]["text/html"]
    assert shown[-1] == {"text/plain": ""}


def test_a_region_is_typed_as_on_the_command_line(tmp_path):
    assert mr.scan(tmp_path / "run.scan", rig(), region="6x4+1+2", step=1).shape == (5, 7)
    assert mr.plan(rig(), region="30x20", step=1).positions.max(axis=0).tolist() == [20, 30]
    with pytest.raises(UserError, match="a region and a step"):
        mr.plan(rig(), region="30x20")


def test_one_call_changes_one_setting_of_a_rig():
    before = mr.load_rig("simulated").with_settings(detector={"time_constant_s": 0.3})
    after = before.with_settings(detector={"time_constant_s": 0.03})
    assert after.detector.settings == before.detector.settings | {"time_constant_s": 0.03}
    assert after.with_settings(detector={"time_constant_s": before.detector.time_constant_s}) == before
    with pytest.raises(UserError, match="did you mean pitch_mm"):
        before.with_settings(plate={"pitch": 1})


def test_a_scan_taken_at_the_wrong_phase_can_be_rephased_from_its_file_or_its_table(tmp_path):
    right, wrong = (
        mr.scan(tmp_path / f"{phase}.scan", rig(detector={"phase_deg": phase}), readings="50%") for phase in (0, 90)
    )
    expected = mr.reconstruct(right, "bayes").image
    assert np.std(mr.reconstruct(wrong, "bayes", phase_deg=0).image) < 0.2 * expected.std()
    assert np.std(mr.reconstruct(wrong, "bayes").image - expected) < 0.2 * expected.std()
    mr.save_readings(wrong, tmp_path / "wrong.csv")
    for source in (tmp_path / "90.scan", tmp_path / "wrong.csv"):
        image = mr.reconstruct(source, "bayes", rig=wrong.rig, phase_deg=-90).image
        assert np.std(image - expected) < 0.2 * expected.std()
