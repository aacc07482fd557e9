"""Camera motion from a thumbnail, with a shortcut that makes a fixed camera nearly free."""

from __future__ import annotations

import cv2
import numpy as np
from ultralytics.trackers.utils.gmc import GMC

from ..common import log
from ..common.arrays import Floats, Pixels
from ..common.measurements import Movement
from ..formats.images import as_bgr, bgr_part

WIDTH = 320  # pixels on the thumbnail's longer side
CORNERS = 80
FEWEST_CORNERS = 10
LEAST_SHARE = 0.25  # a motion counts only if this share of the corners are its inliers
FULL_SHARE = 0.4  # and it is applied in full from this share on
STILL_LEVELS = 7  # grey levels by which a corner of a fixed camera's picture may vary
SAME_TONES = 0.4  # two pictures whose grey levels correlate this well are of one scene
SAME_EDGES = 0.45  # and so are two whose edge directions do
RETRY_FRAMES = 10  # how long to wait before looking for corners again in a picture that had too few
_NEIGHBOURS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


class CameraMotion:
    """Measures one stream's camera motion and finds its cuts, by sparse optical flow or by a stock method."""

    def __init__(self, method: str | None) -> None:
        self._method = None if method == "none" else method
        self.reset()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_stock": None}  # OpenCV's detectors can't be pickled

    def reset(self) -> None:
        self._stock: GMC | None = None
        self._shape: tuple[int, ...] | None = None
        self._key: Pixels | None = None  # the grey thumbnail of the key frame, against which motion is measured
        self._corners: Floats = np.empty((0, 2), np.float32)  # [corner, 2]: x and y in the key frame
        self._steady = False  # the corners were found again on the last frame
        self._wait = 0  # frames until corners are looked for again
        self._before_loss: Pixels | None = (
            None  # the last key frame before the corners were lost, until a cut is decided
        )

    def measure(self, image: Pixels | None, xyxy: Floats) -> Movement:
        """Return how the picture moved since the last frame.

        `xyxy` is `[box, 4]`: the objects, which are masked out because they move by themselves.
        """
        if image is None:
            return Movement()
        if self._shape != image.shape[:2]:
            self.reset()
            self._shape = image.shape[:2]
        try:
            if self._method in ("orb", "sift", "ecc"):
                self._stock = self._stock or GMC(self._method)
                warp = np.asarray(self._stock.apply(as_bgr(image), xyxy), dtype=np.float64)
                return Movement(warp if np.isfinite(warp).all() else None)
            if not self._method:
                return Movement()
            return Movement(self._follow_corners(image, xyxy), self._is_cut(image, xyxy))
        except Exception as error:
            log.warn_once(f"camera motion failed on a frame, which counts as still: {error}", topic="camera motion")
            return Movement()

    def _follow_corners(self, image: Pixels, xyxy: Floats) -> Floats | None:
        """Return the 2x3 warp since the key frame, or None if the camera is still or the corners are lost."""
        if self._wait:
            self._wait -= 1
            return None
        picture = bgr_part(image, slice(None), slice(None), WIDTH)
        # Compare with the key frame and not the last one, so that a slow pan adds up until it shows.
        if self._key is not None:
            still = cv2.absdiff(self._probe(picture), self._levels).max(axis=0) < STILL_LEVELS
            if np.count_nonzero(still) > len(still) / 2:
                self._steady = True
                return None
        grey, scale = _thumbnail(image)
        if self._key is None:
            self._set_key(grey, _find_corners(grey, xyxy * scale))
            return None
        warp, followed = _estimate(self._key, grey, self._corners)
        if warp is None and self._steady and self._before_loss is None:
            self._before_loss = self._key
        self._steady = warp is not None
        self._set_key(grey, followed if len(followed) >= 0.6 * CORNERS else _find_corners(grey, xyxy * scale))
        if warp is not None:
            warp[:, 2] /= scale
        return warp

    def _is_cut(self, image: Pixels, xyxy: Floats) -> bool:
        """Tell whether the corners were lost because of a cut to another scene.

        The next picture that shows objects decides, since a flash or a blank picture shows none.
        """
        if self._before_loss is None or not len(xyxy):
            return False
        grey, _ = _thumbnail(image)
        if _is_blank(grey):
            return False
        shot = self._before_loss
        self._before_loss = None
        return _unrelated(shot, grey)

    def _set_key(self, grey: Pixels, corners: Floats) -> None:
        """Make a thumbnail the key frame, or wait some frames if its corners are too few to follow."""
        size = np.array(grey.shape[::-1])
        # Corners that are bunched together are more likely an undetected object, unless they just agreed on a motion.
        if len(corners) < FEWEST_CORNERS or (not self._steady and (np.ptp(corners, axis=0) / size).max() < 0.5):
            self._key = None
            self._wait = RETRY_FRAMES
            self._steady = False
            return
        places = np.minimum(np.maximum(corners.round().astype(int) + _NEIGHBOURS[:, None], 0), size - 1)
        self._key = grey
        self._corners = corners
        self._probes = ((places + 0.5) / size).astype(np.float32)  # [neighbour, corner, 2], as shares of the picture
        self._levels = grey[places[..., 1], places[..., 0]]

    def _probe(self, picture: Pixels) -> Pixels:
        """Return the grey levels `[neighbour, corner]` around the corners, which cost far less than a thumbnail."""
        x, y = self._probes[..., 0] * picture.shape[1] - 0.5, self._probes[..., 1] * len(picture) - 0.5
        found = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.cvtColor(found, cv2.COLOR_BGR2GRAY)


