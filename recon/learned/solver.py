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

STEPS, LIVE_STEPS = 16, 10
FINAL_STD = 1.0
"""The network judges the error of a single view; that of the mean over all views is this much smaller."""


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """At each step the final solve takes the mean over all mirror images and turns; the live one takes one view."""
    step = data_step(problem)
    sign = bright_tail_signs(step, problem.values[None])[0]
    views = [View(step, turn) for turn in range(1 if live else TURNS)]
    image, std = _unroll(views, sign * problem.values, LIVE_STEPS if live else STEPS)
    return Estimate(sign * image * problem.values.any(), std * (1 if live else FINAL_STD))


def weights_version() -> str:
    return str(_network().get_modelmeta().custom_metadata_map["version"])


def _unroll(views: list[View], values: Floats, steps: int) -> tuple[Floats, Floats]:
    """The image and its standard deviation. The views share the image, and each keeps its own memory and state."""
    network, step = _network(), views[0].step
    width = next(given.shape[1] for given in network.get_inputs() if given.name == "state")
    inputs = [view.first_inputs(1, width) for view in views]
    image = np.zeros((1, *step.shape))
    correction = step.correction(values, image)
    limit = 3 * np.abs(correction).max() + 1
    for _ in range(steps):
        answers = []
        for view, given in zip(views, inputs, strict=True):
            given["image"], given["correction"] = view.planes(image), view.planes(correction)
            better, given["memory"], given["state"], log_std = network.run(None, given)
            answers.append((view.images(better), view.images(log_std)))
        image, log_std = np.mean(answers, axis=0, dtype=float)
        correction = step.correction(values, image)
        if not np.abs(correction).max() < limit:  # far further from the readings than a blank image, or not a number
            raise DivergedError("The learned prior found no image that explains the readings.")
    # Where the scene is unlike any in training, the readings have the last word.
    return (image + step.beyond_noise(correction))[0], np.exp(log_std[0])


@cache
def _network() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share out, and the scan needs the other cores
    weights = files("maskraster.recon.learned").joinpath("weights.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
