import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.core.identity.registry import Registry
from ultralytics_reid_plus.core.tracklet import Identity, Tracklet

SPACES = Space("a", "person"), Space("b", "animal")
AXES = np.eye(12, dtype=np.float32)


def identity(id):
    return Identity(SPACES[id % 2], id, Tracklet(AXES[id], 1.0))


@given(
    st.integers(1, 6),
    st.lists(st.tuples(st.sampled_from(["put", "put", "take", "wait"]), st.integers(1, 11)), max_size=60),
)
def test_the_registry_against_a_list(capacity, steps):
    registry, model, now = Registry(capacity, max_age=15), [], 0
    for action, number in steps:
        rest = [entry for entry in model if entry[0] != number]
        if action == "put":
            registry.put(identity(number), now)
            model = [*rest, (number, now)][-capacity:]
        elif action == "take":
            assert (registry.take(number) is not None) == (rest != model)
            model = rest
        else:
            now += number
            registry.expire(now)
            model = [entry for entry in model if now - entry[1] <= 15]
        assert list(registry) == [id for id, _ in model]
        for space in SPACES:
            ids = sorted((id for id, _ in model if SPACES[id % 2] == space), reverse=True)
            assert [found.id for found in registry.nearest(space, np.arange(12, dtype=np.float32), 3, now)] == ids[:3]
