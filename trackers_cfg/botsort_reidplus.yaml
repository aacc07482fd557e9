# Defaults of the botsort_reidplus tracker. Your own file needs only `tracker_type` and the keys that you change.
# A file of this name in the folder that you run from is used instead of this one.

tracker_type: botsort_reidplus

# Appearance
with_reid: true # false tracks by motion alone, so an object that returns gets a new id
model: auto # auto (DINOv2 for animals, else intel-0288), intel-0287, osnet, dinov2, colour, detector, timm:<name>, a file, or one per class: {person: auto, cat: cats.onnx}
fp16: true # half precision on CUDA; a CPU always runs in single precision
batch: 32 # most crops per forward pass; a model with a fixed batch size uses its own
reid_classes: null # classes that get appearance, as names or numbers, such as [person, cat]; null is all
class_kinds: null # what your own classes are, of person, animal and vehicle, such as {worker: person, piglet: animal}
class_aliases: null # classes that count as another, such as {dog: cat, person: cat} where only cats come
crop_budget: 6 # most crops encoded for one frame; raise for better ids in crowds and slower worst frames
crop_rate: 12 # crops a second, plus one for each object in view, or fewer of a slow model; raise for better ids
smoothing: 0.8 # weight of the past in a track's moving average; raise for a steadier, slower embedding

# Preprocessing, in place of the model's own; null keeps that
input_size: null # [height, width]
resize: null # stretch, or letterbox to keep the crop's shape
channel_order: null # rgb or bgr
mean: null # per channel, taken from pixels that run from 0 to 1
std: null # per channel, which they are then divided by
interpolation: null # nearest, bilinear, bicubic or area

# Quality filter: a crop that fails it weighs less, and stays out of a track's memory once that has enough
min_crop_size: 12 # pixels on the shorter side; raise to ignore more of the distant objects
min_sharpness: 15 # variance of the Laplacian; raise to ignore more of the blurred crops
max_occlusion: 0.32 # share of the box that others may cover; raise to accept more of the crowded crops
border_margin: 2 # a box within this many pixels of the frame's edge counts as cut; null accepts cut boxes

# Identity
wrong_id_rate: 0.04 # share of strangers that may get an old id; raise for more restored ids, and 0 restores none
reid_thresh: 0.39 # the same on a scale from 0 to 1, on top of that rate; raise for fewer wrong ids and fewer restored
hold: 0.2 # seconds that a new box may stay hidden while its id is decided; 0 shows it at once
max_tracks: 1000 # most identities remembered off screen; the one unseen for longest goes first
max_age: 1800 # seconds for which an identity is remembered off screen; under 1800, it limits a gallery and final ids too
visit_gap: 10 # seconds without a box that end a visit; raise to bridge longer absences, with later "left" events

# Time
frame_rate: auto # auto (a file's rate, a stream's real time, else no durations), live (real time), or frames fed a second

# Gallery: names, and ids that last across runs and cameras
gallery: null # a SQLite file such as home.db, a postgresql:// URL, or memory to share ids between streams with no file
wrong_name_rate: 0.06 # share of strangers that may get a name; raise for fewer unnamed friends
name_thresh: 0.43 # the same on a scale from 0 to 1, on top of that rate; raise for fewer named strangers and friends
always_name: false # true, or a list of classes, says that no strangers come: each track gets the nearest free name
gallery_hours: 24 # of footage time, within which an unnamed identity is matched; raise to know people for longer, with more wrong matches
gallery_size: 100000 # most unnamed identities that are matched, the latest seen; each takes about 1.7 kB of memory
retention_days: null # delete sightings and unnamed identities that were stored longer ago; null deletes nothing
thumbnails: true # store a small picture of each identity, and three of each visit

# Sources and profiling
camera: null # a name for the source, or a list with one per stream; null takes the video's name or the stream's number
profile: false # print where the time went, once per run
dev: false # profile, and also write a CSV row per frame
results_dir: results # the folder for those CSV files

# Keys of botsort.yaml
track_high_thresh: 0.4 # crops of boxes under this score fail the quality filter
track_low_thresh: 0.1 # boxes under this score are ignored
new_track_thresh: 0.25 # lowest score that starts a track; raise for fewer false tracks and more missed objects
track_buffer: 90 # how long motion follows a hidden object, in thirtieths of a second; less if it has probably left, and more if it is probably still there
match_thresh: 0.8 # from 0 to 1; raise to accept looser matches between a track and a box
fuse_score: true # prefer confident boxes when matching
gmc_method: sparseOptFlow # camera motion: sparseOptFlow (nearly free on a fixed camera), orb, sift, ecc or none
proximity_thresh: 0.0 # IoU under which appearance is ignored from frame to frame; raise to trust motion more
appearance_thresh: 0.0 # floor on (1 + cosine) / 2 for any match by appearance, on top of reid_thresh
