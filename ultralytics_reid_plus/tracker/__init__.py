"""The public `Tracker`, which joins the core to encoders and a gallery."""

import ultralytics.trackers  # noqa: F401  # fires the plugin's hook before any module here is half loaded
