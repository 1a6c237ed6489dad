"""The application: acquisition, files, command line and console."""
