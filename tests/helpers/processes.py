"""Running Python and the installed commands as a user would, and serving files on loopback."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

HELPERS = Path(__file__).parent  # for the path of a process that imports them


def run(*command, check=True, **environment):
    """`command[0]` is a program of this environment. Returns its standard output and error together."""
    program = sys.executable if command[0] == "python" else Path(sys.executable).with_name(command[0])
    done = subprocess.run(
        [program, *map(str, command[1:])],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert (done.returncode == 0) == check, done.stdout
    return done.stdout


def python(code, **options):
    return run("python", "-c", code, **options)


@contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
