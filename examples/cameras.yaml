tracker_type: botsort_reidplus
gallery: memory
camera: [first, second]
