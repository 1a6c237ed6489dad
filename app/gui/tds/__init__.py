"""The console's strip for time-domain scans."""
