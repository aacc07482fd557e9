tracker_type: botsort_reidplus
gallery: pets.db
