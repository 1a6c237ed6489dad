"""From a reconstruction to a picture: orientation, calibration, axes and units."""
