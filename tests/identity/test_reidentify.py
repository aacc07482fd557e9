import numpy as np
import pytest

from ultralytics_reid_plus.identity.calibration import Calibration, Prior
from ultralytics_reid_plus.identity.memory import Identity, Place, Space, View
from ultralytics_reid_plus.identity.reidentify import Candidate, Rules, decide
from ultralytics_reid_plus.identity.tracklet import Tracklet

SPACE, PLACE = Space("encoder", "person"), Place(0.0, 0.0, 0.0, 100.0, 0.0)


def someone(own, coat):
    """A track whose cosine is 0.7 with those in the same coat, and 0 with all others."""
    vector = np.zeros(16, np.float32)
    vector[[own, 10 + coat]] = np.sqrt([0.3, 0.7])
    tracklet = Tracklet(Identity(SPACE), PLACE, PLACE, "person")
    tracklet.identity.appearance.add(View(vector, 1.0, True, False, None))
    return tracklet


@pytest.mark.parametrize(
    ("coats_in_view", "restored"), [([], True), ([0], True), ([1, 1, 1], True), ([0, 0, 0], False)]
)
def test_a_likeness_restores_an_id_unless_those_in_view_share_it(coats_in_view, restored):
    newcomer, absent = someone(0, 0), Candidate(someone(1, 0).identity, None)
    present = [newcomer, *(someone(2 + n, coat) for n, coat in enumerate(coats_in_view))]
    rules = Rules(0.0, Calibration(Prior(0.0, 0.16)), 0.38, -1.0, 1, present)
    assert decide([newcomer], [absent], rules) == ({newcomer: absent} if restored else {})
