"""Count different people, however often each comes back: python count_visitors.py VIDEO"""

import sys

from ultralytics import YOLO

visitors = set()
for result in YOLO("yolo11n.pt").track(sys.argv[1], tracker="botsort_reidplus.yaml", classes=[0], stream=True):
    if result.boxes.is_track:
        visitors.update(result.boxes.id.int().tolist())
    if result.reid.merged:  # some ids turned out to be someone already counted
        visitors = {result.reid.resolve(id) for id in visitors}
print(f"{len(visitors)} visitors")
