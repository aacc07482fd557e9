"""The tracking method, which works on arrays and imports no Ultralytics, PyTorch or database."""
