"""The console page that guides a calibration."""
