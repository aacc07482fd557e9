"""From tracks to identities: who is on each track."""
