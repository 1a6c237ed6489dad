"""Readings taken on the move, or before the detector has settled."""
