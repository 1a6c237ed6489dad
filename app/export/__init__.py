"""Files for other programs and for people: images, figures, reports, tables and drawings."""
