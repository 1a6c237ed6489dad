"""How the shipped weights are made. Only `scenes`, `shapes` and `scans` work without PyTorch."""
