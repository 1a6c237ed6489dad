"""The operator's desk: what the console shows and decides, without Qt."""
