import math

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import write_onnx
from PIL import Image
from scenes import Figure, clothes, draw
from ultralytics.trackers.utils.reid import ReID

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.crops import cut
from ultralytics_reid_plus.formats.images import as_bgr

CROPS = [clothes(who, 20 + 3 * who, 50 + who) for who in range(20)]


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    fixed = {size: write_onnx(folder / f"{size}.onnx", size, rigid=True) for size in (1, 3, 16)}
    return fixed | {None: write_onnx(folder / "free.onnx")}


@given(count=st.integers(0, 20), batch=st.integers(1, 9), fixed=st.sampled_from([None, 1, 3, 16]))
def test_any_count_in_any_batch_size_gives_the_same_embeddings(graphs, count, batch, fixed):
    alone = ReIDPlus(graphs[None], batch=1).predict_batch(CROPS)
    encoder = ReIDPlus(graphs[fixed], batch=batch)
    assert encoder.batch_size == (fixed or batch)
    together = encoder.predict_batch(CROPS[:count])
    assert together.dtype == np.float32
    np.testing.assert_allclose(together, alone[:count], atol=1e-6)


@pytest.mark.parametrize("model", ["colour", "osnet"])
def test_results_do_not_depend_on_the_batch(model, random_osnet):
    encoder = ReIDPlus(random_osnet if model == "osnet" else model, batch=4)
    together = encoder.predict_batch(CROPS[:6])
    np.testing.assert_allclose(together, [encoder.predict_batch([crop])[0] for crop in CROPS[:6]], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_the_three_steps_make_predict_batch(graphs):
    encoder = ReIDPlus(graphs[None])
    batch = encoder.preprocess_batch(CROPS[:3])
    assert batch.shape == (3, 3, 32, 16)
    np.testing.assert_array_equal(encoder.postprocess_batch(encoder.model(batch)), encoder.predict_batch(CROPS[:3]))


def test_preprocessing_is_rgb_with_imagenet_normalisation(graphs):
    red = np.full((9, 9, 3), (0, 0, 255), np.uint8)
    pixel = ReIDPlus(graphs[None]).preprocess_batch([red])[0, :, 0, 0]
    assert pixel.tolist() == pytest.approx([(1 - 0.485) / 0.229, -0.456 / 0.224, -0.406 / 0.225], abs=1e-5)


def test_pil_images_give_the_same_as_bgr_arrays():
    encoder = ReIDPlus("colour")
    pil = [Image.fromarray(CROPS[0][..., ::-1]).convert(mode) for mode in ("RGB", "RGBA")]
    np.testing.assert_array_equal(encoder.predict_batch(pil), encoder.predict_batch([CROPS[0]] * 2))


def test_it_is_called_as_reid_is():
    encoder, image = ReIDPlus("colour"), draw([Figure(0, 100)])
    table = np.array([[100, 120, 40, 100, 7], [900, 0, 9, 9, 8], [50, 50, 0, 9, 9], [np.nan, 0, 9, 9, 10]])
    vector, *rest = encoder(image, table)
    assert isinstance(encoder, ReID)
    assert rest == [None] * 3
    np.testing.assert_array_equal(vector, encoder.predict_batch([clothes(0)])[0])
    np.testing.assert_array_equal(vector, encoder(image, torch.tensor(table[:1, :4]))[0])
    assert encoder(image, np.empty((0, 4))) == []


def test_bad_outputs_become_zeros():
    rows = ReIDPlus("colour").postprocess_batch(np.array([[3, 4], [0, 0], [np.nan, 1], [np.inf, 1]]))
    np.testing.assert_allclose(rows, [[0.6, 0.8], [0, 0], [0, 0], [0, 0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ReIDPlus("colour", batch=0), "'batch' is 0"),
        (lambda: ReIDPlus("colour", device="gpu"), "'device' is 'gpu'"),
        (lambda: ReIDPlus("colour", device="cuda:99"), "PyTorch sees"),
        (lambda: ReIDPlus("colour").predict_batch([np.zeros((0, 5, 3), np.uint8)]), r"shape \(0, 5, 3\)"),
        (lambda: ReIDPlus("colour")(CROPS[0], np.ones(4)), "rows of x, y"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("angle", [0, 0.5, -1.2])
@pytest.mark.parametrize("swapped", [False, True])
def test_crops_follow_the_angle(angle, swapped):
    turn = cv2.getRotationMatrix2D((239.5, 119.5), -math.degrees(angle), 1)
    image = cv2.warpAffine(draw([Figure(0, 240)]), turn, (480, 240))
    crop = cut(image, [240, 120, 100, 40, angle + math.pi / 2] if swapped else [240, 120, 40, 100, angle])
    assert np.abs(crop.astype(int) - clothes(0)).mean() < 9


def test_other_pixel_types_become_eight_bits():
    for image in (CROPS[0] / 255, CROPS[0].astype(np.float32), CROPS[0].astype(np.uint16) * 257):
        np.testing.assert_array_equal(as_bgr(image), CROPS[0])
