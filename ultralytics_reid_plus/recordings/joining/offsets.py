"""What each camera's light and angle add to the embeddings of all that it sees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from ...common.arrays import Floats
from ...core.parameters import Parameters
from ...core.tracklet import Tracklet
from .groups import Group

PRIOR_OBJECTS = 2.0  # that the expectation of no offset counts as


def camera_offsets(groups: Iterable[Group]) -> dict[str, Floats]:
    """By camera, how an object's mean embedding there differs from its mean over the cameras.

    Only objects that several cameras saw count. Otherwise the looks of a camera's own regular would pass for its light.
    """
    differences = defaultdict(list)
    trusts = defaultdict(list)
    for group in groups:
        if len(group.by_camera) > 1:
            means = np.array([one.mean for one in group.by_camera.values()])  # [camera, dimension]
            own = np.array([one.weight / (one.weight + Parameters.view_noise) for one in group.by_camera.values()])
            centred = means - np.average(means, axis=0, weights=own)
            for camera, difference, trust in zip(group.by_camera, centred, own, strict=True):
                differences[camera].append(difference)
                trusts[camera].append(trust)
    return {camera: np.dot(own, differences[camera]) / (sum(own) + PRIOR_OBJECTS) for camera, own in trusts.items()}


def without_offsets(group: Group, offsets: Mapping[str, Floats]) -> Tracklet | None:
    """Its appearance, as if one camera had taken all its views."""
    if not group.appearance or not offsets:
        return group.appearance
    added = sum(one.weight * offsets[camera] for camera, one in group.by_camera.items() if camera in offsets)
    return group.appearance._replace(mean=(group.appearance.mean - added / group.weight).astype(np.float32))
