"""Name pets from a folder of photos for each: python name_from_photos.py FOLDER VIDEO [CLASS]"""

import sys
from pathlib import Path

from ultralytics import YOLO

from ultralytics_reid_plus import Gallery

folder, video, cls = [*sys.argv[1:], "cat"][:3]
with Gallery("home.db", detector="yolo11n.pt") as gallery:
    for photos in sorted(Path(folder).glob("*/")):
        gallery.enroll(photos.name, photos, cls=cls)

seen = set()
settings = str(Path(__file__).with_name("home.yaml"))
for result in YOLO("yolo11n.pt").track(video, tracker=settings, stream=True, save=True):
    seen.update(filter(None, result.reid.names))
print(f"Seen: {', '.join(sorted(seen)) or 'nobody known'}")
