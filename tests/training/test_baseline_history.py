"""`.ci/baseline`, on a made-up repository."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / ".ci/baseline"


def means(hota):
    return {"means": {"sport": {"full": {"HOTA": hota}}}}


@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ([{"full": {"koi": 90}}, means(64.4), means(63.4)], ""),
        ([means(60), means(59.3), means(58.6)], "HOTA is 58.6, and was 60"),
        ([means(60), means(65), means(63)], "HOTA is 63, and was 65"),
        ([means(60), {}], "HOTA is missing"),
        ([means(60), means(50), means(60)], ""),
    ],
)
def test_a_mean_stays_within_a_point_of_its_highest(history, complaint):
    file = Path("tests/footage/baseline.json")
    file.parent.mkdir(parents=True)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for figures in history:
        file.write_text(json.dumps(figures))
        subprocess.run([*git, "add", file], check=True)
        subprocess.run([*git, "commit", "-qm", "Lower the baseline"], check=True)
    done = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, check=False)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
