"""A running tracker's use of a gallery."""
