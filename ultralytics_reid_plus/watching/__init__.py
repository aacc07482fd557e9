"""`reidplus watch`: reads cameras that come and go, tracks them together, and tells what happens."""
