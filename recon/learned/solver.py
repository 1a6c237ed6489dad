"""`learned`: a recurrent network and a step back onto the readings, in turn.

The scheme is that of approximate message passing (Donoho, Maleki and Montanari, PNAS 2009), with the denoiser, the
step length and the memory of earlier corrections learned together.
"""

from functools import cache
from importlib.resources import files

import numpy as np
import onnxruntime

from maskraster.recon.arrays import Floats
from maskraster.recon.learned.data_step import data_step
from maskraster.recon.learned.recurrence import TURNS, View, bright_tail_signs
from maskraster.recon.problem import DivergedError, Estimate, Problem

STEPS, LIVE_STEPS = 20, 12


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """The final image is the mean over all mirror images and turns; the live one takes a single view."""
    step = data_step(problem)
    sign = bright_tail_signs(step, problem.values[None])[0]
    views = [View(step, turn) for turn in range(1 if live else TURNS)]
    images, stds = _unroll(views, sign * problem.values, LIVE_STEPS if live else STEPS)
    if not np.isfinite(images).all():
        raise DivergedError("The learned prior found no image that explains the readings.")
    return Estimate(sign * images.mean(axis=0), stds.mean(axis=0))


def weights_version() -> str:
    return str(_network().get_modelmeta().custom_metadata_map["version"])


def _unroll(views: list[View], values: Floats, steps: int) -> tuple[Floats, Floats]:
    """Each view's image and standard deviation."""
    network, step = _network(), views[0].step
    width = next(given.shape[1] for given in network.get_inputs() if given.name == "state")
    inputs = [view.first_inputs(1, width) for view in views]
    images, log_stds = np.zeros((2, len(views), *step.shape))
    for _ in range(steps):
        corrections = step.correction(values, images)
        for n, (view, given) in enumerate(zip(views, inputs, strict=True)):
            given["correction"] = view.planes(corrections[n, None])
            given["image"], given["memory"], given["state"], log_std = network.run(None, given)
            images[n], log_stds[n] = view.images(given["image"])[0], view.images(log_std)[0]
    return images, np.exp(log_stds)


@cache
def _network() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share out, and the scan needs the other cores
    weights = files("maskraster.recon.learned").joinpath("weights.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
