"""A simulated bench behind wire-level emulators of its instruments."""
