"""`reidplus learn`: fine-tunes an encoder on the crops of a recording's own tracks, and checks that it is better."""
