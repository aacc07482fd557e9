"""One id for one person on two cameras: python two_cameras.py SOURCE SOURCE"""

import sys
from pathlib import Path

from ultralytics import YOLO

Path("cameras.streams").write_text("\n".join(sys.argv[1:3]))
files = Path(sys.argv[1]).is_file()  # keep every frame of a file; of a live camera, only the newest
settings = str(Path(__file__).with_name("cameras.yaml"))
results = YOLO("yolo11n.pt").track("cameras.streams", tracker=settings, classes=[0], stream=True, stream_buffer=files)

seen = [set(), set()]
for number, result in enumerate(results):  # a frame of each camera in turn
    if result.boxes.is_track:
        seen[number % 2].update(result.boxes.id.int().tolist())
print(f"On both cameras: {sorted(seen[0] & seen[1])}")
