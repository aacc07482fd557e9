"""Track `supervision.Detections`, which may come from any detector: python with_supervision.py video.mp4"""

import sys

import supervision as sv
from ultralytics import YOLO

from ultralytics_reid_plus import Tracker


def track(tracker: Tracker, detections: sv.Detections, frame) -> sv.Detections:
    result = tracker.step(detections.xyxy, detections.confidence, detections.class_id, image=frame)
    detections.tracker_id = result.ids
    return detections[result.ids > 0]


model, video = YOLO("yolo11n.pt"), sys.argv[1]
with Tracker({"frame_rate": sv.VideoInfo.from_video_path(video).fps}, class_names=model.names) as tracker:
    for frame in sv.get_video_frames_generator(video):
        tracked = track(tracker, sv.Detections.from_ultralytics(model(frame, verbose=False)[0]), frame)
        print(sorted(tracked.tracker_id.tolist()))
