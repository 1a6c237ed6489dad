"""What a rig and a scan recipe are."""
