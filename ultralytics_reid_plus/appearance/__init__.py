"""From pixels to vectors: crops, their quality, models and runtimes."""

# Importing this fires the plugin's hook, which imports the encoder. Done here, it never meets a half-loaded module.
import ultralytics.trackers  # noqa: F401
