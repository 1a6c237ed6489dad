"""`learned`: a recurrent network and a step back onto the readings, in turn.

The scheme is that of approximate message passing (Donoho, Maleki and Montanari, PNAS 2009), with the denoiser, the
step length and the memory of earlier corrections learned together.
"""

from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import onnxruntime

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.learned.data_step import DataStep, data_step
from maskraster.recon.learned.recurrence import View, bright_tail_signs
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.threads import in_parallel

STEPS, LIVE_STEPS, ONWARD_STEPS = 12, 10, 1
"""For a final image, a live one from nothing, and a live one that goes on from the last."""
_FINAL_TURNS = (0, 3, 5, 6)
"""The four quarter turns. Their mirror images add nothing that can be measured."""


class _Progress(NamedTuple):
    """Where a solve stands: the sign that it gave the readings, and what each view hands to the network."""

    sign: float
    inputs: list[dict[str, Floats]]


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    """At each step the final solve takes the mean over four turns of the image; the live one takes one view."""
    step = data_step(problem)
    image, correction, std, progress = _unroll(problem, step, live)
    values = progress.sign * problem.values
    # The readings have the last word: where a nearly full, quiet scan knows better than the network claims to,
    if step.coverage.mean() > 0.75 and (left := step.error_once_fitted(std)) < 0.75 * np.sqrt(np.mean(std**2)):
        image, std = step.fitted(values, image), np.full_like(std, left)
    else:  # and where the scene is so unlike any in training that a misfit remains.
        image = image + step.beyond_noise(correction)
    return Estimate(progress.sign * values.any() * image[0], std, state=progress if live else None)


def surprises(problem: Problem) -> Floats:
    """For each reading, how hard the prior resists it. They have a common scale, and a mean of zero if it is right."""
    step = data_step(problem)
    image, _, _, progress = _unroll(problem, step, live=True)
    return step.weighted(problem.values - progress.sign * step.forward(image))[0]


def weights_version() -> str:
    return str(_network().get_modelmeta().custom_metadata_map["version"])


def _unroll(problem: Problem, step: DataStep, live: bool) -> tuple[Floats, Floats, Floats, _Progress]:
    """The network's last image, the correction that it would still need, and its standard deviation.

    The views share the image, and each keeps its own memory and state.
    """
    sign = bright_tail_signs(step, problem.values[None])[0]
    values, views = sign * problem.values, [View(step, turn) for turn in ((0,) if live else _FINAL_TURNS)]
    width = next(given.shape[1] for given in _network().get_inputs() if given.name == "state")
    inputs = [view.first_inputs(1, width) for view in views]
    image, steps = np.zeros((1, *step.shape)), LIVE_STEPS if live else STEPS
    correction = step.correction(values, image)
    limit = 3 * np.abs(correction).max() + 1
    if live and (earlier := problem.earlier) and isinstance(earlier.state, _Progress) and earlier.state.sign == sign:
        image, steps = sign * earlier.image[None], ONWARD_STEPS
        correction = step.correction(values, image)
        inputs[0] |= {name: earlier.state.inputs[0][name] for name in ("memory", "state")}
    for _ in range(steps):
        answers = in_parallel(partial(_advance, image, correction), zip(views, inputs, strict=True))
        image, log_std = np.mean(answers, axis=0, dtype=float)
        correction = step.correction(values, image)
        if not np.abs(correction).max() < limit:  # far further from the readings than a blank image, or not a number
            raise DivergedError("The learned prior found no image that explains the readings.")
    return image, correction, np.exp(log_std[0]), _Progress(sign, inputs)


def _advance(image: Floats, correction: Floats, seen_from: tuple[View, dict[str, Floats]]) -> tuple[Floats, Floats]:
    """One step of the network: the better image and the log of its standard deviation. The inputs move on with it."""
    view, given = seen_from
    given["image"], given["correction"] = view.planes(image), view.planes(correction)
    better, given["memory"], given["state"], log_std = _network().run(None, given)
    return view.images(better), view.images(log_std)


@cache
def _network() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a step is too short to share out, and the scan needs the other cores
    weights = files("maskraster.recon.learned").joinpath("weights.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
