"""Switches off each term of the identity model in turn, and checks that a test then fails.

    python benchmarks/ablation.py [TERM...]

It exits with an error if some term is missed by none. Such a term needs a test, or should go.
"""

import math
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from ultralytics_reid_plus.core.identity.prior import Prior

TESTS = Path(__file__).parents[1] / "tests"
NEARNESS, STAYING = Prior.nearness, Prior.of_staying
METRIC, JOINING = "core/identity/test_scores.py", "recordings/joining/test_joiner.py"

# Each term: what is replaced, by what, and the tests that should miss it.
TERMS = {
    "whitening": ("core.identity.camera.Scatter.discount", lambda *_: None, METRIC),
    "cohort": ("core.identity.camera.Camera.meet", lambda *_: None, METRIC),
    "lookalikes in the cohort": (
        "core.identity.camera.Cohort.nearest",
        lambda cohort, _, most: cohort._make(column[-most:] for column in cohort),
        METRIC,
    ),
    "appearance in matches": (
        "core.identity.stage.IdentityStage.likelihood_ratios",
        lambda _, pairs, *__: 0 * pairs["odds"],
        "core/identity/test_identity.py",
    ),
    "questions": ("core.identity.stage.IdentityStage._review", lambda *_: None, "core/identity/test_identity.py"),
    "returns": ("core.identity.stage.IdentityStage._recall", lambda *_: None, "core/identity/test_identity.py"),
    "staying": ("core.identity.prior.Prior.of_staying", lambda *_: -10.0, "core/identity/test_identity.py"),
    "proof after an absence": (
        "core.identity.prior.Prior.of_staying",
        lambda *given, **keys: max(STAYING(*given, **keys), 0),
        METRIC,
    ),
    "share of returns": ("core.identity.prior.Prior.arrive", lambda *_, **__: None, METRIC),
    "place": ("core.identity.prior.Prior.nearness", lambda *given: min(NEARNESS(*given), 0), JOINING),
    "speed": ("core.identity.prior.Prior.nearness", lambda *given: max(NEARNESS(*given), 0), JOINING),
    "camera travel": (
        "core.identity.prior.Prior.nearness",
        lambda prior, there, here: NEARNESS(prior, there._replace(travel=here.travel), here),
        JOINING,
    ),
    "live ids in joining": ("recordings.joining.joiner.LIVE_ODDS", 0.0, JOINING),
    "cutting by appearance": ("recordings.tracking.pieces.SURE_ODDS", -math.inf, JOINING),
}


def is_missed(target, replacement, tests):
    with patch(f"ultralytics_reid_plus.{target}", replacement):
        return pytest.main([str(TESTS / tests), "-xq", "-n0", "--tb=no", "--no-header"]) == pytest.ExitCode.TESTS_FAILED


if __name__ == "__main__":
    missed = {term: is_missed(*TERMS[term]) for term in sys.argv[1:] or TERMS}
    for term, found in missed.items():
        print(f"{term}: {'a test fails without it' if found else 'NO TEST MISSES IT'}")
    sys.exit(not all(missed.values()))
