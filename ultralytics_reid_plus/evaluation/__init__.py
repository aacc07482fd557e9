"""Scores for trackers and encoders on labelled data."""
