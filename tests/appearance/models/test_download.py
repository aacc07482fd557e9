import hashlib
from http.server import BaseHTTPRequestHandler

from processes import python, serving

from ultralytics_reid_plus.appearance.models.download import OSNET

_, FILE, REVISION = OSNET

LOAD_TWICE = """
from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance.models import download
download.ANSWER_SECONDS = 3
print([ReIDPlus('osnet', device='cpu').model.where for _ in 'ab'])
"""


def hub(content, requests):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path))
            self.send_response(200)
            self.send_header("X-Repo-Commit", REVISION)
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


def test_osnet_downloads_once_with_a_progress_bar(random_osnet, tmp_path):
    requests = []
    with hub(random_osnet.read_bytes(), requests) as address:
        first = load(address, tmp_path)
        asked = list(requests)
        second = load(address, tmp_path)
    assert asked.count(("GET", f"/kaiyangzhou/osnet/resolve/{REVISION}/{FILE}")) == 1
    assert requests == asked
    assert "100%" in first
    assert first.count("ONNX Runtime on the CPU") == second.count("ONNX Runtime on the CPU") == 2
