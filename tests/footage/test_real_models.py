from itertools import islice

import numpy as np
import pytest
from scenes import config
from ultralytics import YOLO

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.samples import people


@pytest.mark.parametrize("name", ["osnet_x0_25_batch16.onnx", "osnet_x0_25_for_stock.onnx"])
def test_onnx_files_agree_with_their_checkpoint(name, data, osnet):
    expected = ReIDPlus(osnet).predict_batch(people())
    assert (ReIDPlus(data(f"models/{name}")).predict_batch(people()) * expected).sum(axis=1).min() > 0.9999


@pytest.mark.parametrize("name", ["osnet_x0_25_msmt17.pt", "osnet_x0_5_msmt17_combineall.onnx"])
def test_other_osnets_know_a_person_in_a_mirror(name, data):
    encoder = ReIDPlus(data(f"models/{name}"))
    similarity = encoder.predict_batch(people()) @ encoder.predict_batch([crop[:, ::-1] for crop in people()]).T
    assert similarity.diagonal().min() > 0.85
    assert similarity[~np.eye(6, dtype=bool)].mean() < 0.55


@pytest.mark.parametrize(
    ("detector", "found"), [("yolo11n.pt", 3), ("yolo11n-seg.pt", 3), ("yolo11n-pose.pt", 3), ("yolo26n.pt", 3)]
)
def test_real_detectors_on_real_footage(detector, found, data, osnet):
    video, model = data("sequences/MOT17-09/video.mp4"), YOLO(data(f"models/{detector}"))
    stream = model.track(video, tracker=config(model=str(osnet)), stream=True, classes=[0], verbose=False)
    first, *_, last = islice(stream, 10)
    stream.close()
    assert len(set(first.boxes.id.tolist()) & set(last.boxes.id.tolist())) >= found
    assert sum(vector is not None and vector.shape == (512,) for vector in last.reid.embeddings) >= found
