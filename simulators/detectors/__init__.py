"""Emulators of lock-in amplifiers and voltmeters."""