def _thumbnail(image: Pixels) -> tuple[Pixels, float]:
    """Return a small grey copy of an image, and the factor by which it was scaled."""
    scale = min(1.0, WIDTH / max(image.shape[:2]))
    size = (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    picture = bgr_part(image, slice(None), slice(None), WIDTH)
    return cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_BGR2GRAY), scale


def _find_corners(grey: Pixels, xyxy: Floats) -> Floats:
    """Return the x and y `[corner, 2]` of corners that lie outside the boxes."""
    background = np.full_like(grey, 255)
    for left, top, right, bottom in np.maximum(xyxy + np.array([-3, -3, 4, 4]), 0).astype(int).tolist():
        background[top:bottom, left:right] = 0
    corners = cv2.goodFeaturesToTrack(grey, CORNERS, 0.01, 12, mask=background)
    return np.empty((0, 2), np.float32) if corners is None else np.asarray(corners, np.float32).reshape(-1, 2)


def _estimate(key: Pixels, grey: Pixels, corners: Floats) -> tuple[Floats | None, Floats]:
    """Return the similarity transform between two thumbnails, or None, and the new positions of its inliers."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    flow, found, _ = cv2.calcOpticalFlowPyrLK(
        key, grey, corners, corners.copy(), winSize=(13, 13), maxLevel=3, criteria=stop
    )
    kept = found.ravel() == 1
    moved = np.asarray(flow, np.float32).reshape(-1, 2)[kept]
    if len(moved) >= FEWEST_CORNERS:
        warp, inliers = cv2.estimateAffinePartial2D(corners[kept], moved, ransacReprojThreshold=1.5, maxIters=200)
        plausible = warp is not None and 0.7 < np.hypot(*warp[:, 0]) < 1.4
        if plausible and inliers.sum() >= max(FEWEST_CORNERS / 2, LEAST_SHARE * len(corners)):
            # Few agree where depths differ, as from a moving car. The tracks' own speeds are then the better guide.
            trust = min((inliers.sum() / len(corners) - LEAST_SHARE) / (FULL_SHARE - LEAST_SHARE), 1)
            return np.eye(2, 3) + trust * (warp - np.eye(2, 3)), moved[inliers.ravel() == 1]
    return None, corners[:0]


def _is_blank(grey: Pixels) -> bool:
    """Tell whether a picture is uniform, or mostly black or overexposed."""
    return bool(grey.std() <= 5 or np.count_nonzero((grey < 5) | (grey > 250)) > 0.75 * grey.size)


def _unrelated(before: Pixels, after: Pixels) -> bool:
    """Tell whether two pictures show different scenes. Infrared changes the tones, but not the edges."""
    tones = [cv2.resize(picture, (32, 24), interpolation=cv2.INTER_AREA) for picture in (before, after)]
    if min(picture.std() for picture in tones) <= 5 or _correlation(*tones) >= SAME_TONES:
        return False
    # Edges are compared by direction, since the mere strength of the edges is alike in any two pictures of a skyline.
    return _correlation(_edge_directions(before), _edge_directions(after)) < SAME_EDGES


def _edge_directions(grey: Pixels) -> Floats:
    """Return the gradients `[2, 60, 80]` at twice their angle, so that it doesn't matter which side is brighter."""
    small = cv2.resize(grey, (80, 60), interpolation=cv2.INTER_AREA)
    gradients = cv2.Sobel(small, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(small, cv2.CV_32F, 0, 1)
    doubled = gradients**2 / (np.abs(gradients) ** 2 + np.mean(np.abs(gradients) ** 2) + 1e-6)
    return np.array([doubled.real, doubled.imag])


def _correlation(a: Floats | Pixels, b: Floats | Pixels) -> float:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1])
