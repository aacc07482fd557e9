"""Track in your own OpenCV loop, and write tracked.mp4: python opencv_loop.py VIDEO"""

import sys

import cv2
from ultralytics import YOLO

capture = cv2.VideoCapture(sys.argv[1])
rate = capture.get(cv2.CAP_PROP_FPS)
size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
writer = cv2.VideoWriter("tracked.mp4", cv2.VideoWriter_fourcc(*"mp4v"), rate, size)

# Single frames don't say how far apart they are. For a camera, write `frame_rate=live`.
tracker = f"botsort_reidplus.yaml,frame_rate={rate}"
model = YOLO("yolo11n.pt")
while (frame := capture.read())[0]:
    (result,) = model.track(frame[1], tracker=tracker, persist=True)
    writer.write(result.plot())
writer.release()
