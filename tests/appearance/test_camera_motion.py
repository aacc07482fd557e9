import cv2
import numpy as np
import pytest
from scenes import Figure, background, draw, play, together, tracker, walk

from ultralytics_reid_plus.appearance.camera_motion import CameraMotion

NOTHING = np.empty((0, 4))
WORLD = cv2.GaussianBlur(background(1, 1400, 240), (0, 0), 1)


def view(left):
    return cv2.warpAffine(WORLD, np.array([[1, 0, -left], [0, 1, 0]], float), (480, 240))


def test_a_fixed_camera_runs_no_optical_flow(monkeypatch):
    flows = []
    monkeypatch.setattr(cv2, "calcOpticalFlowPyrLK", lambda *args, **kwargs: flows.append(1))
    camera, noise = CameraMotion("sparseOptFlow"), np.random.default_rng(0)
    for figures in walk(0, 50, 400, 3):
        image = (draw(figures) + noise.integers(-3, 4, (240, 480, 3))).clip(0, 255).astype(np.uint8)
        assert camera.measure(image, np.array([figures[0].row[:4]])).warp is None
    assert camera._key is not None
    assert flows == []


@pytest.mark.parametrize("speed", [0.2, 3, 15])
def test_a_pan_adds_up(speed):
    camera = CameraMotion("sparseOptFlow")
    warps = [camera.measure(view(speed * n), NOTHING).warp for n in range(41)]
    centre = sum((warp @ [240, 120, 1])[0] - 240 for warp in warps if warp is not None)
    assert centre == pytest.approx(-40 * speed, abs=1.5, rel=0.02)


@pytest.mark.parametrize(("shifts", "least", "most"), [([8, 8, 8, 20], 7.5, 8.5), ([24, 28, 32, 36], 0, 22)])
def test_a_motion_that_most_of_the_picture_does_not_share_counts_for_little(shifts, least, most):
    camera = CameraMotion("sparseOptFlow")
    camera.measure(view(0), NOTHING)
    depths = np.vstack([view(shifts[n])[60 * at : 60 * at + 60] for at, n in enumerate([2, 0, 3, 1])])
    warp = camera.measure(depths, NOTHING).warp
    assert least <= (0 if warp is None else 240 - (warp @ [240, 120, 1])[0]) <= most


def test_a_cut_is_told_from_noise_and_from_a_blank_frame():
    def cuts(*images):
        camera = CameraMotion("sparseOptFlow")
        return [camera.measure(image, np.array([[0, 0, 9, 9]])).cut for image in images]

    assert cuts(view(0), view(0), view(800), view(800)) == [False, False, True, False]
    assert not any(cuts(view(0), view(0), np.zeros_like(view(0)), view(0)))
    assert cuts(view(0), view(0), np.zeros_like(view(0)), view(800)) == [False, False, False, True]
    assert not any(cuts(view(0), view(0), 255 - view(0), view(0)))  # other light on the same edges
    assert not any(cuts(*np.random.default_rng(0).integers(0, 255, (5, 240, 480, 3), dtype=np.uint8)))


@pytest.mark.parametrize(("method", "kept"), [("sparseOptFlow", True), ("sift", True), ("none", False)])
def test_lookalikes_keep_their_ids_through_a_jolt(method, kept):
    still = together(*(walk(who, 150 + 30 * who, 150 + 30 * who, 1, width=20, height=40) for who in range(4)))
    jolted = [[Figure(f.who, f.x - 30, width=20, height=40) for f in figures] for figures in still]
    using = tracker(gmc_method=method, with_reid=False)
    ids = play(still + jolted, using, lambda figures: draw(figures, view(150 - figures[0].x)))
    assert (ids == {who: [who + 1] for who in range(4)}) == kept
