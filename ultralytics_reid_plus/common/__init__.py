"""Settings, limits, the log, and the few other things that most parts use."""
