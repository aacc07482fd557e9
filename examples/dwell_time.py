"""Count different people and how long each stays, as it happens: python dwell_time.py SOURCE"""

import math
import sys
from collections import Counter

from ultralytics import YOLO

seconds, model = Counter(), YOLO("yolo11n.pt")
for result in model.track(sys.argv[1], tracker="botsort_reidplus.yaml", classes=[0], stream=True, verbose=False):
    for event in result.reid.events:
        seconds[event.id] += event.seconds if event.kind == "left" else 0
    for id in seconds.keys() & result.reid.merged:  # it turned out to be someone already counted
        seconds[result.reid.resolve(id)] += seconds.pop(id)
    for event in result.reid.events:
        print(f"Id {event.id} {event.kind}. Visitors so far: {len(seconds)}")

for id, stay in sorted(seconds.items()):
    # The seconds are NaN if the source has no frame rate, as with a folder of images.
    print(f"Id {id}: unknown" if math.isnan(stay) else f"Id {id}: {stay:.1f} s")
