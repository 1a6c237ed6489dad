"""The Scan page: the recipe, the image, and what the readings say about it."""
