"""The console's layout for time-domain scans."""
