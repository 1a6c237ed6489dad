import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the `train` dependency group")

import onnxruntime  # noqa: E402

from maskraster.recon.learned.data_step import FactorisedStep, data_step  # noqa: E402
from maskraster.recon.learned.recurrence import TURNS, View  # noqa: E402
from maskraster.recon.learned.training.episode import SCENES_PER_SCAN, Episode, LoadedLesson  # noqa: E402
from maskraster.recon.learned.training.export import export  # noqa: E402
from maskraster.recon.learned.training.lesson import draw_lesson  # noqa: E402
from maskraster.recon.learned.training.network import Network  # noqa: E402
from maskraster.recon.learned.training.scans import draw_scan  # noqa: E402
from maskraster.recon.learned.training.train import main  # noqa: E402


@pytest.mark.parametrize("seed", range(6))
def test_an_episode_corrects_an_image_as_the_solver_does(seed):
    lesson = draw_lesson([seed], SCENES_PER_SCAN)
    step = FactorisedStep(draw_scan(rng := np.random.default_rng([seed])).problem)
    episode = Episode(rng, [LoadedLesson(lesson, torch.device("cpu"))], 8)
    errors = rng.normal(size=(SCENES_PER_SCAN, *step.shape))

    def corrected_alike(view):
        if view.planes(errors).shape != lesson.truth.shape:
            return False
        correction = episode.correction(torch.from_numpy(lesson.truth + view.planes(errors))).numpy()
        return np.allclose(view.images(correction - lesson.disturbance), step.correction(0, errors), atol=0.01)

    assert any(corrected_alike(View(step, turn, shift)) for turn in range(TURNS) for shift in np.ndindex(4, 4))


@pytest.mark.filterwarnings("ignore")  # the exporter's own
def test_the_command_exports_weights_that_have_all_moved(tmp_path):
    main(tmp_path / "weights.onnx", minutes=0.1, scans=2, seed=5)
    torch.manual_seed(5)
    untrained, trained = Network().state_dict(), torch.load(tmp_path / "weights.pt")["network"]
    assert not any(torch.equal(untrained[name], trained[name]) for name in untrained)
    assert onnxruntime.InferenceSession(tmp_path / "weights.onnx").get_modelmeta().custom_metadata_map["version"]


@pytest.mark.filterwarnings("ignore")
def test_a_run_goes_on_from_exported_weights_and_from_its_checkpoint(tmp_path):
    export(network := Network(), tmp_path / "old.onnx", 1)
    main(tmp_path / "new.onnx", minutes=1e-9, start=tmp_path / "old.onnx", rate=0, scans=1)
    main(tmp_path / "new.onnx", minutes=1e-9, rate=0, scans=1, seed=1)
    saved = torch.load(tmp_path / "new.pt")
    assert saved["done"] == 2
    assert all(torch.equal(weights, saved["network"][name]) for name, weights in network.state_dict().items())


@pytest.mark.filterwarnings("ignore")
def test_the_export_computes_what_the_network_does_at_another_size(tmp_path):
    rng, network = np.random.default_rng(0), Network(8, 8, 1)
    version = export(network, tmp_path / "weights.onnx", 7)
    view = View(data_step(draw_scan(rng).problem))
    given = view.first_inputs(1, network.width)
    given["image"], given["correction"] = (view.planes(rng.normal(size=(1, *view.step.shape))) for _ in range(2))

    session = onnxruntime.InferenceSession(tmp_path / "weights.onnx")
    expected = network(**{name: torch.from_numpy(planes) for name, planes in given.items()})
    for exported, original in zip(session.run(None, given), expected, strict=True):
        np.testing.assert_allclose(exported, original.detach(), atol=1e-4)
    assert session.get_modelmeta().custom_metadata_map["version"] == version
    assert b"network.py" not in (tmp_path / "weights.onnx").read_bytes()
