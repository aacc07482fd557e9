"""Identities that outlive a tracker: the stores, and their mirror in a running process."""
