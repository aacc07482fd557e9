tracker_type: botsort_reidplus
gallery: home.db
