"""Everything that yields readings to reconstruct: scans, and other programs' tables and arrays."""
