"""Forward models: the linear maps from an image to its readings."""

from maskraster.recon.sensing.operator import Operator, PatternSensing, Sensing, check_operator
from maskraster.recon.sensing.propagation import Propagation
from maskraster.recon.sensing.quadratures import QuadratureSensing
from maskraster.recon.sensing.scanned import PlateSensing, ScannedSensing, SpotSensing

__all__ = [
    "Operator",
    "PatternSensing",
    "PlateSensing",
    "Propagation",
    "QuadratureSensing",
    "ScannedSensing",
    "Sensing",
    "SpotSensing",
    "check_operator",
]
