import hashlib
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from processes import python, serving

from ultralytics_reid_plus.appearance.models.download import DEFAULT_FILE, DEFAULT_REVISION

LOAD_TWICE = """
from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.models import download
download.ANSWER_SECONDS = 3
print([ReIDPlus('auto', device='cpu').model.where for _ in 'ab'])
"""


def hub(content, requests, answer=200):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path))
            if answer is None:
                threading.Event().wait(60)
                return
            self.send_response(answer)
            self.send_header("X-Repo-Commit", DEFAULT_REVISION)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    return serving(Handler)


def load(address, home):
    return python(LOAD_TWICE, HF_ENDPOINT=address, HF_HUB_OFFLINE="0", HF_HOME=str(home), TQDM_POSITION="-1")


def test_auto_downloads_once_with_a_progress_bar(random_osnet, tmp_path):
    requests = []
    with hub(random_osnet.read_bytes(), requests) as address:
        first = load(address, tmp_path)
        asked = list(requests)
        second = load(address, tmp_path)
    assert asked.count(("GET", f"/kaiyangzhou/osnet/resolve/{DEFAULT_REVISION}/{DEFAULT_FILE}")) == 1
    assert requests == asked
    assert "100%" in first
    assert first.count("ONNX Runtime on the CPU") == second.count("ONNX Runtime on the CPU") == 2


@pytest.mark.parametrize("answer", [404, None], ids=["refused", "silent"])
def test_auto_asks_once_warns_once_and_goes_on_with_colour(answer, tmp_path):
    requests = []
    with hub(b"", requests, answer) as address:
        output = load(address, tmp_path)
    assert sum(DEFAULT_FILE in path for _, path in requests) == 1
    assert output.count("set 'model:' in the tracker's YAML to its path") == 1
    assert output.count("NumPy on the CPU") == 2
