"""Calibration procedures, free of Qt: the scans to take, and the rig that they lead to."""
