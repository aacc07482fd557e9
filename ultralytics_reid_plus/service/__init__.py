"""`watch` as a service that one can see: the live view, pictures of events, health, metrics and systemd."""
