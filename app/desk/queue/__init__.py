"""Scans that wait their turn."""
