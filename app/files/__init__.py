"""The program's own formats: scans, rigs and plates."""
