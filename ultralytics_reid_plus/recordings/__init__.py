"""Final ids and visits from video files, whose end is known."""
