"""Stages and detectors behind two small protocols."""
