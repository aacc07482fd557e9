"""Post to a webhook when someone with a name, or a stranger, arrives: python notify.py SOURCE URL [CLASS]"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

from ultralytics import YOLO

source, url, cls = [*sys.argv[1:], "cat"][:3]


def post(text):
    try:
        urlopen(Request(url, json.dumps({"text": text}).encode(), {"Content-Type": "application/json"}), timeout=10)
    except OSError as error:
        print(f"Not sent: {text} ({error})", file=sys.stderr)


model, settings, waiting = YOLO("yolo11n.pt"), str(Path(__file__).with_name("home.yaml")), {}
classes = [number for number, name in model.names.items() if name == cls]
with ThreadPoolExecutor(1) as sender:  # so that a slow webhook doesn't hold up the frames
    for result in model.track(source, tracker=settings, classes=classes, stream=True, verbose=False):
        for event in result.reid.events:
            waiting.pop(event.id, None)
            if event.kind == "arrived":
                waiting[event.id] = event
            elif event.kind == "named":
                sender.submit(post, f"{event.name} is at {event.camera}")
        # A track has no name while it is "undecided" too, and that may be the owner's own cat.
        ids = result.boxes.id.int().tolist() if result.boxes.is_track else []
        for id, status in zip(ids, result.reid.status, strict=False):
            if status == "unknown" and (event := waiting.pop(id, None)):
                sender.submit(post, f"An unknown {event.cls} is at {event.camera}")
