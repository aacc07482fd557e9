"""The commands that demonstrate, score, tune and profile the tracker, and export its models."""
