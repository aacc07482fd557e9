"""From boxes to tracks: Kalman filters, the fitted networks and association."""
