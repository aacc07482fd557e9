"""The ways of running an encoder."""
