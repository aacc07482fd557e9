"""What is measured in pixels: embeddings, the quality of crops, and camera motion."""

import ultralytics.trackers  # noqa: F401  # fires the plugin's hook before any module here is half loaded
