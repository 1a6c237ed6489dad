"""Emulators of stage controllers."""
