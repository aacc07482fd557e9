"""The most that is taken of each thing. docs/limits.md says what happens beyond."""

BOXES = 3000  # in one frame
TRACKS = 6000  # followed by motion at once
FRAME_SIDE = 16384
ENTRIES = 2000  # in a list or mapping of the settings
CROPS = 1024  # `batch` and `crop_budget`
REMEMBERED = 5_000_000  # `max_tracks` and `gallery_size`
TEXT = 4096  # characters in a path or URL
NAME = 200  # characters in an object's or a camera's name
PHOTOS = 1000  # of one name
VIEWS = 12  # of a track, that wait for its next report to a gallery
VISIT_SECONDS = 0.5  # a shorter stay is a flicker, and no visit
IDS = 2**24  # as many as a float32 row holds exactly
STORED_IDS = 16_000_000  # that a gallery gives out. Those from here up to IDS are temporary
