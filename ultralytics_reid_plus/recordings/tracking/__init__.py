"""The first pass: from video files to pieces of tracks."""
