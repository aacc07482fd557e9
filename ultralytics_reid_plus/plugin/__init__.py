"""Activation, callbacks and results: the only code that touches a predictor."""
