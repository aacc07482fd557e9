"""Tracks a made-up scene, so that all compiled code is ready before the first real frame."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..common.classes import Classes, Space
from ..common.measurements import Movement
from ..common.settings import read_settings
from ..core.clock import Tick
from ..core.crops import judge_boxes
from ..core.engine import Engine
from ..core.identity.matcher import Matcher
from ..core.motion import perceptron
from ..core.motion.detections import read_detections, table_of
from ..core.motion.features import inset
from ..core.motion.networks import MotionNetworks
from ..core.parameters import Parameters
from ..core.result import spread_rows
from ..core.stream import Stream, StreamFrame
from ..core.tracklet import Tracklet

_SHAPE = (100, 100)


class NoEncoders:
    """A stand-in for the encoders, which gives no class an appearance, so that tracking is by motion alone."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes

    def kind_of(self, cls: int) -> tuple[Space, str]:
        return Space("", self._classes.family(cls)), self._classes.name(cls)

    def sample_cosine(self, space: Space) -> float:
        return 0.0

    def crop_cost(self, space: Space) -> float:
        return 1.0

    def smallest_chunk(self) -> int:
        return 1


@cache
def rehearse() -> None:
    """Run every compiled function once, which loads or compiles its machine code."""
    settings = read_settings({})
    params = Parameters()
    classes = Classes({})
    engine = Engine(settings, params, MotionNetworks(perceptron.shipped(), settings, params))
    stream = Stream(settings, params, NoEncoders(classes))
    for number, boxes in enumerate([1, 0, 1], 1):
        xyxy = np.tile(np.array([40, 40, 50, 60], np.float32), (boxes, 1))
        ones = np.ones(boxes, np.float32)
        found = read_detections(table_of(xyxy, ones, ones), _SHAPE, classes, settings, params)
        quality = judge_boxes(found, _SHAPE, settings, params)
        (result,) = engine.step([stream], [StreamFrame(found, Tick(number / 10, 0.1), Movement(np.eye(2, 3)), quality)])
        spread_rows(result.rows, xyxy)
    inset(np.ones(4), *_SHAPE)
    appearances = [Tracklet(vector, 1.0) for vector in np.eye(2, dtype=np.float32)]
    Matcher(settings, params, 0.0, "").compare(appearances, appearances)
