"""The network as the ONNX file that the solver runs."""

from hashlib import sha256
from pathlib import Path

import onnx
import torch

from maskraster.recon.learned.training.network import Network


def export(network: Network, path: Path, release: int) -> str:
    """Returns the version: the release and a digest of the weights."""
    half_rows, half_cols = (2 * torch.export.Dim(name, min=2) for name in ("quarter_rows", "quarter_cols"))
    plane = {2: 2 * half_rows, 3: 2 * half_cols}
    example = {name: torch.ones(1, 1, 24, 28) for name in ("image", "correction", "memory", "coverage", "inside")}
    sizes: dict[str, object] = dict.fromkeys(example, plane)
    example |= {"state": torch.ones(1, network.width, 12, 14), "noise": torch.ones(1, 1, 1, 1)}
    sizes |= {"state": {2: half_rows, 3: half_cols}, "noise": None}
    network = network.eval().to(memory_format=torch.contiguous_format)
    outputs = ["next_image", "next_memory", "next_state", "log_std"]
    program = torch.onnx.export(network, kwargs=example, dynamic_shapes=sizes, output_names=outputs, opset_version=18)
    graph = program.model.graph
    for part in (graph, *graph, *graph.inputs, *graph.initializers.values(), *(v for n in graph for v in n.outputs)):
        part.metadata_props.clear()  # the exporter's notes hold source paths
    digest = sha256(b"".join(weights.numpy().tobytes() for weights in network.state_dict().values()))
    version = program.model.metadata_props["version"] = f"{release}-{digest.hexdigest()[:8]}"
    program.save(path, external_data=False)
    return version


def load_exported(network: Network, path: Path) -> dict[str, torch.Tensor]:
    """The weights in an exported file, as a state for this network."""
    stored = {weights.name: onnx.numpy_helper.to_array(weights) for weights in onnx.load(path).graph.initializer}
    return {name: torch.tensor(stored[name]) for name in network.state_dict()}
