"""The commands that try, measure and convert."""
