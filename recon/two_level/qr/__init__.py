"""QR codes: finding one in the readings, solving for its modules and reading its text."""
