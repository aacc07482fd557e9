import numpy as np
import pytest

from ultralytics_reid_plus.common.classes import Space
from ultralytics_reid_plus.common.settings import read_settings
from ultralytics_reid_plus.core.calibration import Calibration
from ultralytics_reid_plus.core.memory import Identity, Place, View
from ultralytics_reid_plus.core.parameters import Parameters
from ultralytics_reid_plus.core.reidentify import Candidate, Claimant, Surroundings, decide

SPACE, PLACE = Space("encoder", "person"), Place(0.0, 0.0, 0.0, 100.0, 0.0)


def someone(own, coat):
    """A track whose cosine is 0.7 with those in the same coat, and 0 with all others."""
    vector = np.zeros(16, np.float32)
    vector[[own, 10 + coat]] = np.sqrt([0.3, 0.7])
    identity = Identity(SPACE, own)
    identity.appearance.add(View(vector, 1.0, True, False, None))
    return Claimant(own, identity, vector, 1.0, PLACE)


@pytest.mark.parametrize(
    ("coats_in_view", "restored"), [([], True), ([0], True), ([1, 1, 1], True), ([0, 0, 0], False)]
)
def test_a_likeness_restores_an_id_unless_those_in_view_share_it(coats_in_view, restored):
    newcomer, absent = someone(0, 0), Candidate(someone(1, 0).identity, None)
    present = [newcomer, *(someone(2 + n, coat) for n, coat in enumerate(coats_in_view))]
    scene = Surroundings(0.0, Calibration(0.0, Parameters()), [one.identity for one in present], [], 1, 0.0)
    assert decide([newcomer], [absent], scene, read_settings({}), Parameters())[0] == (
        {newcomer.row: absent} if restored else {}
    )
