"""The detector that the commands run."""
