"""Say which pet came to the feeder, and for how long: python name_pets.py SOURCE

Run it once, and name the first visit of each pet, either in `reidplus review pets.db` or with the command beside that
visit in gallery.html:

    reidplus gallery name pets.db v1 Miso

From then on, each visit gets a name. Correct a wrong one with the same command, and it learns from that too.
"""

import math
import sys
from pathlib import Path

from ultralytics import YOLO

from ultralytics_reid_plus import Gallery

settings, cats_and_dogs = str(Path(__file__).with_name("pets.yaml")), [15, 16]
for result in YOLO("yolo11n.pt").track(
    sys.argv[1], tracker=settings, classes=cats_and_dogs, stream=True, verbose=False
):
    for event in result.reid.events:
        if event.kind == "left" and event.seconds:  # a visit of 0 s only says that its id was corrected
            stay = "an unknown time" if math.isnan(event.seconds) else f"{event.seconds:.0f} s"
            print(f"{event.name or f'Id {event.id}'} stayed for {stay}")

with Gallery("pets.db") as gallery:
    gallery.report("gallery.html")
