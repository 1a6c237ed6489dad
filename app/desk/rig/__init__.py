"""What the Rig page shows and decides."""
