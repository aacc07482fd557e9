"""Switches off each term of the identity model in turn, and checks that a test then fails.

    python benchmarks/ablation.py [TERM...]

It exits with an error if some term is missed by none. Such a term needs a test, or should go.
"""

import math
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from ultralytics_reid_plus.core.identity.prior import nearness, staying_odds

TESTS = Path(__file__).parents[1] / "tests"
SCORES, IDENTITY = "core/identity/test_scores.py", "core/identity/test_identity.py"
JOINING = "recordings/joining/test_joiner.py"

# Each term: what is replaced, by what, and the tests that should miss it.
TERMS = {
    "cohort": ("core.identity.camera.Camera.meet", lambda *_: None, SCORES),
    "partial correlation": ("core.identity.scores._partial_correlations", lambda similarities: similarities, SCORES),
    "spreads": ("core.identity.camera.Camera.learn", lambda *_: None, SCORES),
    "share of returns": ("core.identity.prior.Routes._count", lambda *_: 0.0, SCORES),
    "learned separation": ("core.identity.prior.Routes.separation", lambda _, __, expected: expected, SCORES),
    "transit time": ("core.identity.prior.Routes.timing", lambda *_: 1.0, SCORES),
    "rate of wrong ids": ("core.identity.matcher.needed_ratios", lambda separation, _: 0 * separation, SCORES),
    "appearance in matches": (
        "core.identity.stage.IdentityStage.likelihood_ratios",
        lambda _, pairs, *__: 0 * pairs["odds"],
        IDENTITY,
    ),
    "questions": ("core.identity.stage.IdentityStage._review", lambda *_: None, IDENTITY),
    "returns": ("core.identity.stage.IdentityStage._recall", lambda *_: None, IDENTITY),
    "judging again": ("core.identity.stage.IdentityStage._reconsider", lambda *_: None, "core/identity/test_doubts.py"),
    "staying": ("core.identity.lifecycle.staying_odds", lambda *_: -10.0, IDENTITY),
    "proof after an absence": ("core.identity.prior.staying_odds", lambda *given: max(staying_odds(*given), 0), SCORES),
    "place": ("core.identity.prior.nearness", lambda *given: min(nearness(*given), 0), IDENTITY),
    "place in joining": ("recordings.joining.cues.NEAR_ODDS", -math.inf, JOINING),
    "speed in joining": ("recordings.joining.cues.is_reachable", lambda *_: True, JOINING),
}


def is_missed(target, replacement, tests):
    with patch(f"ultralytics_reid_plus.{target}", replacement):
        return pytest.main([str(TESTS / tests), "-xq", "-n0", "--tb=no", "--no-header"]) == pytest.ExitCode.TESTS_FAILED


if __name__ == "__main__":
    missed = {term: is_missed(*TERMS[term]) for term in sys.argv[1:] or TERMS}
    for term, found in missed.items():
        print(f"{term}: {'a test fails without it' if found else 'NO TEST MISSES IT'}")
    sys.exit(not all(missed.values()))
