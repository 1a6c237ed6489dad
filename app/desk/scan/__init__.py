"""What the Scan page shows and decides."""
