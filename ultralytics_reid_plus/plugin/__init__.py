"""`BOTSORTReIDPlus`, callbacks and results: the only code that touches a predictor."""

import ultralytics.trackers  # noqa: F401  # fires the plugin's hook before any module here is half loaded
