"""Paths and safe writes, parsing of numbers and tables, and formatting."""
