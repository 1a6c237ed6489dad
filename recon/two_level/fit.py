"""An estimate with the score by which models are compared."""

from dataclasses import dataclass

from maskraster.recon.problem import Estimate


@dataclass(frozen=True)
class TwoLevelFit:
    estimate: Estimate
    held_out_variance: float
    """The mean square error in predicting a typical reading from the others, noise included."""
