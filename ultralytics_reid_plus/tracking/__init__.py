"""Frame-to-frame tracking."""

# Importing this fires the plugin's hook, which imports the tracker. Done here, it never meets a half-loaded module.
import ultralytics.trackers  # noqa: F401
