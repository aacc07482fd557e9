tracker_type: botsort_reidplus
gallery: pets.db
camera: feeder
always_name: true # no strangers come, so each pet gets the nearest name that is free
