"""THz time-domain scans: their cube, and the views of it."""
