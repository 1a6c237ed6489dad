import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the `train` dependency group")

import onnxruntime  # noqa: E402

from maskraster.recon.learned.data_step import data_step  # noqa: E402
from maskraster.recon.learned.recurrence import View  # noqa: E402
from maskraster.recon.learned.training.export import export  # noqa: E402
from maskraster.recon.learned.training.network import Network  # noqa: E402
from maskraster.recon.learned.training.scans import draw_scan  # noqa: E402
from maskraster.recon.learned.training.train import main, train  # noqa: E402


def test_training_follows_its_seed_and_moves_every_weight():
    def trained(updates):
        torch.manual_seed(0)
        network = Network(8, 8, 1).to(memory_format=torch.channels_last)
        assert np.isfinite(list(train(network, updates, np.random.default_rng(0), torch.tensor(0)))).all()
        return list(network.parameters())

    assert all(map(torch.equal, trained(3), trained(3)))
    assert not any(map(torch.equal, trained(0), trained(3)))


@pytest.mark.filterwarnings("ignore")  # the exporter's own
def test_the_command_exports_the_weights_that_its_workers_changed(tmp_path):
    main(tmp_path / "weights.onnx", updates=4, workers=2, seed=5)
    torch.manual_seed(5)
    untrained, trained = Network().state_dict(), torch.load(tmp_path / "weights.pt")
    assert not any(torch.equal(untrained[name], trained[name]) for name in untrained)
    assert onnxruntime.InferenceSession(tmp_path / "weights.onnx").get_modelmeta().custom_metadata_map["version"]


@pytest.mark.filterwarnings("ignore")
def test_the_export_computes_what_the_network_does_at_another_size(tmp_path):
    rng, network = np.random.default_rng(0), Network(8, 8, 1)
    version = export(network, tmp_path / "weights.onnx", 7)
    view = View(data_step(draw_scan(rng)))
    given = view.first_inputs(1, network.width)
    given["image"], given["correction"] = (view.planes(rng.normal(size=(1, *view.step.shape))) for _ in range(2))

    session = onnxruntime.InferenceSession(tmp_path / "weights.onnx")
    expected = network(**{name: torch.from_numpy(planes) for name, planes in given.items()})
    for exported, original in zip(session.run(None, given), expected, strict=True):
        np.testing.assert_allclose(exported, original.detach(), atol=1e-4)
    assert session.get_modelmeta().custom_metadata_map["version"] == version
    assert b"network.py" not in (tmp_path / "weights.onnx").read_bytes()
