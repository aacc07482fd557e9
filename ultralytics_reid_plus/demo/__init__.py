"""The side-by-side comparison with stock BoT-SORT."""
