"""The simulated bench behind a rig: what is really there, as opposed to what the rig believes."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat

from maskraster.config.model import Model


class Simulation(Model):
    scene: str = "scissors"
    """A built-in scene or a picture file."""
    speed: PositiveFloat | Literal["max"] = 20.0
    """Bench seconds for each real second."""
    seed: NonNegativeInt = 0
