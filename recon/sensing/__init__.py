"""Forward models: the linear maps from an image to its readings."""

from maskraster.recon.sensing.operator import Operator, PatternSensing, Sensing, check_operator
from maskraster.recon.sensing.scanned import PlateSensing, ScannedSensing, SpotSensing

__all__ = ["Operator", "PatternSensing", "PlateSensing", "ScannedSensing", "Sensing", "SpotSensing", "check_operator"]
