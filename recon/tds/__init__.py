"""THz time-domain imaging: from one trace a reading to one trace a pixel, and the pictures in that cube."""
