from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import typer
from commands import call, refusal, reidplus
from PIL import Image
from processes import serving
from scenes import RETURN, TINY, write_video

from ultralytics_reid_plus.cli import app
from ultralytics_reid_plus.profiling.csv_log import read_times

QUICK = ("--model", TINY, "--imgsz", 32)


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    return [path, *(p for name, one in getattr(group, "commands", {}).items() for p in commands(one, (*path, name)))]


@pytest.mark.parametrize("command", commands(), ids=" ".join)
def test_every_command_has_help_with_an_example(command):
    assert f"Example: reidplus {' '.join(command)}" in " ".join(reidplus(*command, "--help").split())


def test_stock_and_ours_side_by_side_and_a_saved_csv():
    ours = "botsort_reidplus.yaml,model=colour,profile=true"
    output = reidplus(
        "profile", write_video(RETURN), "--tracker", "botsort.yaml", "--tracker", ours, "--frames", 5, *QUICK
    )
    assert output.count("Bottleneck") == output.count("5 frames") == 2
    first, _ = sorted(Path("results/clip").glob("*.csv"))
    assert min(read_times(first)["camera_motion"]) > 0
    assert Image.open(output.split("Picture: ")[1].strip()).width > 1000
    reidplus("profile", first, "--output", "again.png")
    assert Image.open("again.png").format == "PNG"


def test_a_csv_as_a_spreadsheet_or_a_killed_run_leaves_it(said):
    Path("a.csv").write_bytes("\ufeffframe;warmup;x_ms;total_ms;notes\r\n1;1;9;9\r\n\r\n2;0;1,5;1,5\r\n3;0".encode())
    assert read_times(Path("a.csv")) == {"x": [1.5]}
    assert "line 5" in said[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.avi"], "nowhere.avi"),
        (["junk.csv"], "no 'total_ms' column"),
        (["junk.avi"], "no frame that can be read"),
        (["x", "--tracker", "nowhere.yaml"], "nowhere.yaml"),
        (["x", "--tracker", "botsort.yaml,trackbuffer=3"], "Did you mean 'track_buffer'"),
        (["x", "--frames", "many"], "--frames"),
    ],
)
def test_bad_input_is_one_line(arguments, message):
    for junk in ("junk.csv", "junk.avi"):
        Path(junk).write_text("a,b\n1,2\n")
    assert message in refusal("profile", *arguments, *QUICK)


def test_a_streams_password_is_never_shown():
    class Refuses(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

    with serving(Refuses) as address:
        everything = call(
            "profile", address.replace("//", "//me:hunter2@") + "/live", "--tracker", "botsort.yaml", *QUICK
        )
    assert "Failed to open" in everything[0]
    assert "hunter2" not in str(everything)
