"""Taking a scan: devices, the engine and the live reconstruction."""
