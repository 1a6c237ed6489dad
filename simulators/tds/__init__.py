"""A layered sample in a THz pulse, and the spectrometers that look at it."""
