"""The method, on arrays. It imports no Ultralytics, PyTorch or database."""
