"""What calibration found out about a rig's signal. What it found out about its axes is in `Geometry`."""

from maskraster.config.model import Model


class Calibration(Model):
    """Empty for a rig that has not been calibrated: its images are relative, in detector units."""
