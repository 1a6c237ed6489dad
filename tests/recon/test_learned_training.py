import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the `train` dependency group")

import onnxruntime  # noqa: E402

from maskraster.recon.learned.data_step import data_step  # noqa: E402
from maskraster.recon.learned.recurrence import View  # noqa: E402
from maskraster.recon.learned.training.export import export  # noqa: E402
from maskraster.recon.learned.training.network import Network  # noqa: E402
from maskraster.recon.learned.training.optimiser import Optimiser  # noqa: E402
from maskraster.recon.learned.training.scans import draw_scan  # noqa: E402
from maskraster.recon.learned.training.train import Run, main, train  # noqa: E402


def test_training_follows_its_seed_and_moves_every_weight():
    def trained(updates):
        torch.manual_seed(0)
        network = Network(8, 8, 1).to(memory_format=torch.channels_last)
        assert np.isfinite(
            list(
                train(network, Optimiser(network), Run(updates, 1, 0, None), np.random.default_rng(0), torch.tensor(0))
            )
        ).all()
        return list(network.parameters())

    assert all(map(torch.equal, trained(3), trained(3), strict=True))
    assert not any(map(torch.equal, trained(0), trained(3), strict=True))


@pytest.mark.filterwarnings("ignore")  # the exporter's own
def test_the_command_exports_the_weights_that_its_workers_changed(tmp_path):
    main(tmp_path / "weights.onnx", updates=4, workers=2, seed=5)
    torch.manual_seed(5)
    untrained, trained = Network().state_dict(), torch.load(tmp_path / "weights.pt")["network"]
    assert not any(torch.equal(untrained[name], trained[name]) for name in untrained)
    assert onnxruntime.InferenceSession(tmp_path / "weights.onnx").get_modelmeta().custom_metadata_map["version"]


@pytest.mark.filterwarnings("ignore")
def test_a_run_goes_on_from_exported_weights_and_from_its_checkpoint(tmp_path):
    export(network := Network(), tmp_path / "old.onnx", 1)
    main(tmp_path / "new.onnx", updates=1, start=tmp_path / "old.onnx", rate=0, workers=1)
    main(tmp_path / "new.onnx", updates=2, rate=0, workers=1, seed=1)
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
