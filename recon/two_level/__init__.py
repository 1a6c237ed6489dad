"""Solvers for images that have only two levels: random patterns, cut-outs and QR codes."""
