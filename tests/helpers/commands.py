"""Running `reidplus` in this process, which spares each test the imports."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from ultralytics_reid_plus.cli import main


def call(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with patch.object(sys, "argv", ["reidplus", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return stop.code, out.getvalue(), err.getvalue()
    raise AssertionError("the command did not exit")


def reidplus(*arguments):
    """What a command that succeeds prints."""
    code, out, err = call(*arguments)
    assert not code, (code, out, err)
    return out


def refusal(*arguments):
    """The one line with which a command refuses."""
    code, _, _ = call(*arguments)
    assert isinstance(code, str), code
    assert "\n" not in code
    return code
