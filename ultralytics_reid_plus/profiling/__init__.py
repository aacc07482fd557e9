"""Where the time goes: timers, summary, CSV and plot."""
