"""The fits behind calibration: alignment, levels and noise."""
