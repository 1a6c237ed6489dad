"""Coherent waves: the complex image of X + iY, across a gap between the sample and the plate."""
